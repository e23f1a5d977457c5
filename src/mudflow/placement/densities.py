"""Histograms of a plot, and the profiles of them that are matched between samples."""

from functools import cache
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Array, Floats, Mask
from mudflow.core.compiled import fast_kernel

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
    return np.asarray(places.clip(np.float32(0), np.float32(BINS - 1), places).astype(np.uint8))


def marginal_counts(bins: Array, weights: Floats | None = None) -> Floats:
    """`(axes, BINS)`, a histogram of each axis."""
    return np.array([np.bincount(row, weights, BINS) for row in bins], np.float32)


def read_at(curves: Floats, positions: Floats) -> Floats:
    """Each of `(kinds, ..., BINS)` at its own row of positions, by linear interpolation."""
    places = np.minimum(np.maximum((positions - CENTRES[0]) / BIN_WIDTH, 0), BINS - 1.001)
    bins, rows = places.astype(np.intp), curves.reshape(len(curves), -1)
    cells = bins + np.arange(0, rows.shape[1], BINS).reshape(*bins.shape[:-1], 1)
    below = rows.take(cells, axis=1)
    return np.asarray(below + (rows.take(cells + 1, axis=1) - below) * (places - bins))


def histograms_of(bins: Array, parent: Mask, weights: Floats | None = None) -> Floats:
    """`(axes, 2, BINS, BINS)`, of the parent and of the whole tube: a curve along each axis for
    each bin of the next. Weights reshape a histogram, and its sum stays the number of events."""
    counts = np.empty((len(bins), 2, BINS, BINS), np.float32)
    for axis, own in enumerate(counts):
        if axis and len(bins) == 2:
            own[:] = counts[0].transpose(0, 2, 1)
            continue
        across = bins[(axis + 1) % len(bins)] if len(bins) > 1 else BINS // 2
        cells = (parent * np.uint16(BINS) + across) * np.uint16(BINS) + bins[axis]
        own[::-1] = np.bincount(cells, weights, own.size).reshape(own.shape)
        own[1] += own[0]
        if weights is not None:
            sizes = np.array([np.count_nonzero(parent), len(parent)])
            own *= (sizes / np.maximum(own.sum(axis=(1, 2)), 1e-30))[:, None, None]
    return counts


def in_strips(counts: Floats) -> Floats:
    """Histograms as `(..., STRIPS, BINS)`."""
    strips = np.zeros((*counts.shape[:-2], STRIPS, BINS), np.float32)
    for each, out in zip(
        counts.reshape(-1, BINS, BINS), strips.reshape(-1, STRIPS, BINS), strict=True
    ):
        add_product(_strip_shares(), each, out)
    return strips


def blurred(curves: Floats, bins: float) -> Floats:
    """Gaussian smoothing along the last axis."""
    rows = np.array(curves, np.float32, order="C").reshape(-1, BINS)
    smooth = np.zeros(rows.shape, np.float32)
    add_product(rows, blur_matrix(bins), smooth)
    return smooth.reshape(curves.shape)


@fast_kernel
def add_product(left: Floats, right: Floats, out: Floats) -> None:
    """Of two matrices. Not by BLAS, whose sums depend on its threads."""
    for row in range(len(left)):
        for inner in range(len(right)):
            factor = left[row, inner]
            if factor != 0:
                for column in range(out.shape[1]):
                    out[row, column] += factor * right[inner, column]


def profiles(counts: Floats, view: View = PEAKS) -> Floats:
    """From `(..., strips, BINS)`, slopes and heights as `(..., 2 * strips, BINS)`.

    Each population is levelled to about one height, so that a change of composition leaves the
    profile as it was, and only a change of place shows.
    """
    # Through the logarithm, which NumPy vectorises on more processors than it does a power.
    with np.errstate(divide="ignore"):
        heights = np.exp(np.log(blurred(counts, view.smoothing)) * np.float32(view.power))
    energy = np.square(heights).sum(axis=-2, keepdims=True)
    total = energy.sum(axis=-1, keepdims=True) + np.float32(1e-12)
    nearby = blurred(energy / total, _NEIGHBOURHOOD) * BINS + np.float32(_FAINT)
    factor = nearby ** np.float32(-view.levelling / 2) / np.sqrt(total)
    slopes = np.zeros(heights.shape, np.float32)
    slopes[..., 1:-1] = heights[..., 2:] - heights[..., :-2]
    return np.concatenate(
        [slopes * (factor * (_SLOPE_WEIGHT / 2)), heights * (factor * _HEIGHT_WEIGHT)], axis=-2
    )


@cache
def blur_matrix(bins: float) -> Floats:
    """Reflected at the ends, so that a pile there keeps its events. It is symmetric."""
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
