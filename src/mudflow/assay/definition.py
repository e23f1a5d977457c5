"""What an assay file may say, and reading one."""

import difflib
import math
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from mudflow.core.errors import InputError
from mudflow.core.text import listed
from mudflow.core.tree import PopulationPath

MAX_ASSAY_BYTES = 200_000
_SHIPPED = Path(__file__).parent

Names = str | tuple[str, ...]


def as_names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


def _require(valid: bool, problem: str) -> None:
    if not valid:
        raise ValueError(problem)


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class PopulationRule(_Table, frozen=True):
    """A population that the model does not have is the sum of its children."""

    called: Names = ()
    parent: str = ""
    optional: bool = False


class MarkerRule(_Table, frozen=True):
    """`positive` and `negative` are the tube's own control populations for this channel.

    An event is positive from `cut` of the way from the one's median to the other's, as displayed.
    """

    called: Names = ()
    positive: str = ""
    negative: str = ""
    cut: float = 0.5
    optional: bool = False

    def __post_init__(self) -> None:
        _require(bool(self.negative) or not self.positive, "positive needs a negative too")
        _require(0 < self.cut < 1, "cut must lie between 0 and 1")


class BloodCountRule(_Table, frozen=True):
    """A column of the sample sheet that counts `population`. More than `most` is a mistake."""

    population: Names
    unit: str
    called: Names = ()
    most: float = 1e9


class Limits(_Table, frozen=True):
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        ends = [end for end in (self.low, self.high) if end is not None]
        _require(all(map(math.isfinite, ends)), "low and high must be finite")
        _require(ends == sorted(ends), "low must not be above high")


class MeasureRule(Limits, frozen=True, kw_only=True):
    """`review` says when a person must look: outside the range, outside other limits, or never."""

    kind: Literal["percent", "ratio", "sum", "absolute"]
    of: Names
    per: Names = ()
    positive_for: str = ""
    blood_count: str = ""
    review: bool | Limits = True
    meaning: str = ""
    fewest_events: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        absolute = self.kind == "absolute"
        _require(bool(self.of), "of must name a population")
        _require(bool(self.per) or self.kind in ("percent", "absolute"), f"a {self.kind} needs per")
        _require(absolute == bool(self.blood_count), 'kind "absolute" and blood_count go together')
        _require(not (absolute and self.per), "an absolute count takes no per")
        _require(self.fewest_events is None or self.fewest_events > 0, "fewest_events must be > 0")


class PlotRule(_Table, frozen=True):
    x: str
    y: str
    of: Names = ()
    show: Names = ()


class LightChainRule(_Table, frozen=True):
    """See docs/assays.md."""

    b_cells: str
    kappa_cells: str
    lambda_cells: str
    kappa_marker: str
    lambda_marker: str
    relabel: bool = True
    restricted: Limits = Limits(0.2, 5.0)
    dim_below: float = 0.6
    smallest_percent: float = 1.0
    describe: Names = ()
    lineage: Names = ()
    not_lineage: Names = ()
    missed_in: Names = ()

    def __post_init__(self) -> None:
        _require(0 <= self.dim_below <= 1, "dim_below must be from 0 to 1")
        _require(0 <= self.smallest_percent <= 100, "smallest_percent must be from 0 to 100")
        _require(self.kappa_cells != self.lambda_cells, "kappa_cells and lambda_cells must differ")

    @property
    def b_cell_markers(self) -> tuple[str, ...]:
        return (self.kappa_marker, self.lambda_marker, *as_names(self.lineage))


class Definition(_Table, frozen=True):
    """A population or a marker needs a table of its own only if it has something to say."""

    name: str
    fewest_events: int = 20
    statements: Names = ()
    populations: dict[str, PopulationRule] = {}
    markers: dict[str, MarkerRule] = {}
    blood_counts: dict[str, BloodCountRule] = {}
    measures: dict[str, MeasureRule] = {}
    plots: dict[str, PlotRule] = {}
    light_chains: LightChainRule | None = None

    def __post_init__(self) -> None:
        _require(self.fewest_events > 0, "fewest_events must be at least 1")
        _require(bool(self.measures or self.plots or self.light_chains), "it measures nothing")
        for name in self.populations:
            self.lineage(name)
        needs = [(each.positive_for, "positive") for each in self.measures.values()]
        if chains := self.light_chains:
            needs += [(name, "negative") for name in chains.b_cell_markers]
            needs += [(name, "positive") for name in as_names(chains.not_lineage)]
        for name, control in needs:
            have = [each for each, marker in self.markers.items() if getattr(marker, control)]
            problem = f"the marker {name!r} needs a {control} control under [markers]"
            _require(not name or name in have, problem + suggestion(name, have))
        for name in filter(None, (measure.blood_count for measure in self.measures.values())):
            problem = f"there is no {name!r} under [blood_counts]"
            _require(name in self.blood_counts, problem + suggestion(name, self.blood_counts))

    def population_rule(self, name: str) -> PopulationRule:
        return self.populations.get(name, PopulationRule())

    def lineage(self, name: str) -> PopulationPath:
        path: PopulationPath = (name,)
        while parent := self.population_rule(path[0]).parent:
            _require(parent not in path, f"the population {parent!r} is its own ancestor")
            problem = f"the parent {parent!r} is not under [populations]"
            _require(parent in self.populations, problem + suggestion(parent, self.populations))
            path = (parent, *path)
        return path

    def used_populations(self) -> Iterator[str]:
        for measure in self.measures.values():
            yield from (*as_names(measure.of), *as_names(measure.per))
        for plot in self.plots.values():
            yield from (*as_names(plot.of), *as_names(plot.show))
        for count in self.blood_counts.values():
            yield from as_names(count.population)
        for marker in self.markers.values():
            yield from filter(None, (marker.positive, marker.negative))
        if chains := self.light_chains:
            yield from (chains.b_cells, chains.kappa_cells, chains.lambda_cells)
            yield from as_names(chains.missed_in)

    def used_markers(self) -> Iterator[str]:
        yield from self.markers
        for plot in self.plots.values():
            yield from (plot.x, plot.y)
        if self.light_chains:
            yield from as_names(self.light_chains.describe)


Kind = TypeVar("Kind", bound=_Table)

_SECTIONS: dict[str, type[_Table]] = {
    "populations": PopulationRule,
    "markers": MarkerRule,
    "blood_counts": BloodCountRule,
    "measures": MeasureRule,
    "plots": PlotRule,
}


def read_definition(name_or_path: str | Path, kind: type[Kind]) -> Kind:
    path = _shipped().get(str(name_or_path).casefold(), Path(name_or_path))
    content = _read_toml(path)
    if (base := content.pop("extends", None)) is not None:
        if (shipped := _shipped().get(str(base).casefold())) is None:
            raise InputError(f"{path.name}: extends must be {listed(_shipped())}, not {base!r}.")
        content = _merged(_read_toml(shipped), content)
    content.setdefault("name", path.stem)
    # Entry by entry, since msgspec does not say which entry of a table is at fault.
    for section, rule in _SECTIONS.items():
        entries = content.get(section)
        for name, entry in entries.items() if isinstance(entries, dict) else ():
            _converted(entry, rule, f'{path.name}, [{section}."{name}"]')
    if "light_chains" in content:
        _converted(content["light_chains"], LightChainRule, f"{path.name}, [light_chains]")
    return _converted(content, kind, path.name)


def suggestion(typed: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(typed, list(known), 1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def _shipped() -> dict[str, Path]:
    return {path.stem: path for path in _SHIPPED.glob("*.toml")}


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_ASSAY_BYTES:
            raise InputError(f"{path.name} is over {MAX_ASSAY_BYTES:,} bytes: not an assay file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read the assay {path}: {error.strerror}. "
            f"Give a TOML file, or a built-in assay: {listed(_shipped())}."
        ) from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not valid TOML in UTF-8: {error}. "
            "Names with spaces or signs need quotes, and numbers need a decimal point, not a comma."
        ) from None


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key, and `false` removes one."""
    merged = dict(base)
    for key, change in changes.items():
        is_table = isinstance(base.get(key), dict)
        if is_table and isinstance(change, dict):
            merged[key] = _merged(base[key], change)
        elif is_table and change is False and key != "review":
            del merged[key]
        else:
            merged[key] = change
    return merged


def _converted(content: Any, kind: type[Kind], place: str) -> Kind:
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        problem = str(error).replace("$.", "").replace("`", "'")
        problem = problem.replace("Object missing required field", "it needs the key")
        if unknown := re.search(r"unknown field '(.*?)'( - at)?", problem):
            keys = (Limits if unknown[2] else kind).__struct_fields__
            problem = f"unknown key {unknown[1]!r}{suggestion(unknown[1], keys)}. "
            problem += f"The keys are: {', '.join(keys)}"
        elif "Invalid enum value" in problem:
            problem = f"kind must be percent, ratio, sum or absolute, not {content['kind']!r}"
        raise InputError(f"{place}: {problem}.") from None
