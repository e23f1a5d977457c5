"""Probabilistic dynamic time warping: how far each place on an axis has moved between samples.

flowLearn (Lux et al. 2018) carries a threshold along the best warp of one density's derivative
onto another's. Here the shift is the state of a hidden Markov model, and the forward-backward
algorithm averages over all warps. Where the densities say little the shift therefore stays near
zero, and its variance says so.
"""

from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.compiled import fast_kernel
from mudflow.numerics.simd import (
    LANES,
    broadcast,
    load,
    multiply,
    multiply_add,
    splat,
    store,
    subtract,
)
from mudflow.placement.densities import BIN_WIDTH, BINS, blurred

# In bins, about a fifth of the axis. A larger shift has to show as a change of instrument.
_FARTHEST = 20
# Its 41 shifts, and enough impossible ones to fill three vectors.
_STATES = 3 * LANES
_SHIFTS, _PADDED_BINS = np.arange(_STATES, dtype=float) - _FARTHEST, BINS + _STATES
# The log-likelihood lost per unit of squared difference between profiles.
_PRECISION = 1200.0
# The log-prior lost per bin of axis and squared bin of shift.
_STIFFNESS = 0.0004
# The odds that the shift changes by one bin from one bin to the next.
_STRETCH_ODDS = 0.3
# In bins. It evens out the steps of a warp that moves a bin at a time.
_SHIFT_SMOOTHING = 2.0
# What a squared bin of shift adds to the misfit: a sample that lay elsewhere is less alike.
_MISFIT_PER_SHIFT = 0.001
# It keeps a product of two chances from underflowing.
_LEAST_CHANCE = 1e-150


class Warps(NamedTuple):
    """`shifts` and `variances` are `(examples, axes, BINS)`. `misfits` is what warping left."""

    shifts: Floats
    variances: Floats
    misfits: Floats


def warp(examples: Floats, sample: Floats, weights: Floats) -> Warps:
    """From each example's profiles, `(examples, axes, curves, BINS)`, onto the sample's.

    `weights`, `(examples, axes, curves)`, are from 0 to 1: how far each curve can be trusted.
    """
    padded = sample.take(np.arange(_PADDED_BINS) - _FARTHEST, axis=-1, mode="clip")
    curves, moments = weights.shape[-1], np.empty((3, *weights.shape[:2], BINS))
    costs = np.empty((moments[0].size // BINS, BINS, _STATES), np.float32)
    trust = weights.astype(np.float32).ravel()
    _compare(examples.ravel(), padded.ravel(), trust, curves, costs.ravel())
    lattice = np.zeros((2, BINS + 1, _STATES + 2))
    _forward_backward(costs, _SHIFTS, lattice, moments.reshape(3, -1, BINS))
    shifts, squares, left = moments
    misfits = left.sum(axis=2) / (2 / curves * weights.sum(axis=2) + 1e-12)
    squared = np.square(shifts)
    return Warps(
        blurred(shifts, _SHIFT_SMOOTHING) * BIN_WIDTH,
        np.maximum(squares - squared, 0) * BIN_WIDTH**2,
        misfits + _MISFIT_PER_SHIFT / BINS * squared.sum(axis=2),
    )


@fast_kernel
def _compare(examples: Floats, sample: Floats, weights: Floats, curves: int, costs: Floats) -> None:
    """The weighted squared differences at each bin and shift. All arrays are flat."""
    for pair in range(len(weights) // curves):
        seen = pair * curves * _PADDED_BINS % len(sample)
        for at in range(BINS):
            first = second = third = splat(0.0)
            for curve in range(curves):
                own = broadcast(examples, (pair * curves + curve) * BINS + at)
                weight = broadcast(weights, pair * curves + curve)
                start = seen + curve * _PADDED_BINS + at
                gap = subtract(load(sample, start), own)
                first = multiply_add(multiply(weight, gap), gap, first)
                gap = subtract(load(sample, start + LANES), own)
                second = multiply_add(multiply(weight, gap), gap, second)
                gap = subtract(load(sample, start + 2 * LANES), own)
                third = multiply_add(multiply(weight, gap), gap, third)
            start = (pair * BINS + at) * _STATES
            store(costs, start, first)
            store(costs, start + LANES, second)
            store(costs, start + 2 * LANES, third)


@fast_kernel
def _forward_backward(costs: Floats, shifts: Floats, lattice: Floats, out: Floats) -> None:
    """The posterior means of the shift, of its square and of the cost, at each bin.

    The lattice's first and last states stay empty, so that every state has two neighbours.
    Its spare row is scratch.
    """
    likelihoods, forward = lattice[0], lattice[1]
    backward, onward = likelihoods[BINS], forward[BINS]
    bins, states = costs.shape[1:]
    for example in range(len(costs)):
        total = 1.0
        for at in range(bins):
            scale, start, total = (at > 0) / total, np.float64(at == 0), 0.0
            for s in range(states):
                sides = forward[at - 1, s] + forward[at - 1, s + 2]
                reach = (forward[at - 1, s + 1] + _STRETCH_ODDS * sides) * scale + start
                loss = _PRECISION * costs[example, at, s] + _STIFFNESS * shifts[s] * shifts[s]
                # Student's t in place of exp(-loss): it vectorises, and forgives a lone peak.
                likelihood = (shifts[s] <= _FARTHEST) / (1 + loss / 16) ** 16
                likelihoods[at, s + 1] = likelihood
                forward[at, s + 1] = now = likelihood * reach + _LEAST_CHANCE
                total += now
        for s in range(states):
            backward[s + 1] = 1.0
        for at in range(bins - 1, -1, -1):
            total = mean = square = misfit = scale = 0.0
            for s in range(states):
                chance, shift = forward[at, s + 1] * backward[s + 1], shifts[s]
                total += chance
                mean += chance * shift
                square += chance * shift * shift
                misfit += chance * costs[example, at, s]
                onward[s + 1] = backward[s + 1] * likelihoods[at, s + 1] + _LEAST_CHANCE
                scale += onward[s + 1]
            out[0, example, at], out[1, example, at] = mean / total, square / total
            out[2, example, at] = misfit / total
            for s in range(states):
                sides = onward[s] + onward[s + 2]
                backward[s + 1] = (onward[s + 1] + _STRETCH_ODDS * sides) / scale
