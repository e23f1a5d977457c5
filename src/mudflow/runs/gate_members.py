"""Telling which of a folder's samples each file holds, and what each is to be called."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from msgspec.structs import replace

from mudflow.core.text import listed, safe_file_name, unused_name
from mudflow.core.verdict import Reason
from mudflow.result_store.records import DUPLICATE, Identity
from mudflow.result_store.register import Entry, Reading
from mudflow.study.sources import Source

_MOST_COPIES_NAMED = 3


@dataclass(frozen=True)
class Found:
    """A sample in a file, where `part` is its place. If it was not `given` to this run, the folder
    remembered the file. `problem` says why it cannot be read."""

    source: Source
    part: int
    identity: Identity
    given: bool
    problem: str = ""


@dataclass
class Member:
    """A sample's entry as this run leaves it, and as it `was`. Its file may not be `found`."""

    entry: Entry
    was: Entry | None = None
    found: Found | None = None
    replaced: bool = False
    duplicate: Reason | None = None

    @property
    def present(self) -> bool:
        return self.entry.state == "present"

    @property
    def given(self) -> bool:
        return self.found is not None and self.found.given

    @property
    def readable(self) -> bool:
        return self.found is not None and not self.found.problem

    def update(self, **fields: Any) -> None:
        self.entry = replace(self.entry, **fields)


def recognise(
    entries: Sequence[Entry],
    found: Sequence[Found],
    usual: Reading,
    gated: Collection[str],
    worked_on: Callable[[Entry], bool],
) -> list[Member]:
    """Every sample, old and new, with those that were given first and in their order.

    `gated` has the keys of the samples that have a result. One whose file now holds other events
    leaves the folder, unless somebody has worked on it.
    """
    entries = _with_events(entries, found)
    pairs = _pair(entries, found)
    keys, members = {each.key for each in entries}, []
    for at, each in enumerate(found):
        was = entries[pairs[at]] if at in pairs else None
        if was or each.given:
            members.append(Member(_entry_for(each, was, usual, keys), was, each))
    given = [member for member in members if member.given and member.readable]
    known_files = {each.entry.input.path for each in given if each.was}
    places = {(each.entry.input.path, each.entry.input.stem) for each in given}
    files = {each.entry.input.path: each.entry.input.sha256 for each in given}
    for at in sorted(set(range(len(entries))) - set(pairs.values())):
        member, old = Member(was := entries[at], was), was.input
        rewritten = files.get(old.path, old.sha256) != old.sha256 and old.path not in known_files
        member.replaced = (old.path, old.stem) in places or bool(old.path and rewritten)
        if member.replaced and (was.state == "withdrawn" or (was.key in gated and worked_on(was))):
            member.update(input=Identity(f"{old.stem}_earlier", None, old.sha256, old.events))
        elif member.replaced or (was.key not in gated and was.state != "withdrawn"):
            member.entry = was.as_gone()
        if was.key:
            members.append(member)
    _name(members)
    _mark_duplicates(members)
    return members


def _with_events(entries: Sequence[Entry], found: Sequence[Found]) -> list[Entry]:
    """Format 1 knew only the hash of a whole file."""
    parts: dict[str, dict[str, str]] = defaultdict(dict)
    for each in found:
        parts[each.identity.sha256][each.identity.stem] = each.identity.events

    def events(old: Identity) -> str:
        distinct = set(parts[old.sha256].values())
        return distinct.pop() if len(distinct) == 1 else parts[old.sha256].get(old.stem, "")

    return [
        each
        if each.input.events
        else replace(each, input=replace(each.input, events=events(each.input)))
        for each in entries
    ]


def _pair(entries: Sequence[Entry], found: Sequence[Found]) -> dict[int, int]:
    """Each file's entry, by their places. Only among copies do paths and names count."""
    pairs: dict[int, int] = {}
    free = dict(sorted(enumerate(entries), key=lambda each: each[1].state != "present"))

    def match(
        key: Callable[[Identity], Hashable], files: Callable[[Found], object], keyless: bool = False
    ) -> None:
        waiting: dict[Hashable, list[int]] = defaultdict(list)
        for place, entry in reversed(free.items()):
            if not (keyless and entry.key):
                waiting[key(entry.input)].append(place)
        for at, each in enumerate(found):
            if at not in pairs and files(each) and (alike := waiting.get(key(each.identity))):
                pairs[at] = alike.pop()
                del free[pairs[at]]

    def given(each: Found) -> bool:
        return each.given and not each.problem

    match(lambda i: (i.events, i.path, i.stem), given)
    match(lambda i: (i.events, i.stem), given)
    match(lambda i: (i.events, i.path), lambda each: not each.problem)
    match(lambda i: i.events, given)
    # Where either has no events to go by, the path has to do.
    match(lambda i: i.path or i.stem, lambda each: each.problem)
    match(lambda i: i.path or i.stem, lambda each: True, keyless=True)
    return pairs


def _entry_for(found: Found, was: Entry | None, usual: Reading, keys: set[str]) -> Entry:
    entry, identity = was or Entry("", "", found.identity, usual), found.identity
    if found.problem:
        return entry
    if not entry.key:
        numbered = (f"{identity.events}-{number}" for number in count(2))
        key = (
            identity.events
            if identity.events not in keys
            else next(k for k in numbered if k not in keys)
        )
        keys.add(key)
        entry = replace(entry, key=key)
    if found.source.entry:
        entry = replace(
            entry,
            workspace=found.source.real_workspace,
            matrix=found.source.own_matrix,
            gates=tuple(found.source.own_gates.items()),
        )
    if found.given or identity.sha256 != entry.input.sha256:
        entry = replace(entry, failure="")
    if not found.given:  # it may have been named after a link
        identity = replace(identity, stem=entry.input.stem)
    return replace(entry, input=identity, state="present" if entry.state == "gone" else entry.state)


def _name(members: Sequence[Member]) -> None:
    """A name follows its file. While that is called the same, so is the sample, suffix and all."""
    named = [each for each in members if each.entry.state != "gone"]
    waiting, taken = [], set()
    for each in named:
        name, was = each.entry.name.casefold(), each.was
        stem = safe_file_name(each.entry.input.stem)
        # Format 1 kept a sample's first name, whatever its file was called later.
        follows = stem in (each.entry.name, each.entry.name.rpartition("_")[0])
        if was and was.input.stem == each.entry.input.stem and follows and name not in taken:
            taken.add(name)
        else:
            waiting.append(each)
    for each in waiting:
        each.update(name=unused_name(safe_file_name(each.entry.input.stem), taken))
        taken.add(each.entry.name.casefold())


def _mark_duplicates(members: Sequence[Member]) -> None:
    copies: dict[str, list[Member]] = defaultdict(list)
    for each in sorted(members, key=lambda each: each.entry.name):
        if each.present and (events := each.entry.input.events or each.entry.input.sha256):
            copies[events].append(each)
    for same in copies.values():
        for each in same if same[1:] else ():
            others = [o.entry.name for o in same[: _MOST_COPIES_NAMED + 1] if o is not each]
            named = listed(others[:_MOST_COPIES_NAMED]) + " and others" * bool(
                same[_MOST_COPIES_NAMED + 1 :]
            )
            text = f"It has exactly the same events as {named}. Withdraw the copies."
            each.duplicate = Reason("technical", DUPLICATE, text)
