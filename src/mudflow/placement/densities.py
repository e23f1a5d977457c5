"""Histograms of a plot, and the profiles of them that are matched between samples."""

from functools import cache
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Array, Floats

# About the resolution at which a plot is seen, with a tenth to spare past each end.
BINS, _FIRST_EDGE, BIN_WIDTH = 128, -0.1, 1.2 / 128
EDGES = _FIRST_EDGE + BIN_WIDTH * np.arange(BINS + 1)
CENTRES = EDGES[1:] - BIN_WIDTH / 2
# Strips across a plot, each matched on its own, so that a peak is known by both its markers.
STRIPS = 8

# In bins: about the width of a population. Heights are compared only within this distance.
_NEIGHBOURHOOD = 8.0
# A stretch with under this share of the mean density is not levelled up, being mostly noise.
_FAINT = 0.1
# Slopes locate a peak best. Heights break the tie between its two flanks.
_SLOPE_WEIGHT, _HEIGHT_WEIGHT = 5.0, 0.77


class View(NamedTuple):
    """How a density is looked at.

    Attributes
    ----------
    smoothing : in bins.
    power : that heights are raised to. Low ones bring out tails and rare cells.
    levelling : from 0, where a population counts by its size, to 1, where all count alike.
    """

    smoothing: float
    power: float
    levelling: float


# For matching populations: near a square root, which gives counts the same noise at any height.
PEAKS = View(smoothing=2.5, power=0.6, levelling=0.9)
# For noticing a gain, which shows in the width of the negative peak and the reach of the tails.
TAILS = View(smoothing=1.5, power=0.27, levelling=0.5)


def to_bins(positions: Floats) -> Array:
    """Off-scale events pile up in the end bins."""
    places = (positions - np.float32(_FIRST_EDGE)) * np.float32(1 / BIN_WIDTH)
    return np.clip(places, 0, BINS - 1).astype(np.uint8)


def marginal_counts(positions: Floats, weights: Floats | None = None) -> Floats:
    """`(axes, BINS)`, a histogram of each axis."""
    return np.array([np.bincount(row, weights, BINS) for row in to_bins(positions)], np.float32)


def read_at(curves: Floats, positions: Floats) -> Floats:
    """Each of `(..., rows, BINS)` at its own row of positions, by linear interpolation."""
    places = np.minimum(np.maximum((positions - CENTRES[0]) / BIN_WIDTH, 0), BINS - 1.001)
    rows, bins = np.arange(len(positions))[:, None], places.astype(np.intp)
    below, above = curves[..., rows, bins], curves[..., rows, bins + 1]
    return np.asarray(below + (above - below) * (places - bins))


def histogram(along: Array, across: Array, weights: Floats | None = None) -> Floats:
    """`(BINS, BINS)`. Weights reshape it, and its sum stays the number of events."""
    if weights is not None and len(weights):
        weights = weights / weights.mean()
    counts = np.bincount(along.astype(np.intp) * BINS + across, weights, BINS**2)
    return counts.reshape(BINS, BINS).astype(np.float32)


def in_strips(counts: Floats) -> Floats:
    """Histograms as `(..., STRIPS, BINS)`: a curve along the first axis for each strip."""
    strips: Floats = np.einsum("...ij,sj->...si", counts, _strip_shares())
    return strips


def blurred(curves: Floats, bins: float) -> Floats:
    """Gaussian smoothing along the last axis. Not by BLAS, whose sums depend on its threads."""
    smooth: Floats = np.einsum("...j,ij->...i", curves.astype(np.float32), _blur(bins))
    return smooth


def profiles(counts: Floats, view: View = PEAKS) -> Floats:
    """From `(..., strips, BINS)`, slopes and heights as `(..., 2 * strips, BINS)`.

    Each population is levelled to about one height, so that a change of composition leaves the
    profile as it was, and only a change of place shows.
    """
    heights = blurred(counts, view.smoothing) ** np.float32(view.power)
    energy = np.square(heights).sum(axis=-2, keepdims=True)
    total = energy.sum(axis=-1, keepdims=True) + np.float32(1e-12)
    nearby = blurred(energy / total, _NEIGHBOURHOOD) * BINS + np.float32(_FAINT)
    factor = nearby ** np.float32(-view.levelling / 2) / np.sqrt(total)
    slopes = np.zeros_like(heights)
    slopes[..., 1:-1] = (heights[..., 2:] - heights[..., :-2]) / 2
    return np.concatenate(
        [slopes * (factor * _SLOPE_WEIGHT), heights * (factor * _HEIGHT_WEIGHT)], axis=-2
    )


@cache
def _blur(bins: float) -> Floats:
    """Reflected at the ends, so that a pile there keeps its events."""
    place = np.arange(BINS)
    images = (place, -1 - place, 2 * BINS - 1 - place)
    gaps = np.array([place[:, None] - image for image in images]) / bins
    weights = np.where(np.abs(gaps) <= 4, np.exp(-0.5 * gaps**2), 0).sum(axis=0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


@cache
def _strip_shares() -> Floats:
    """Strips overlap, so that a shift across them changes their curves little."""
    middles, spacing = np.linspace(0.1, 0.9, STRIPS, retstep=True)
    shares = np.exp(-0.5 * ((CENTRES - middles[:, None]) / (0.6 * spacing)) ** 2)
    shares[shares < 1e-12] = 0
    return np.asarray(shares / shares.sum(axis=0), np.float32)
