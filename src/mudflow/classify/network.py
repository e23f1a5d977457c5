"""A ReLU network with standardised inputs and a softmax output: its layout and its forward pass.

Parameters lie in one flat array: for each layer its weights, a row per unit, then its biases.
Activations lie in blocks of `LANES` events, every layer of a block side by side, inputs first.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.core.arrays import Array, Floats, Integers
from mudflow.core.compiled import kernel
from mudflow.numerics import simd
from mudflow.numerics.matmul import aligned_zeros, multiply_block
from mudflow.numerics.simd import LANES

_FARTHEST_INPUT = 1e4  # standard deviations; keeps every sum finite
_LOWEST_LOGIT = -30.0  # below the best one; keeps gradients clear of slow denormal numbers


@dataclass(frozen=True)
class Network:
    """`sizes` counts inputs, hidden units and classes. An input is `(value - centre) * gain`."""

    sizes: Integers
    parameters: Floats
    centre: Floats
    gain: Floats

    def layers(self) -> list[tuple[Floats, Floats]]:
        """Views of each layer's weights, `(units, inputs)`, and biases."""
        views, start = [], 0
        for inputs, units in zip(self.sizes[:-1], self.sizes[1:], strict=True):
            end = start + units * inputs
            weights = self.parameters[start:end].reshape(units, inputs)
            views.append((weights, self.parameters[end : end + units]))
            start = end + units
        return views

    def probabilities(self, features: Floats) -> Floats:
        """`(events, classes)`, column-major."""
        count, width = features.shape
        if width != self.sizes[0]:
            raise ValueError(f"the network takes {self.sizes[0]} features, not {width}")
        by_column = features.strides[0] < features.strides[1]
        flat = np.require(features.T if by_column else features, np.float32, ["C", "W"]).reshape(-1)
        steps = (1, count) if by_column else (width, 1)
        padded = np.empty((self.sizes[-1], -(-count // LANES) * LANES), np.float32)
        block = aligned_zeros(int(self.sizes.sum()) * LANES)
        network = self.sizes, self.parameters, self.centre, self.gain
        _predict(*network, flat, steps, count, block, padded.reshape(-1))
        return padded[:, :count].T

    def to_arrays(self) -> dict[str, Array]:
        return {
            "sizes": self.sizes,
            "parameters": self.parameters,
            "centre": self.centre,
            "gain": self.gain,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        sizes = np.array(arrays["sizes"], np.int64)
        parameters, centre, gain = (
            np.array(arrays[name], np.float32) for name in ("parameters", "centre", "gain")
        )
        if not (
            sizes.ndim == 1
            and len(sizes) >= 2
            and 1 <= sizes.min() <= sizes.max() <= len(parameters)
            and parameters.shape == (parameter_count(sizes),)
            and centre.shape == gain.shape == (sizes[0],)
            and all(np.isfinite(values).all() for values in (parameters, centre, gain))
        ):
            raise ValueError("the network's arrays do not fit together")
        return cls(sizes, parameters, centre, gain)


def parameter_count(sizes: Integers) -> int:
    return int(((sizes[:-1] + 1) * sizes[1:]).sum())


@kernel
def standardised(value: np.float32, centre: np.float32, gain: np.float32) -> np.float32:
    limit = np.float32(_FARTHEST_INPUT)
    return min(max((value - centre) * gain, -limit), limit)


@kernel
def forward_layers(
    sizes: Integers,
    parameters: Floats,
    blocks: Floats,
    block: int | np.intp,
    layers: tuple[int, int],
) -> None:
    """Run a range of layers on the block that starts at `block`."""
    start, source = 0, block
    for layer in range(layers[1]):
        inputs, units = sizes[layer], sizes[layer + 1]
        target = source + inputs * LANES
        if layer >= layers[0]:
            floor = 0.0 if layer < len(sizes) - 2 else -np.inf
            layout, biases = (start, inputs, 1), start + units * inputs
            multiply_block(
                parameters,
                layout,
                (units, inputs),
                parameters,
                biases,
                floor,
                blocks,
                source,
                target,
            )
        start, source = start + units * (inputs + 1), target


@kernel
def softmax(blocks: Floats, start: int, classes: int) -> None:
    end = start + classes * LANES
    best = simd.load(blocks, start)
    for at in range(start, end, LANES):
        best = simd.maximum(best, simd.load(blocks, at))
    total = simd.splat(0.0)
    for at in range(start, end, LANES):
        logit = simd.subtract(simd.load(blocks, at), best)
        odds = simd.exp(simd.maximum(logit, simd.splat(_LOWEST_LOGIT)))
        simd.store(blocks, at, odds)
        total = simd.add(total, odds)
    share = simd.divide(simd.splat(1.0), total)
    for at in range(start, end, LANES):
        simd.store(blocks, at, simd.multiply(simd.load(blocks, at), share))


@kernel
def _predict(
    sizes: Integers,
    parameters: Floats,
    centre: Floats,
    gain: Floats,
    features: Floats,
    steps: tuple[int, int],
    count: int,
    block: Floats,
    probabilities: Floats,
) -> None:
    classes = sizes[-1]
    output, row_length = len(block) - classes * LANES, len(probabilities) // classes
    for first in range(0, count, LANES):
        for feature in range(sizes[0]):
            for lane in range(min(LANES, count - first)):
                value = features[np.uintp((first + lane) * steps[0] + feature * steps[1])]
                at = np.uintp(feature * LANES + lane)
                block[at] = standardised(value, centre[feature], gain[feature])
        forward_layers(sizes, parameters, block, np.intp(0), (0, len(sizes) - 1))
        softmax(block, output, classes)
        for label in range(classes):
            values = simd.load(block, output + label * LANES)
            simd.store(probabilities, label * row_length + first, values)
