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
from mudflow.placement.densities import BIN_WIDTH, BINS, blurred

# In bins, about a fifth of the axis. A larger shift has to show as a change of instrument.
_FARTHEST = 20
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


class Warps(NamedTuple):
    """`shifts` and `variances` are `(examples, BINS)`. `misfits` is what warping left over."""

    shifts: Floats
    variances: Floats
    misfits: Floats


def warp(examples: Floats, sample: Floats, weights: Floats) -> Warps:
    """From each example's profiles, `(examples, curves, BINS)`, onto the sample's.

    `weights`, `(examples, curves)`, are from 0 to 1: how far each curve can be trusted.
    """
    padded = sample[:, np.clip(np.arange(-_FARTHEST, BINS + _FARTHEST), 0, BINS - 1)]
    moments = np.empty((3, len(examples), BINS))
    lattice = np.empty((3, BINS, 2 * _FARTHEST + 3))
    examples, padded, weights = (
        np.require(each, np.float32, ["C", "W"]) for each in (examples, padded, weights)
    )
    gaps = np.empty(2 * _FARTHEST + 1, np.float32)
    _forward_backward(examples, padded, weights, gaps, lattice, moments)
    shifts, squares, costs = moments
    misfits = costs.sum(axis=1) / (2 * weights.mean(axis=1) + 1e-12)
    return Warps(
        blurred(shifts, _SHIFT_SMOOTHING) * BIN_WIDTH,
        np.maximum(squares - shifts**2, 0) * BIN_WIDTH**2,
        misfits + _MISFIT_PER_SHIFT * np.square(shifts).mean(axis=1),
    )


@fast_kernel
def _forward_backward(
    examples: Floats, sample: Floats, weights: Floats, gaps: Floats, lattice: Floats, out: Floats
) -> None:
    """The posterior means of the shift, of its square and of the cost, at each bin.

    The lattice's first and last states stay empty, so that every state has two neighbours.
    """
    states = len(gaps)
    costs, likelihoods, forward = lattice[0], lattice[1], lattice[2]
    backward, onward = np.zeros(states + 2), np.zeros(states + 2)
    for example in range(len(examples)):
        for at in range(BINS):
            for state in range(states):
                gaps[state] = 0
            for curve in range(len(sample)):
                own, weight = examples[example, curve, at], weights[example, curve]
                window = sample[curve, at : at + states]
                for state in range(states):
                    gaps[state] += weight * (own - window[state]) * (own - window[state])
            cost, likelihood, now, before = costs[at], likelihoods[at], forward[at], forward[at - 1]
            for state in range(states):
                cost[state + 1] = gaps[state]
                loss = _PRECISION * gaps[state] + _STIFFNESS * (state - _FARTHEST) ** 2
                # Student's t in place of exp(-loss): it vectorises, and forgives a lone peak.
                likelihood[state + 1] = 1 / (1 + loss / 16) ** 16
            total = now[0] = now[states + 1] = 0.0
            for state in range(1, states + 1):
                reach = before[state] + _STRETCH_ODDS * (before[state - 1] + before[state + 1])
                now[state] = likelihood[state] * (reach if at else 1.0) + 1e-150
                total += now[state]
            for state in range(1, states + 1):
                now[state] /= total
        for state in range(1, states + 1):
            backward[state] = 1.0
        for at in range(BINS - 1, -1, -1):
            total = mean = square = misfit = scale = 0.0
            cost, likelihood, now = costs[at], likelihoods[at], forward[at]
            for state in range(1, states + 1):
                chance, shift = now[state] * backward[state], state - 1.0 - _FARTHEST
                total += chance
                mean += chance * shift
                square += chance * shift * shift
                misfit += chance * cost[state]
                onward[state] = backward[state] * likelihood[state] + 1e-150
                scale += onward[state]
            out[0, example, at], out[1, example, at] = mean / total, square / total
            out[2, example, at] = misfit / total
            for state in range(1, states + 1):
                reach = onward[state] + _STRETCH_ODDS * (onward[state - 1] + onward[state + 1])
                backward[state] = reach / scale
