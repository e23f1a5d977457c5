"""Learning from the training samples where a lab's gates lie, and how they follow the clouds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np

from mudflow.classify.contract import TrainingSet
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.gates.gating import Definition, Gate
from mudflow.gates.geometry import build, coordinates, mean_shape, moved
from mudflow.gates.shapes import Shape
from mudflow.placement.clouds import find_peaks, follow_peaks
from mudflow.placement.gates import CONFIDENCE_CELLS, FollowedGates, Landmarks, Outline, label_by

MOST_FOLLOWED_SAMPLES = 24
_LEAST_SLACK, _SLACK_PER_WIDTH = 0.01, 0.3
_CLEAR_GAIN = 0.9
_FOLLOW_CHOICES = (0.5, 0.75, 1.0)
_OFFSET_SPREADS = (0.008, 0.05)
# Drift is the instrument's once it is well past both the training samples' and the clouds' widths.
_UNUSUAL_SCATTER, _UNUSUAL_WIDTHS = 3.0, 1.5


@dataclass(frozen=True)
class _Tube:
    """`outlines` are its own gates, if they can be averaged with the other samples'."""

    features: Floats
    labels: Integers
    weights: Floats
    outlines: tuple[Outline, ...] | None

    def aligned(self, gains: Floats, offsets: Floats) -> Floats:
        return self.features * gains.astype(np.float32) + offsets.astype(np.float32)


def follow_gates(
    training: TrainingSet,
    usual: Sequence[Gate],
    own: Sequence[Sequence[Definition | None]],
    columns: Sequence[Sequence[int]],
    zeros: Floats,
) -> FollowedGates:
    """`usual` has each class's commonest gate, and `own` the gates of each training sample.

    `columns` are the features that each gate is drawn on. `zeros` is where each has no signal.
    """

    def outlines_of(gates: Sequence[Definition | None]) -> tuple[Outline, ...] | None:
        alike = [
            Outline(gate, tuple(used))
            for gate, model, used in zip(gates, usual, columns, strict=False)
            if isinstance(gate, Gate) and _form(gate) == _form(model)
        ]
        return tuple(alike) if len(alike) == len(usual) else None

    template = outlines_of(usual)
    assert template is not None
    tubes = []
    for number in range(0, len(own), max(1, -(-len(own) // MOST_FOLLOWED_SAMPLES))):
        rows = slice(*np.searchsorted(training.samples, (number, number + 1)))
        features = np.asfortranarray(training.features[rows])
        tubes.append(
            _Tube(features, training.labels[rows], training.weights[rows], outlines_of(own[number]))
        )
    marks, sightings = _landmarks(training.features, tubes, template, zeros)
    search = _Search(tubes, template, marks, sightings)
    return search.finish(*search.best_rule())


def _form(gate: Gate) -> object:
    return gate.axes, gate.inside, build(gate.shape)


def _landmarks(
    features: Floats, tubes: Sequence[_Tube], template: tuple[Outline, ...], zeros: Floats
) -> tuple[Landmarks, list[tuple[Floats, Floats]]]:
    """The clouds that most samples have, at their mean positions, and each sample's own."""
    width = len(zeros)
    marks = Landmarks(np.clip(zeros, 0, 1), np.ones(width), *np.empty((2, 0, width)))
    if not tubes:
        return marks, []
    low, high = np.quantile(features[:: len(features) // 20_000 + 1], (0.001, 0.999), axis=0)
    # A gate file need not give an axis any range, and then the events have to.
    marks = replace(marks, spans=np.where(high - low > 2, high - np.minimum(low, 0), 1.0))
    anchor = max(tubes, key=lambda tube: np.log1p(np.bincount(tube.labels)).sum())
    peaks = find_peaks((anchor.features - marks.zeros) / marks.spans, anchor.weights, anchor.labels)
    cells = [marks.cells(tube.features, tube.weights) for tube in tubes]
    found, masses = map(np.array, zip(*(follow_peaks(peaks, each) for each in cells), strict=True))
    seen = masses > 0
    common = seen.mean(axis=0) >= 0.5
    peaks = _mean_where(found, seen)[common]

    # A cloud far from every gate says little about where the operator would put them.
    gaps = np.full(len(peaks), np.inf)
    for outline in template:
        squares = np.zeros(len(peaks))
        for column, places in zip(outline.columns, coordinates(outline.gate.shape), strict=True):
            if len(places) > 1:
                ends = (np.array([min(places), max(places)]) - marks.zeros[column]) / marks.spans[
                    column
                ]
                squares += (peaks[:, column] - np.clip(peaks[:, column], *ends)) ** 2
        gaps = np.minimum(gaps, np.sqrt(squares))
    widths = np.array([each.widths(own) for each, own in zip(cells, found, strict=True)])
    slack = _SLACK_PER_WIDTH * _mean_where(widths, seen)[common] + 0.15 * gaps[:, None]
    marks = replace(marks, peaks=peaks, slack=np.maximum(slack, _LEAST_SLACK))
    return marks, [follow_peaks(peaks, each) for each in cells]


def _mean_where(values: Floats, seen: Mask) -> Floats:
    """Over the samples in which each cloud was seen. `values` is `(samples, clouds, axes)`."""
    means: Floats = (values * seen[..., None]).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)[
        :, None
    ]
    return means


@dataclass(frozen=True)
class _Search:
    """Tries ways of following the clouds, and keeps the one that best gives the lab's labels."""

    tubes: Sequence[_Tube]
    template: tuple[Outline, ...]
    marks: Landmarks
    sightings: Sequence[tuple[Floats, Floats]]

    def best_rule(self) -> tuple[tuple[Outline, ...], Floats, Floats]:
        """The gates, and per axis how closely they follow and the spread of its offset."""
        width = len(self.marks.zeros)
        follow, spreads = np.zeros(width), np.full(width, _OFFSET_SPREADS[0])
        best = self.template, follow, spreads
        frames = self._frames(follow, spreads)
        lowest = sum(map(partial(_error, self.template), self.tubes, frames))
        options = [(0.0, _OFFSET_SPREADS[0])]
        options += [(share, spread) for spread in _OFFSET_SPREADS for share in _FOLLOW_CHOICES]
        for axis in [slice(None), *range(width if width > 1 else 0)] if lowest else []:
            for option in options:
                follow, spreads = best[1].copy(), best[2].copy()
                follow[axis], spreads[axis] = option
                frames = self._frames(follow, spreads)
                aligned = [
                    tube.outlines and _moved(tube.outlines, *frame)
                    for tube, frame in zip(self.tubes, frames, strict=True)
                ]
                # Each sample is judged by the gates of the others.
                others = (self._mean(aligned[:at] + aligned[at + 1 :]) for at in range(len(frames)))
                if (error := sum(map(_error, others, self.tubes, frames))) < _CLEAR_GAIN * lowest:
                    best, lowest = (self._mean(aligned), follow, spreads), error
        return best

    def finish(
        self, outlines: tuple[Outline, ...], follow: Floats, spreads: Floats
    ) -> FollowedGates:
        marks, count = self.marks, len(self.tubes)
        travels = np.array([marks.travel(marks.drift(*seen, spreads)) for seen in self.sightings])
        # The samples scatter less about their own mean than a new one will.
        scatter = np.sqrt(np.square(travels).sum(axis=0) * (count + 1)) / max(count - 1, 1)
        widest = marks.slack.max(axis=0, initial=_LEAST_SLACK) / _SLACK_PER_WIDTH
        usual = np.maximum(_UNUSUAL_SCATTER * scatter, _UNUSUAL_WIDTHS * widest)
        low, high = marks.zeros - 0.2 * marks.spans, marks.zeros + marks.spans
        gates = FollowedGates(outlines, marks, follow, spreads, usual, low, high, np.empty(0))
        events, wrong = np.zeros((2, CONFIDENCE_CELLS))
        for tube, (gains, offsets) in zip(self.tubes, self._frames(follow, spreads), strict=True):
            features = tube.aligned(gains, offsets)
            cells = gates.cell_of(features)
            events += np.bincount(cells, minlength=CONFIDENCE_CELLS)
            wrong += np.bincount(
                cells, label_by(outlines, features) != tube.labels, CONFIDENCE_CELLS
            )
        agreement = np.maximum(1 - wrong / (events + 1), 0.51).astype(np.float32)
        return replace(gates, agreement=agreement)

    def _frames(self, follow: Floats, spreads: Floats) -> list[tuple[Floats, Floats]]:
        drifts = (self.marks.drift(*seen, spreads) * follow for seen in self.sightings)
        return list(map(self.marks.as_gains, drifts))

    def _mean(self, aligned: Sequence[tuple[Outline, ...] | None]) -> tuple[Outline, ...]:
        means = (
            _reshaped(each[0], mean_shape([outline.gate.shape for outline in each]))
            for each in zip(*filter(None, aligned), strict=True)
        )
        return tuple(means) or self.template


def _error(outlines: tuple[Outline, ...], tube: _Tube, frame: tuple[Floats, Floats]) -> float:
    """One minus F1, summed over the gates. Tiny counts weigh little."""
    size = len(outlines) + 1
    found = label_by(outlines, tube.aligned(*frame))
    table = np.bincount(tube.labels * size + found, tube.weights, size**2).reshape(size, size)
    totals = table.sum(axis=0) + table.sum(axis=1)
    return float(((totals - 2 * table.diagonal()) / (totals + 40))[:-1].sum())


def _moved(outlines: tuple[Outline, ...], gains: Floats, offsets: Floats) -> tuple[Outline, ...]:
    return tuple(
        _reshaped(each, moved(each.gate.shape, gains[[*each.columns]], offsets[[*each.columns]]))
        for each in outlines
    )


def _reshaped(outline: Outline, shape: Shape) -> Outline:
    return Outline(msgspec.structs.replace(outline.gate, shape=shape), outline.columns)
