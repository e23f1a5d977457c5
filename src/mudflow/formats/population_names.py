"""Reading the sample and the population from the names of per-population exports."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mudflow.core.channels import name_key
from mudflow.core.errors import InputError
from mudflow.formats.fcs import read_fcs
from mudflow.formats.read import EVENT_SUFFIXES, FCS_SUFFIXES
from mudflow.formats.sample_sheet import SampleSheet

_EXPORT_PREFIX = re.compile(r"^export_", re.IGNORECASE)
_SEPARATORS = (r"[_/]", r" - |/", r"[-/]", r"[ /]", r"[./]")
_POPULATION_WORDS = re.compile(
    r"cd\d|cell|cyte|lymph|mono|gran|phil|neutro|blast|treg|naive|memory|live|singlet|debris"
    r"|plasma|kappa|lambda|subset|\+|(?<![a-z0-9])([tb]|nkt?|[mpc]?dcs?|eos|pop\w*)(?![a-z0-9])",
    re.IGNORECASE,
)
_LEAST_FILLED = 0.6
_CLEAR_LEAD = 0.2
_HOW_TO_OVERRIDE = (
    "Give a pattern such as export_{sample}_{population} or {sample}/{population}, or a sample "
    "sheet with the columns file, sample and population."
)

Reading = list[tuple[str, str]]  # each file's sample and population


class PopulationFile(NamedTuple):
    path: Path
    sample: str
    population: str


def group_population_files(
    paths: Sequence[Path], *, pattern: str | None = None, sheet: SampleSheet | None = None
) -> list[PopulationFile]:
    """Say which sample and population each file holds.

    `pattern` comes first, then a `sheet` that has a population column, then the names themselves.
    """
    paths = [Path(path) for path in paths]
    if not paths:
        return []
    if pattern is not None:
        reading = _by_pattern(paths, pattern)
    elif sheet is not None and "population" in map(name_key, sheet.columns):
        reading = [_by_sheet(path, sheet) for path in paths]
    else:
        reading = _by_names(paths)
    seen: dict[tuple[str, str], Path] = {}
    for path, names in zip(paths, reading, strict=True):
        if (other := seen.setdefault(names, path)) != path:
            raise InputError(
                f"{other} and {path} both read as population {names[1]!r} of sample {names[0]!r}. "
                f"Remove one, or tell them apart. {_HOW_TO_OVERRIDE}"
            )
    return [PopulationFile(path, *names) for names, path in seen.items()]


def _by_sheet(path: Path, sheet: SampleSheet) -> tuple[str, str]:
    row = {name_key(column): value for column, value in (sheet.row_for(path) or {}).items()}
    if not row.get("sample") or not row.get("population"):
        raise InputError(
            f"{sheet.path.name} gives no sample and population for {path.name}. It needs a row "
            "for each file, with the columns file, sample and population."
        )
    return row["sample"], row["population"]


def _by_pattern(paths: list[Path], pattern: str) -> Reading:
    """`*` stands for anything. Where a name can be cut in several places, the others decide."""
    text = pattern.replace("\\", "/")
    if text.casefold().endswith(EVENT_SUFFIXES):
        text = text.rpartition(".")[0]
    pieces = re.split(r"(\{[^}]*\}|\*)", text)
    fields = [piece for piece in pieces[1::2] if piece != "*"]
    if (
        "{population}" not in fields
        or set(fields) - {"{sample}", "{population}"}
        or len(pieces) > 13
        or not all(pieces[2:-1:2])
    ):
        raise InputError(
            f"The pattern {pattern!r} needs {{population}}, and may hold {{sample}} and a few *, "
            "with text between them. "
            "An example is export_{sample}_{population}."
        )
    options = []
    for path in paths:
        name = "/".join([*path.absolute().parent.parts, path.stem][-1 - text.count("/") :])
        if not (cuts := list(_cuts(name, pieces, {}))):
            raise InputError(f"{name}{path.suffix} does not fit the pattern {pattern}. Correct it.")
        folder = path.absolute().parent.name
        options.append([(cut.get("{sample}", folder), cut["{population}"]) for cut in cuts])
    return _most_shared(options)


def _cuts(name: str, pieces: list[str], found: dict[str, str]) -> Iterator[dict[str, str]]:
    """Every way to fill the fields. `pieces` alternate between fixed text and a field."""
    fixed, *rest = pieces
    if name[: len(fixed)].casefold() != fixed.casefold():
        return
    name = name[len(fixed) :]
    if not rest:
        yield from [] if name else [found]
        return
    field = rest[0]
    for end in range(field != "*", len(name.partition("/")[0]) + 1):
        if field == "*" or found.get(field, name[:end]) == name[:end]:
            yield from _cuts(name[end:], rest[1:], {**found, field: name[:end]})


def _most_shared(options: list[Reading]) -> Reading:
    """For each file, the cut whose sample and population recur most among the others."""
    samples = Counter(name for cuts in options for name in {cut[0] for cut in cuts})
    populations = Counter(name for cuts in options for name in {cut[1] for cut in cuts})

    def support(cut: tuple[str, str]) -> tuple[bool, int, bool]:
        counts = samples[cut[0]], populations[cut[1]]
        return min(counts) > 1, counts[0] * counts[1], not _starts_with_number(cut[1])

    return [max(cuts, key=support) for cuts in options]


def _by_names(paths: list[Path]) -> Reading:
    """Exports form a grid of samples by populations, so look for the cut that gives one."""
    stems = [_EXPORT_PREFIX.sub("", path.stem) for path in paths]
    folders = [path.absolute().parent for path in paths]
    top = Path(os.path.commonpath(folders))
    inner = ["/".join(folder.relative_to(top).parts) for folder in folders]
    nested = [f"{folder}/{stem}" for folder, stem in zip(inner, stems, strict=True)]
    tubes = [_acquisition(path) for path in paths]

    def keeps_tubes_apart(reading: Reading) -> bool:
        named = {(sample, tube) for (sample, _), tube in zip(reading, tubes, strict=True) if tube}
        return len(named) == len({sample for sample, _ in named})

    for names in (stems, nested) if all(inner) else (stems,):
        for separator in _SEPARATORS:
            readings = [
                oriented
                for reading in _splits(names, separator)
                for oriented in _orientations(reading, by_folder=names is nested)
                if _is_grid(oriented) and keeps_tubes_apart(oriented)
            ]
            if readings:
                return _only(readings, paths)
    exported = all(_EXPORT_PREFIX.match(path.stem) for path in paths)
    for reading in (list(zip(stems, inner, strict=True)), _one_sample(stems, top.name)):
        populations = {population for _, population in reading}
        plausible = _likeness(populations) >= 0.5 or (
            exported and not any(re.search(r"\d$", name) for name in populations)
        )
        if len(populations) > 1 and all(populations) and plausible and keeps_tubes_apart(reading):
            return reading
    raise InputError(
        f"Cannot tell the samples and populations from file names such as {paths[0].name}. "
        f"{_HOW_TO_OVERRIDE}"
    )


def _acquisition(path: Path) -> tuple[str, str] | None:
    """Exports of one tube share the moment at which it was acquired."""
    keywords = read_fcs(path).keywords if path.suffix.lower() in FCS_SUFFIXES else {}
    return (keywords.get("$DATE", ""), keywords["$BTIM"]) if keywords.get("$BTIM") else None


def _splits(names: list[str], separator: str) -> Iterator[Reading]:
    options = [
        [(name[: cut.start()], name[cut.end() :]) for cut in re.finditer(separator, name)]
        for name in names
    ]
    if all(options):
        yield _most_shared(options)
        fewest = min(map(len, options))
        for at in (*range(fewest), *range(-fewest, 0)):
            yield [cuts[at] for cuts in options]


def _orientations(reading: Reading, *, by_folder: bool) -> list[Reading]:
    """FlowJo puts the sample first in a name. A folder could be either."""
    firsts, seconds = (_likeness(names) for names in zip(*reading, strict=True))
    swapped = [(second, first) for first, second in reading]
    if firsts >= seconds + 0.5:
        return [swapped]
    whole_folder = by_folder and not any("/" in second for _, second in reading)
    return [reading, swapped] if whole_folder and seconds <= firsts else [reading]


def _likeness(names: Iterable[str]) -> float:
    """The share of these names that sound like populations."""
    distinct = set(names)
    return sum(bool(_POPULATION_WORDS.search(name)) for name in distinct) / len(distinct)


def _starts_with_number(name: str) -> bool:
    return bool(re.match(r"\d+($|[_/ .-])", name))


def _filled(reading: Reading) -> float:
    samples, populations = map(set, zip(*reading, strict=True))
    return len(reading) / (len(samples) * len(populations))


def _is_grid(reading: Reading) -> bool:
    samples, populations = map(set, zip(*reading, strict=True))
    return (
        min(len(samples), len(populations)) > 1
        and len(set(reading)) == len(reading)
        and all(samples | populations)
        and not any("/" in name for name in populations)
        and not all(map(_starts_with_number, populations))
        and _filled(reading) >= _LEAST_FILLED
    )


def _only(readings: list[Reading], paths: list[Path]) -> Reading:
    """The fullest grid, unless one that groups the files differently is nearly as full."""

    def grouping(reading: Reading) -> list[int]:
        numbers: dict[str, int] = {}
        return [numbers.setdefault(sample, len(numbers)) for sample, _ in reading]

    best = max(readings, key=_filled)
    for rival in readings:
        if grouping(rival) != grouping(best) and _filled(rival) > _filled(best) - _CLEAR_LEAD:
            raise InputError(
                f"{paths[0].name} could be population {best[0][1]!r} of sample {best[0][0]!r}, or "
                f"population {rival[0][1]!r} of sample {rival[0][0]!r}. {_HOW_TO_OVERRIDE}"
            )
    return [(sample.replace("/", "_"), population) for sample, population in best]


def _one_sample(stems: list[str], folder: str) -> Reading:
    shared = os.path.commonprefix(stems).rpartition("_")[0]  # noqa: RUF071 - text, not paths
    return [(shared or folder, stem[len(shared) + bool(shared) :]) for stem in stems]
