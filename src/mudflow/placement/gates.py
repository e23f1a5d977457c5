"""Sibling gates that move with a sample's clouds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np

from mudflow.classify.contract import DriftCorrection, Predictor, drift_corrected
from mudflow.core.arrays import Array, Floats, Integers
from mudflow.gates.gating import Gate
from mudflow.placement.clouds import BANDWIDTH, Cells, follow_peaks

FOLLOWED_GATES = "followed gates"
CONFIDENCE_CELLS = 4096
# How far a channel's gain is expected to vary. Its offset has a spread per axis.
_GAIN_SPREAD = 0.15


class Outline(msgspec.Struct, frozen=True):
    """A gate on some columns of the features."""

    gate: Gate
    columns: tuple[int, ...]


def label_by(outlines: tuple[Outline, ...], features: Floats) -> Integers:
    """Each event's gate, or the number of gates if it is in none. The first wins a sliver."""
    labels = np.full(len(features), len(outlines), np.int16)
    for label, outline in reversed(list(enumerate(outlines))):
        inside = outline.gate.contains(features.T[list(outline.columns)])
        labels += inside * (np.int16(label) - labels)
    return labels


@dataclass(frozen=True)
class Landmarks:
    """Reference peaks, `(peaks, axes)`, at `(value - zeros) / spans`.

    `slack`, of the same shape, is how far each may wander without meaning that gates should move.
    """

    zeros: Floats
    spans: Floats
    peaks: Floats
    slack: Floats

    def cells(self, features: Floats, weights: Floats | None = None) -> Cells:
        return Cells.of((features - self.zeros) / self.spans, weights)

    def drift(self, found: Floats, masses: Floats, offset_spreads: Floats) -> Floats:
        """`(2, axes)`: the stretch about zero and the shift that bring a sample's peaks home.

        Each cloud counts about once, whatever its size, and the shift is held back: a negative
        cloud that alone moves up is more likely activated than offset.
        """
        seen = masses > 0
        precision = 1 / (self.slack[seen] ** 2 + 8 * BANDWIDTH**2 / masses[seen, None])
        drift = np.zeros((2, len(self.zeros)))
        for axis, spread in enumerate(offset_spreads):
            design = np.stack([found[seen, axis], np.ones(seen.sum())])
            prior = np.diag([_GAIN_SPREAD**-2, spread**-2.0])
            moves = self.peaks[seen, axis] - found[seen, axis]
            weighted = design * precision[:, axis]
            drift[:, axis] = np.linalg.solve(weighted @ design.T + prior, weighted @ moves)
        return np.clip(drift, -0.6, 1.5)

    def as_gains(self, drift: Floats) -> tuple[Floats, Floats]:
        """The same as a gain and an offset on the features."""
        return 1 + drift[0], drift[1] * self.spans - drift[0] * self.zeros

    def travel(self, drift: Floats) -> Floats:
        """The farthest that a drift moves any of the clouds, per axis."""
        farthest: Floats = np.abs(self.peaks * drift[0] + drift[1]).max(axis=0, initial=0)
        return farthest


@dataclass(frozen=True)
class FollowedGates(Predictor):
    """The last class is "in none of the gates".

    Per axis, `follow` is how closely the lab's gates kept to the clouds. Past `usual_travel`,
    which no training sample came near, the drift is the instrument's and is undone in full.
    `agreement` is how often the lab agreed with these gates, in each cell of a grid.
    """

    outlines: tuple[Outline, ...]
    landmarks: Landmarks
    follow: Floats
    offset_spreads: Floats
    usual_travel: Floats
    grid_low: Floats
    grid_high: Floats
    agreement: Floats
    corrections: tuple[DriftCorrection, ...] = ()

    @classmethod
    def fixed(cls, outline: Outline) -> Self:
        """One gate, which never moves."""
        zeros, ones = np.zeros(len(outline.columns)), np.ones(len(outline.columns))
        marks = Landmarks(zeros, ones, *np.empty((2, 0, len(zeros))))
        return cls(
            (outline,), marks, zeros, ones, ones, zeros, ones, np.ones(CONFIDENCE_CELLS, "f4")
        )

    def adapted(self, summary: Floats) -> FollowedGates:
        marks = self.landmarks
        if not len(summary) or not len(marks.peaks):
            return self
        drift = marks.drift(*follow_peaks(marks.peaks, marks.cells(summary)), self.offset_spreads)
        unusual = np.clip(4 * (marks.travel(drift) / self.usual_travel - 1), 0, 1)
        gains, offsets = marks.as_gains(drift * np.maximum(self.follow, unusual))
        changes = enumerate(zip(gains.tolist(), offsets.tolist(), strict=True))
        corrections = tuple(
            DriftCorrection(axis, *change) for axis, change in changes if change != (1, 0)
        )
        return replace(self, corrections=corrections)

    def probabilities(self, features: Floats) -> Floats:
        features = drift_corrected(features, self.corrections)
        labels, others = label_by(self.outlines, features), len(self.outlines)
        sure = self.agreement.take(self.cell_of(features)) if self.agreement.min() < 1 else 1
        rest = (1 - sure) / others
        chances = np.empty((others + 1, len(labels)), np.float32)
        for label, row in enumerate(chances):
            np.multiply(labels == label, sure - rest, out=row)
            row += rest
        return chances.T

    def cell_of(self, features: Floats) -> Integers:
        bins = int(CONFIDENCE_CELLS ** (1 / features.shape[1]) + 1e-6)
        cells = np.zeros(len(features), np.int32)
        for values, low, high in zip(features.T, self.grid_low, self.grid_high, strict=True):
            places = (values - np.float32(low)) * np.float32(bins / (high - low))
            cells = cells * bins + np.clip(places, 0, bins - 1).astype(np.int32)
        return cells

    def to_arrays(self) -> dict[str, Array]:
        outlines = np.frombuffer(msgspec.json.encode(self.outlines), np.uint8)
        return {
            "outlines": outlines,
            "zeros": self.landmarks.zeros,
            "spans": self.landmarks.spans,
            "peaks": self.landmarks.peaks,
            "slack": self.landmarks.slack,
            "follow": self.follow,
            "offset_spreads": self.offset_spreads,
            "usual_travel": self.usual_travel,
            "grid_low": self.grid_low,
            "grid_high": self.grid_high,
            "agreement": self.agreement,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        outlines = msgspec.json.decode(arrays["outlines"].tobytes(), type=tuple[Outline, ...])
        marks = Landmarks(*(arrays[name] for name in ("zeros", "spans", "peaks", "slack")))
        names = "follow", "offset_spreads", "usual_travel", "grid_low", "grid_high"
        per_axis, agreement = [arrays[name] for name in names], arrays["agreement"]
        follow, spreads, travel, low, high = per_axis
        if (
            {array.shape for array in (*per_axis, marks.spans)} != {marks.zeros.shape}
            or marks.peaks.shape != marks.slack.shape
            or marks.peaks.shape[1:] != marks.zeros.shape
            or agreement.shape != (CONFIDENCE_CELLS,)
        ):
            raise ValueError("the arrays of the followed gates do not fit together")
        return cls(outlines, marks, follow, spreads, travel, low, high, agreement)
