"""`mudflow match`: QFMatch between two result folders."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mudflow.core.arrays import Array, Floats
from mudflow.core.channels import Channel, Role
from mudflow.core.errors import ChannelError, InputError, OutputError
from mudflow.core.sample import take_rows
from mudflow.core.sampling import random_events
from mudflow.core.tables import Cell, write_csv
from mudflow.discovery.groups import Status
from mudflow.numerics.qfmatch import Matching, qfmatch
from mudflow.preprocess.auto_scale import (
    ValueProfile,
    check_same_scale,
    choose_scales,
    profile_values,
)
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.matching import match_channels, titles
from mudflow.preprocess.panel import unmixed_channels
from mudflow.preprocess.scales import Logicle, Scale
from mudflow.result_store.stored import Stored, stored_samples
from mudflow.study.sources import PathLike

MOST_EVENTS = 500_000  # of each result
COLUMNS = ("reference", "test", "reference_events", "test_events", "similarity", "mode")
_DYE_SCALE = Logicle(4_194_304, 1.0, 5.6, 0.0)  # a spectral dye has no column to judge a scale from


@dataclass(frozen=True)
class Alignment:
    """`sizes` has the events of each population, in the reference and in the test result."""

    matching: Matching
    sizes: tuple[Counter[Hashable], Counter[Hashable]]
    notes: tuple[str, ...]

    def rows(self) -> Iterator[dict[str, Cell]]:
        """The matches, best first, then what is left over on each side."""
        matching = self.matching
        pairs: list[tuple[tuple[Hashable, ...], tuple[Hashable, ...], float | None]] = [
            *((match.reference, match.test, match.similarity) for match in matching.matches),
            *(((name,), (), None) for name in matching.unmatched_reference),
            *(((), (name,), None) for name in matching.unmatched_test),
        ]
        for *sides, similarity in pairs:
            names = [" + ".join(map(str, side)) for side in sides]
            counts = [
                sum(sizes[name] for name in side) or None
                for sizes, side in zip(self.sizes, sides, strict=True)
            ]
            yield dict(zip(COLUMNS, [*names, *counts, similarity, matching.mode], strict=True))

    def save(self, path: PathLike) -> None:
        check_table_path(Path(path))
        write_csv(Path(path), self.rows(), COLUMNS)


def check_table_path(path: Path) -> None:
    """Only an earlier table of matches may be written over."""
    header = ",".join(COLUMNS).encode()
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(header)) != header:
                raise OutputError(f"{path} exists and is no table of matches. Give a new name.")


def match_results(
    reference: PathLike,
    test: PathLike,
    *,
    by: Sequence[str] = (),
    mode: str = "auto",
    many_to_many: bool = True,
) -> Alignment:
    """Align two result folders. Each one's samples are pooled, and read from its input files.

    `by` names the label column of both, or of each. By default it is `cluster` where there is
    one, and otherwise `population`.
    """
    if len(by) > 2:
        raise InputError("--by takes one column, or one for each of the two results.")
    sides = [
        sorted(stored_samples(folder), key=lambda each: each.record.input.sha256)
        for folder in (reference, test)
    ]
    first, second = ([(s.record.input.sha256, s.record.events) for s in side] for side in sides)
    same_events = first == second
    columns = [[by[0]], [by[-1]]] if by else [["cluster", "population"]] * 2
    reader = _Reader(sides[0] if same_events else sides[0] + sides[1])
    values, finite = reader.values(sides[0])
    other_values, other_finite = (None, finite) if same_events else reader.values(sides[1])
    (ours, our_sizes), (theirs, their_sizes) = map(_labels, sides, columns)
    matching = qfmatch(
        values,
        ours[finite],
        theirs[other_finite],
        test_X=other_values,
        mode=mode,
        many_to_many=many_to_many,
    )
    samples = "the same samples" if same_events else "different samples"
    note = f"The results are of {samples}. Channels compared: {titles(reader.channels)}."
    return Alignment(matching, (our_sizes, their_sizes), (note,))


def _drawn(side: Sequence[Stored], each: Stored) -> Array:
    return random_events(each.record.events, max(MOST_EVENTS // len(side), 1))


def _labels(side: Sequence[Stored], columns: Sequence[str]) -> tuple[Array, Counter[Hashable]]:
    """The labels of the events drawn, and how many of all the events have each."""
    import pandas as pd

    drawn, sizes = [], Counter[Hashable]()
    for each in side:
        labels = pd.Series(each.column(columns))
        if "cluster" in columns and labels.dtype.kind == "i":
            labels = labels.where(_is_population(each), 0)
        sizes.update(labels.value_counts().to_dict())
        drawn.append(labels.to_numpy()[_drawn(side, each)])
    return np.concatenate(drawn), sizes


def _is_population(each: Stored) -> Array:
    """A discovery numbers its background too. Other clusterings have no status."""
    return np.asarray(each.column(["status", "cluster"]).astype(object) != Status.BACKGROUND)


class _Reader:
    """Reads samples on the stains and scatter that they all have, on one scale each."""

    def __init__(self, samples: Sequence[Stored]) -> None:
        self._matched: dict[str, dict[str, Channel]] = {}
        self.channels: list[Channel] = []
        self._scales: dict[str, Scale] = {}
        for each in sorted(samples, key=lambda each: -each.record.events):
            sample = each.reopen().source.read()
            offered = unmixed_channels(sample, each.record.matrix)
            if not self._matched:
                self.channels = [c for c in offered if c.stained or c.role == Role.SCATTER]
                own = [c.detector for c in self.channels if c in sample.channels]
                self._scales = dict(zip(own, choose_scales([sample], own), strict=True))
            matched = match_channels(self.channels, offered, {}, sample.source)
            self._matched[_key(each)] = matched
            if not (shared := [c for c in self.channels if c.detector in matched]):
                raise ChannelError(
                    f"{sample.source} has none of the other samples' channels "
                    f"({titles(self.channels)}), so the results cannot be compared."
                )
            self.channels = shared
        self._profile: ValueProfile | None = None

    def values(self, side: Sequence[Stored]) -> tuple[Floats, Array]:
        """The complete ones among the events drawn, and which those are."""
        values = np.concatenate([self._scaled(side, each) for each in side])
        finite = np.isfinite(values).all(axis=1)
        return values[finite], finite

    def _scaled(self, side: Sequence[Stored], each: Stored) -> Floats:
        sample, matched = each.reopen().source.read(), self._matched[_key(each)]
        axes = [
            Axis(matched[c.detector].detector, True, self._scales.get(c.detector, _DYE_SCALE))
            for c in self.channels
        ]
        rows = take_rows(sample, _drawn(side, each))
        projection = Projection(sample, axes, each.record.matrix)
        values = projection.unscaled(rows)
        self._profile = self._profile or profile_values(values)
        check_same_scale(self._profile, values, sample.source)
        return projection.to_scales(values).T


def _key(each: Stored) -> str:
    return f"{each.folder}/{each.record.name}"
