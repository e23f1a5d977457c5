"""What `inspect` prints: what most samples share, and then how the others differ."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from mudflow.cli.display import number
from mudflow.cli.screen import Screen, list_lines, table_lines
from mudflow.core.text import counted, listed
from mudflow.core.tree import PopulationPath, PopulationTree, path_text
from mudflow.preprocess.scales import kind_of
from mudflow.study.inspection import Count, Inspection

_REST = "--all shows them."
_DISAGREE = "our counts differ from those that FlowJo stored"
_ADVICE = "Check that it is the right file, then have FlowJo recalculate and save the workspace."


def show_inspection(
    found: Sequence[Inspection], notes: Iterable[str], unreadable: Iterable[str], *, whole: bool
) -> None:
    screen = Screen(whole=whole)
    for samples in [[each] for each in found] if whole else [found] * bool(found):
        show_samples(screen, samples)
    if not whole:
        show_differences(screen, found)
    files = {name for each in found for name in (each.sample.source, str(each.source.path))}
    screen.notes([*count_warnings(found, each=whole), *notes], _REST, files)
    screen.failures("Left out", unreadable, _REST)
    screen.show()


def show_samples(screen: Screen, found: Sequence[Inspection]) -> None:
    sizes = [each.sample.event_count for each in found]
    events, typical = counted(sum(sizes), "event"), _commonest(found, _channels)
    channels, compensation = len(typical.sample.channels), _commonest(found, _matrix).compensation
    if found[1:]:
        extremes = dict.fromkeys(map(number, (min(sizes), max(sizes))))
        screen.say(
            f"{len(found):,} samples: {listed((each.source.name for each in found), 3)}",
            f"Events: {sum(sizes):,} in all, {' to '.join(extremes)} a sample",
            f"Compensation: {compensation}",
            "",
            f"The {channels} channels of {typical.source.name}",
        )
    else:
        screen.say(f"{typical.source.name}: {events}, {channels} channels")
        screen.say(f"Compensation: {compensation}", *filter(None, [_control(typical)]), "")
    _show_channels(screen, typical)
    screen.say()
    if any(each.counts for each in found):
        _show_counts(screen, found)
        screen.say()


def _show_channels(screen: Screen, each: Inspection) -> None:
    """A table if there is room for it, or else lists."""
    rows, lists = [], dict[str, list[str]]()
    for channel, scale in zip(each.sample.channels, each.scales, strict=True):
        use = channel.use or ""
        rows.append([channel.name, channel.marker, channel.role, use, str(scale or "")])
        label = ", ".join(filter(None, [channel.role, use, kind_of(scale) if scale else ""]))
        lists.setdefault(label, []).append(channel.title)
    table = table_lines(["channel", "marker", "measures", "role", "scale"], rows, text_columns=5)
    longest = max(map(len, lists.values()), default=0)
    screen.some(lambda most: table if most > longest else list_lines(lists, most), longest + 1, 3)


def _show_counts(screen: Screen, found: Sequence[Inspection]) -> None:
    counts: dict[PopulationPath, list[Count]] = {}
    for each in found:
        for count in each.counts:
            counts.setdefault(count.path, []).append(count)
    rows = {
        path: [
            *([f"{len(own):,}"] if found[1:] else []),
            total(count.count for count in own),
            total(count.stored_count for count in own),
        ]
        for path in PopulationTree(counts)
        if (own := counts.get(path))
    }

    def rank(path: PopulationPath) -> int:
        return len(path) * (not any(count.disagrees or count.problem for count in counts[path]))

    screen.tree([*(["samples"] if found[1:] else []), "mudflow", "FlowJo"], rows, _REST, rank)
    problems = {
        count.path: count.problem for own in counts.values() for count in own if count.problem
    }
    screen.notes(
        (f"{path_text(p)}: {text}" for p, text in problems.items() if p[:-1] not in problems), _REST
    )


def total(counts: Iterable[int | None]) -> str:
    known = [count for count in counts if count is not None]
    return number(sum(known) if known else None)


def show_differences(screen: Screen, found: Sequence[Inspection]) -> None:
    """A line for each difference, or for several that the same samples have."""
    if not found[1:]:
        return
    usual = [_commonest(found, aspect) for aspect in (_channels, _matrix, _gates)]
    samples: dict[str, list[str]] = {}
    for each in found:
        for difference in _differences(each, *usual):
            samples.setdefault(difference, []).append(each.source.name)
    groups: dict[tuple[str, ...], list[str]] = {}
    for difference, names in samples.items():
        groups.setdefault(tuple(names), []).append(difference)
    if groups:
        screen.say("What differs")
        screen.notes(
            (f"{listed(who, 3)}: {'; '.join(what)}." for who, what in groups.items()), _REST
        )
    else:
        gates = " and gates" if found[0].counts else ""
        screen.say(f"All have the same channels{gates}, and the same source of compensation.")
    screen.say()


def _differences(
    each: Inspection, channels: Inspection, matrix: Inspection, gates: Inspection
) -> Iterator[str]:
    yield from _channel_differences(each, channels)
    if each.compensation != matrix.compensation:
        yield f"compensation is {each.compensation}"
    if control := _control(each):
        yield control
    if _gates(gates) and not each.counts:
        yield "no gates"
        return
    for word, having, lacking in (("without", gates, each), ("with", each, gates)):
        only = _gates(having) - _gates(lacking)
        tops = [c.path[-1] for c in having.counts if c.path in only and c.path[:-1] not in only]
        if tops:
            yield f"{word} the gate{'s' * bool(tops[1:])} {listed(tops, 4)}"


def _channel_differences(each: Inspection, typical: Inspection) -> Iterator[str]:
    ours, usual = ({c.detector: c for c in one.sample.channels} for one in (each, typical))
    for word, having, lacking in (("without", usual, ours), ("with", ours, usual)):
        if only := [channel.title for name, channel in having.items() if name not in lacking]:
            yield f"{word} {listed(only, 4)}"
    pairs = [(usual[n], c) for n, c in ours.items() if n in usual and c.title != usual[n].title]
    if unnamed := [theirs.detector for theirs, own in pairs if not own.marker]:
        yield f"no marker named on {listed(unnamed, 2)}"
    if others := [f"{own.marker} for {theirs.title}" for theirs, own in pairs if own.marker]:
        yield listed(others, 4)


def count_warnings(found: Iterable[Inspection], *, each: bool = False) -> list[str]:
    """One for all the samples, unless `each`."""
    gaps = {
        sample.source.name: [
            f"{count.path[-1]} ({count.count:,} against {count.stored_count:,})" for count in own
        ]
        for sample in found
        if (own := [count for count in sample.counts if count.disagrees])
    }
    if each or len(gaps) == 1:
        return [
            f"In {name}, {_DISAGREE}: {listed(own, 3)}. {_ADVICE}" for name, own in gaps.items()
        ]
    examples = listed((f"{own[0]} in {name}" for name, own in gaps.items()), 3)
    return [f"In {len(gaps):,} samples, {_DISAGREE}: {examples}. {_ADVICE}"] * bool(gaps)


def _commonest(found: Sequence[Inspection], aspect: Callable[[Inspection], Hashable]) -> Inspection:
    aspects = list(map(aspect, found))
    return found[aspects.index(Counter(aspects).most_common(1)[0][0])]


def _channels(each: Inspection) -> frozenset[str]:
    return frozenset(channel.title for channel in each.sample.channels)


def _matrix(each: Inspection) -> str:
    return each.compensation


def _gates(each: Inspection) -> frozenset[PopulationPath]:
    return frozenset(count.path for count in each.counts)


def _control(each: Inspection) -> str:
    entry = each.source.entry
    return f"Control: {entry.control}" if entry and entry.control else ""
