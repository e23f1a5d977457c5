"""Pairing a workspace's samples with FCS files that may have been moved or renamed."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from mudflow.core.channels import name_key, parse_channel
from mudflow.core.errors import InputError
from mudflow.core.sample import Sample
from mudflow.formats.fcs import read_fcs_tubes
from mudflow.formats.flowjo.derived import as_in_workspace
from mudflow.formats.flowjo.folders import Surroundings, folded, shared_ending, uri_parts
from mudflow.formats.flowjo.parameters import channel_names
from mudflow.formats.flowjo.read import Workspace, WorkspaceSample

Candidate = TypeVar("Candidate")

_SUFFIXES = (".fcs", ".lmd")
# Set by the instrument for one acquisition. Other keywords are often edited in FlowJo.
_IDENTITY = ("$BTIM", "$ETIM", "$DATE", "$CYTSN", "$WELLID", "WELL ID", "$PLATEID", "PLATE ID")
# Seldom edited: a file that differs in one needs more than its name to be accepted.
_ORIGIN = ("GUID", "$PLATENAME", "PLATE NAME")
_LAYOUT = re.compile(r"\$(BEGIN|END|NEXTDATA|TOT)|.*SPILL|FJ_")


@dataclass(frozen=True)
class Located:
    """`notes` tell of conflicts, renamed files, and files that could not be used.
    `damaged` are the missing samples that have an unreadable file of their name."""

    found: list[tuple[WorkspaceSample, Sample]]
    missing: list[WorkspaceSample]
    notes: list[str]
    damaged: list[tuple[WorkspaceSample, Path]] = field(default_factory=list)


class _Fit(NamedTuple):
    """How well a file fits a sample. Earlier fields count for more, and larger is better."""

    agreement: int
    names: int
    folders: int


def locate_samples(workspace: Workspace, files: Sequence[Path] = ()) -> Located:
    """Find each sample's file among `files`, or else at its URI or under the workspace's folder.

    A sample stays missing rather than get a file that its keywords contradict, that fits another
    sample better, or that is one of several different files which fit equally well.
    """
    surroundings = Surroundings(workspace.path)
    notes: list[str] = []
    tubes, unreadable = _read_candidates(workspace, files, surroundings, notes)
    fits, objections = _fits(workspace.samples, tubes)
    claims = _claims(fits, objections)
    found, missing = [], []
    for entry in workspace.samples:
        best = _best(claims[entry])
        if not all(_same_events(best[0], other) for other in best[1:]):
            paths = ", ".join(str(tube.path) for tube in best[:5])
            objections[entry] = f"different files fit it equally well ({paths}). Give the right one"
        elif best:
            found.append((entry, as_in_workspace(entry, best[0], surroundings, notes)))
            if folded(best[0].source) != _uri_name(entry):
                notes.append(
                    f"{entry.name}: using {best[0].source}, which fits its name and keywords, "
                    f"though the workspace points to {''.join(uri_parts(entry.uri)[-1:])!r}."
                )
            continue
        missing.append(entry)
        if entry in objections:
            notes.append(f"{entry.name} has no file: {objections[entry]}.")
    if files:
        used = {sample.path for _, sample in found}
        unused = dict.fromkeys(tube.path for tube in tubes if tube.path not in used)
        notes += [f"{path} was paired with no sample in {workspace.path.name}." for path in unused]
    by_name = {name: entry for entry in missing for name in _names(entry)}
    damaged = [(by_name[folded(p.name)], p) for p in unreadable if folded(p.name) in by_name]
    return Located(found, missing, notes, damaged)


def _read_candidates(
    workspace: Workspace, files: Sequence[Path], surroundings: Surroundings, notes: list[str]
) -> tuple[list[Sample], list[Path]]:
    names = {name for entry in workspace.samples for name in _names(entry)}
    paths = list(files)
    if not files:
        paths = [
            path
            for path in surroundings.files
            if path.suffix.casefold() in _SUFFIXES or folded(path.name) in names
        ]
        paths += [path for entry in workspace.samples for path in surroundings.at_uri(entry.uri)]
    distinct: dict[Path, Path] = {}
    for path in paths:
        distinct.setdefault(path.resolve(), path)
    tubes, unreadable = [], []
    for path in distinct.values():
        try:
            tubes += read_fcs_tubes(path)
        except InputError as error:
            if files or folded(path.name) in names:
                notes.append(error.message)
                unreadable.append(path)
    return tubes, unreadable


def _fits(
    entries: Iterable[WorkspaceSample], tubes: Iterable[Sample]
) -> tuple[dict[Sample, dict[WorkspaceSample, _Fit]], dict[WorkspaceSample, str]]:
    """The samples that each file could be, and why a file of the right name was turned down."""
    by_clue = defaultdict(list)
    for entry in entries:
        for clue in {*_names(entry), _fingerprint(entry.keywords)} - {""}:
            by_clue[clue].append(entry)
    fits: dict[Sample, dict[WorkspaceSample, _Fit]] = defaultdict(dict)
    objections = {}
    for tube in tubes:
        name = folded(tube.source)
        clues = (name, folded(tube.keywords.get("$FIL", "")), _fingerprint(tube.keywords))
        for entry in dict.fromkeys(entry for clue in clues for entry in by_clue.get(clue, ())):
            fit = _fit(entry, tube)
            if isinstance(fit, _Fit):
                fits[tube][entry] = fit
            elif name in _names(entry):
                objections[entry] = f"{tube.path} has its name, but {fit}"
    return fits, objections


def _fit(entry: WorkspaceSample, tube: Sample) -> _Fit | str:
    """How well they fit, or why they do not. Keywords are named but never quoted."""
    total = entry.keywords.get("$TOT", "")
    if total.isdecimal() and len(total) < 19 and int(total) != tube.event_count:
        return f"holds {tube.event_count:,} events, not {int(total):,}"
    if contradicted := _differing(entry, tube, _IDENTITY):
        return f"is another acquisition: its {contradicted[0]} differs"
    differing = [key for key in _differing(entry, tube, tube.keywords) if not _LAYOUT.match(key)]
    if channel_names(entry.keywords) and _compensated(entry.keywords) != _compensated(
        tube.keywords
    ):
        return "only one of the two was exported with compensated channels"
    name = folded(tube.source)
    fingerprint = _fingerprint(tube.keywords)
    confirmed = bool(fingerprint) and fingerprint == _fingerprint(entry.keywords)
    shown, stored = folded(entry.name), folded(entry.keywords.get("$FIL", ""))
    named = name == shown or (name == _uri_name(entry) and "$FIL" not in differing)
    doubts = [key for key in differing if not named or key in _ORIGIN]
    if doubts and not confirmed:
        return f"its {doubts[0]} differs from the workspace's"
    folders = shared_ending(entry.uri, tube.path) if tube.path else 0
    return _Fit(-len(differing), [_uri_name(entry), shown, stored].count(name), folders)


def _claims(
    fits: Mapping[Sample, Mapping[WorkspaceSample, _Fit]], objections: dict[WorkspaceSample, str]
) -> dict[WorkspaceSample, dict[Sample, _Fit]]:
    """Each file goes to the sample it fits best: to several only if they were one file."""
    claims: dict[WorkspaceSample, dict[Sample, _Fit]] = defaultdict(dict)
    for tube, rivals in fits.items():
        winners = _best(rivals)
        uris = {entry.uri for entry in winners}
        for entry, fit in rivals.items():
            if uris == {entry.uri} and (
                entry in winners or fit.agreement == rivals[winners[0]].agreement
            ):
                claims[entry][tube] = fit
            elif entry in winners:
                objections[entry] = (
                    f"{tube.path} fits {len(winners)} samples equally well. Keep the file and "
                    "folder names that the workspace was made with"
                )
    return claims


def _best(fits: Mapping[Candidate, _Fit]) -> list[Candidate]:
    top = max(fits.values(), default=None)
    return [candidate for candidate, fit in fits.items() if fit == top]


def _same_events(first: Sample, second: Sample) -> bool:
    if first.path is None or second.path is None or first.path == second.path:
        return False
    return filecmp.cmp(first.path, second.path, shallow=False)


def _differing(entry: WorkspaceSample, tube: Sample, keys: Iterable[str]) -> list[str]:
    pairs = ((key, entry.keywords.get(key), tube.keywords.get(key)) for key in keys)
    return [key for key, a, b in pairs if a and b and a != b and _plain(a) != _plain(b)]


def _plain(value: str) -> str:
    """Without what FlowJo's copy of a keyword may respell: punctuation, case, accents."""
    return name_key(value.encode("ascii", "ignore").decode())


def _compensated(keywords: Mapping[str, str]) -> bool:
    return any(map(_is_compensated, channel_names(keywords)))


@lru_cache(maxsize=4096)
def _is_compensated(name: str) -> bool:
    return parse_channel(name).compensated


def _uri_name(entry: WorkspaceSample) -> str:
    return folded("".join(uri_parts(entry.uri)[-1:]))


def _names(entry: WorkspaceSample) -> set[str]:
    return {_uri_name(entry), folded(entry.name), folded(entry.keywords.get("$FIL", ""))} - {""}


def _fingerprint(keywords: Mapping[str, str]) -> str:
    """When the tube was run, which identifies it whatever it is called."""
    parts = [_plain(keywords.get(key, "")) for key in ("$DATE", "$BTIM", "$ETIM")]
    return "/".join(parts) if all(parts) and parts[1] != parts[2] else ""
