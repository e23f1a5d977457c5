"""A comparison's result, and how it is worked out from a result folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from mudflow.comparison.cautions import cautions
from mudflow.comparison.design import Design, Question, design_of
from mudflow.comparison.measures import MEDIAN, Marker, Measures, read_measures
from mudflow.comparison.sheet import sheet_of, spelt_as_in, taking_part
from mudflow.comparison.testing import LEVEL, Readings, Tests
from mudflow.core.arrays import Floats, Integers
from mudflow.core.channels import name_key
from mudflow.core.errors import InputError
from mudflow.core.short_names import short_names
from mudflow.core.tables import Cell
from mudflow.core.text import counted, listed
from mudflow.core.tree import PopulationPath
from mudflow.formats.sample_sheet import SampleSheet

FREQUENCY = "percent_of_parent"
# An only child with this much of its parent has much the same medians.
_NEARLY_ALL_PERCENT = 90


class Measure(NamedTuple):
    """A population's frequency, or with a `marker` its median."""

    population: str
    marker: Marker | None

    @property
    def name(self) -> str:
        return MEDIAN + self.marker.title if self.marker else FREQUENCY

    @property
    def unit(self) -> str:
        if self.marker is None:
            return "log2 odds ratio"
        cofactor = self.marker.cofactor
        return f"arcsinh(x / {cofactor:.4g}) / ln 2" if cofactor else "file's units"


class Place(NamedTuple):
    """One test: a row and a column of `Tests`."""

    measure: int
    contrast: int


@dataclass(frozen=True, repr=False, eq=False)
class Compared:
    """`checks` are the tests again, `without_flagged` and with `approved_only`, where those differ.

    `moved` says how a population's gate moved, by population and contrast.
    """

    source: Measures
    design: Design
    markers: tuple[Marker, ...]
    readings: Readings
    tests: Tests
    checks: dict[str, Tests]
    moved: dict[tuple[str, str], str]
    left_out: dict[str, str]
    design_cautions: tuple[str, ...]

    @cached_property
    def measures(self) -> list[Measure]:
        populations = self.source.lineage
        medians = (Measure(each, marker) for each in populations for marker in self.markers)
        return [*(Measure(each, None) for each in populations), *medians]

    @cached_property
    def paths(self) -> dict[str, PopulationPath]:
        """A name can hold a slash, so a path is not had by splitting its text."""
        paths: dict[str, PopulationPath] = {}
        for population, parent in self.source.lineage.items():
            own = population.removeprefix(f"{parent}/") if parent else population
            paths[population] = (*paths.get(parent, (parent,) if parent else ()), own)
        return paths

    @cached_property
    def names(self) -> dict[str, str]:
        """Each population's shortest name that no other has."""
        return short_names(self.paths.values())

    @cached_property
    def values(self) -> Floats:
        """`(measures, units)`: percentages, and medians in the file's units."""
        return self.design.means(self.readings.shown)

    @cached_property
    def ranked(self) -> list[Place]:
        """The hits, by the least change that their intervals allow, since a tiny change can have
        a tiny q. Then the other tests by q, and last those that could not be made."""
        tests = self.tests
        least = np.minimum(abs(tests.low), abs(tests.high)) / self.readings.units
        keys = tests.p, tests.q, np.where(tests.q < LEVEL, -least, 0)
        order = np.lexsort([key.ravel() for key in keys])
        return [Place(*divmod(at, self.tests.p.shape[1])) for at in order.tolist()]

    @cached_property
    def tested(self) -> list[Place]:
        return self.ranked[: int(np.isfinite(self.tests.p).sum())]

    @cached_property
    def hits(self) -> list[Place]:
        return self.ranked[: int((self.tests.q < LEVEL).sum())]

    @property
    def flagged(self) -> dict[str, str]:
        tubes = ((name, self.source.tubes[name]) for name in self.design.samples)
        return {name: " ".join(tube.flags) for name, tube in tubes if tube.flags}

    @property
    def unapproved(self) -> list[str]:
        return [name for name in self.design.samples if not self.source.tubes[name].approved]

    @property
    def failures(self) -> dict[str, str]:
        return {each.name: each.reason for each in self.source.failures}

    @cached_property
    def typical(self) -> Floats:
        """`(measures, levels)`: each group's median."""
        groups, rows = self.design.groups, np.arange(len(self.values))
        medians = []
        for level in range(len(self.design.levels)):
            ordered = np.sort(self.values[:, groups == level], axis=1)  # with NaN last
            known = np.isfinite(ordered).sum(axis=1)
            medians.append((ordered[rows, (known - 1) // 2] + ordered[rows, known // 2]) / 2)
        return np.stack(medians, axis=1)

    def levels_of(self, contrast: int) -> tuple[int, int]:
        """The reference and the group. For a trend, its two ends."""
        return 0, len(self.design.levels) - 1 if self.design.trend else contrast + 1

    def typical_samples(self, measure: int, levels: Sequence[int]) -> dict[int, str]:
        """For each level, the sample nearest to its median. If paired, they are one donor's."""
        design = self.design
        groups, donors = design.groups[design.units], design.terms.blocks[design.units]
        gaps = abs(self.readings.shown[measure] - self.typical[measure, groups])
        shown = np.isfinite(gaps) & np.isin(groups, levels)
        ranks = np.zeros(len(gaps))
        for level in levels:
            own = shown & (groups == level)
            ranks[own] = np.argsort(np.argsort(gaps[own])) / max(own.sum(), 1)
        # The donors with most of the levels come first.
        merit = np.bincount(donors, shown * (len(levels) - ranks))[donors]
        order = [at for at in np.lexsort((gaps, donors, -merit)).tolist() if shown[at]]
        nearest = {int(groups[at]): design.samples[at] for at in reversed(order)}
        return {level: nearest[level] for level in levels if level in nearest}

    @cached_property
    def leading(self) -> list[Place]:
        """`tested`, without the medians of clean-up gates, which only repeat their child's."""
        lineage, count = self.source.lineage, len(self.source.lineage)
        children = Counter(lineage.values())
        nearly_all = np.fmin.reduce(self.typical[:count], axis=1) >= _NEARLY_ALL_PERCENT
        pairs = zip(lineage.values(), nearly_all, strict=True)
        repeats = {parent for parent, most in pairs if most and children[parent] == 1}
        hits = {self.measures[each.measure] for each in self.hits}
        below = {parent: child for child, parent in lineage.items()}

        def repeated(measure: Measure) -> bool:
            if not measure.marker or measure.population not in repeats:
                return False
            child = Measure(below[measure.population], measure.marker)
            return measure not in hits or child in hits

        return [each for each in self.tested if not repeated(self.measures[each.measure])]

    def holds(self, check: str, place: Place) -> str:
        again = self.checks[check]
        if np.isnan(again.q[place]):
            return "too few left"
        same_way = again.effect[place] * self.tests.effect[place] > 0
        return "yes" if again.q[place] < LEVEL and same_way else "no"

    def moved_gate(self, place: Place) -> str:
        """The population's own gate if that moved, or else the nearest above it that did."""
        population = self.measures[place.measure].population
        while population and self.moved:
            if move := self.moved.get((population, self.design.contrasts[place.contrast])):
                return f"{self.names[population]}: {move}"
            population = self.source.lineage.get(population, "")
        return ""

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        found = list(self.design_cautions)
        if self.moved:
            gates = dict.fromkeys(self.names[population] for population, _ in self.moved)
            found.append(
                f"Gates moved with {self.design.question.by}: {listed(gates, 5)}. That can make or "
                "hide an effect in them and in all below them, so look at their plots."
            )
        for check, words in (
            ("without_flagged", "without the flagged samples"),
            ("approved_only", "in the approved samples alone"),
        ):
            if check in self.checks:
                lost = sum(self.holds(check, place) != "yes" for place in self.hits)
                gained = int(((self.checks[check].q < LEVEL) & ~(self.tests.q < LEVEL)).sum())
                if lost:
                    found.append(
                        f"{lost} of {counted(len(self.hits), 'hit')} cannot be shown {words}."
                    )
                if gained:
                    found.append(f"There would be {counted(gained, 'further hit')} {words}.")
        return tuple(found)

    @cached_property
    def rows(self) -> list[dict[str, Cell]]:
        """`comparison.csv`."""
        return [self.row(place) for place in self.ranked]

    def row(self, place: Place) -> dict[str, Cell]:
        design, measure, tests = self.design, self.measures[place.measure], self.tests
        first, last = self.typical[place.measure, self.levels_of(place.contrast)].tolist()
        own, others = int(tests.n[place]), 0 if design.trend else int(tests.n_reference[place])
        step = " per tenfold" if design.trend and design.trend.logarithmic else " per unit"
        row: dict[str, Cell] = {
            "population": measure.population,
            "measure": measure.name,
            "group": design.contrasts[place.contrast],
            "n": own + others,
            **{k: float(getattr(tests, k)[place]) for k in ("effect", "low", "high", "p", "q")},
            "unit": measure.unit + step * bool(design.trend),
            "reference": design.levels[0],
            "reference_median": first,
            "group_median": last,
        }
        for name, again in self.checks.items():
            row[f"effect_{name}"], row[f"q_{name}"] = (
                float(again.effect[place]),
                float(again.q[place]),
            )
        return row | {"gate_moved": self.moved_gate(place), "note": self._note(place)}

    def _note(self, place: Place) -> str:
        if np.isnan(self.tests.p[place]):
            values = self.values[place.measure]
            if np.fmax.reduce(values) == np.fmin.reduce(values) and np.isfinite(values).all():
                return "Not tested: the same in every sample."
            return "Not tested: too few samples have enough events."
        if self.measures[place.measure].marker is None and self._absent[place]:
            return "One group has no events, so the true effect may be larger."
        return ""

    @cached_property
    def _absent(self) -> Integers:
        design, values = self.design, self.values[: len(self.source.lineage)]
        none = [~(values[:, design.groups == g] > 0).any(axis=1) for g in range(len(design.levels))]
        ends = map(self.levels_of, range(len(design.contrasts)))
        return np.stack([none[first] | none[last] for first, last in ends], axis=1)


def compare_folder(
    folder: Path,
    question: Question,
    samples: SampleSheet | None = None,
    exclude: Sequence[str] = (),
    markers: Sequence[str] | None = None,
) -> Compared:
    source = read_measures(folder)
    records = {name: tube.record for name, tube in source.tubes.items()}
    every = sheet_of(records, samples)
    question = spelt_as_in(every, question)
    sheet, left_out = taking_part(records, every, question, exclude)
    design = design_of(sheet, question)
    used = np.flatnonzero([name in sheet for name in source.tubes])
    chosen = chosen_markers(source.markers, markers)
    readings = Readings(
        source.counts[:, used],
        source.parents[:, used],
        source.medians[:, chosen][:, :, used],
        [source.markers[at].cofactor for at in chosen],
    )
    tubes = [source.tubes[name] for name in sheet]
    subsets = {
        "without_flagged": np.array([not tube.flags for tube in tubes]),
        "approved_only": np.array([tube.approved for tube in tubes]),
    }
    if not subsets["approved_only"].any():
        del subsets["approved_only"]
    with threadpool_limits(1):  # so that no sum depends on the number of threads
        tests, moved = readings.test(design), source.edges.moved(design, used)
        checks = {name: readings.test(design, k) for name, k in subsets.items() if not k.all()}
    tested, warned = tuple(source.markers[at] for at in chosen), tuple(cautions(design, sheet))
    return Compared(source, design, tested, readings, tests, checks, moved, left_out, warned)


def chosen_markers(markers: Sequence[Marker], wanted: Sequence[str] | None) -> list[int]:
    """Where a panel file names `state` markers, those that it calls `type` only define cells."""
    if wanted is None:
        states = any(each.use == "state" for each in markers)
        return [at for at, each in enumerate(markers) if not (states and each.use == "type")]
    spellings = [
        {name_key(part) for part in (each.title, *each.title.removesuffix(")").rsplit(" (", 1))}
        for each in markers
    ]
    keys = set(map(name_key, wanted))
    if unknown := [name for name in wanted if not any(name_key(name) in s for s in spellings)]:
        raise InputError(
            f"--markers names {listed(unknown)}, which these results have no median of. "
            f"They have: {listed((each.title for each in markers), 60)}."
        )
    return [at for at, own in enumerate(spellings) if own & keys]
