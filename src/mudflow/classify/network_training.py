"""Fitting a `Network`: cross-entropy and Adam, for a fixed number of steps at any data size."""

from dataclasses import dataclass

import numpy as np

from mudflow.classify.contract import TrainingSet
from mudflow.classify.network import (
    Network,
    forward_layers,
    parameter_count,
    softmax,
    standardised,
)
from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import kernel
from mudflow.numerics import simd
from mudflow.numerics.matmul import ROWS_AT_ONCE, aligned_zeros, multiply_block
from mudflow.numerics.simd import LANES

BATCH = 256
_WARM_UP = 0.05
_MOMENTUM, _VARIANCE_MOMENTUM = 0.9, 0.99
_DROPOUT_PATTERNS = 1 << 16


@dataclass(frozen=True)
class Recipe:
    """Classes are drawn by their size to the power `balance`, so that rare ones are seen often.

    `prior` is how much of that bias is then taken back out of the logits: 1 restores the true
    frequencies. `dropout` follows the first hidden layer.
    """

    hidden: tuple[int, ...] = (100, 50, 25)
    steps: int = 6000
    rate: float = 0.01
    weight_decay: float = 0.01
    dropout: float = 0.0
    balance: float = 0.5
    prior: float = 0.75


def train_network(
    training: TrainingSet, recipe: Recipe, seed: int, attention: Floats | None = None
) -> Network:
    """Events are drawn more often by their `attention`. If it depends on their place alone, the
    odds between the classes at each place stay true."""
    random = np.random.default_rng(seed)
    features = np.require(training.features, np.float32, ["C", "W"])
    class_sizes = np.bincount(training.labels, training.weights, training.class_count)
    boost = np.maximum(class_sizes, 1e-9) ** (recipe.balance - 1)
    odds = training.weights * boost[training.labels]
    draws = _draw(odds if attention is None else odds * attention, recipe.steps * BATCH, random)
    network = _initial(
        features.take(draws[:50_000], axis=0), (*recipe.hidden, training.class_count), random
    )

    progress = (np.arange(recipe.steps) + 0.5) / recipe.steps
    rates = recipe.rate * np.minimum(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
    # Windows at random places in one long pattern are as good as fresh masks, and far cheaper.
    patterns = _DROPOUT_PATTERNS if recipe.dropout else 0
    kept = random.random(patterns + BATCH * int(network.sizes[1])) >= recipe.dropout
    masks = (kept / (1 - recipe.dropout)).astype(np.float32)
    mask_starts = random.integers(patterns + 1, size=recipe.steps)

    activations, errors = (aligned_zeros(int(network.sizes.sum()) * BATCH) for _ in range(2))
    gradient, mean, variance = np.zeros((3, len(network.parameters)), np.float32)
    labels, zeros = np.require(training.labels, np.int32, ["C", "W"]), np.zeros_like(gradient)
    sizes, parameters = network.sizes, network.parameters
    for step, events in enumerate(draws.reshape(-1, BATCH)):
        mask = masks[mask_starts[step] :] if recipe.dropout else masks[:0]
        _load_batch(features, events, network.centre, network.gain, activations)
        _backpropagate(sizes, parameters, labels, events, mask, zeros, activations, errors)
        _weight_gradients(sizes, activations, errors, gradient)
        _adam(parameters, gradient, mean, variance, step + 1, rates[step], recipe.weight_decay)

    network.layers()[-1][1][:] -= recipe.prior * np.log(boost / boost.max())
    return network


def _draw(weights: Floats, count: int, random: np.random.Generator) -> Integers:
    """Shuffled events, each as often as its weight says, to within one."""
    ends = np.cumsum(weights, dtype=np.float64)
    ends = np.minimum(ends * (count / ends[-1]) + random.random(), count).astype(np.int64)
    ends[-1] = count
    draws = np.repeat(np.arange(len(weights), dtype=np.int32), np.diff(ends, prepend=0))
    random.shuffle(draws)
    return draws


def _initial(features: Floats, units: tuple[int, ...], random: np.random.Generator) -> Network:
    sizes = np.array([features.shape[1], *units], np.int64)
    columns = np.array(features.T, np.float64, order="C")
    spread = columns.std(axis=1)
    gain = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-30)
    centre = columns.mean(axis=1)
    parameters = np.zeros(parameter_count(sizes), np.float32)
    network = Network(sizes, parameters, centre.astype(np.float32), gain.astype(np.float32))
    for weights, biases in network.layers():
        bound = weights.shape[1] ** -0.5
        weights[:] = random.uniform(-bound, bound, weights.shape)
        biases[:] = random.uniform(-bound, bound, biases.shape)
    return network


@kernel
def _load_batch(
    features: Floats, events: Integers, centre: Floats, gain: Floats, activations: Floats
) -> None:
    block_size = len(activations) // (BATCH // LANES)
    for feature in range(features.shape[1]):
        for place in range(BATCH):
            at = place // LANES * block_size + feature * LANES + place % LANES
            value = features[events[place], feature]
            activations[at] = standardised(value, centre[feature], gain[feature])


@kernel
def _backpropagate(
    sizes: Integers,
    parameters: Floats,
    labels: Integers,
    events: Integers,
    mask: Floats,
    zeros: Floats,
    activations: Floats,
    errors: Floats,
) -> None:
    """Fill `errors` with the loss's derivative at every unit, for each event of the batch."""
    block_size, layers = len(activations) // (BATCH // LANES), len(sizes) - 1
    for index in range(BATCH // LANES):
        block = index * block_size
        hidden, hidden_length = block + sizes[0] * LANES, sizes[1] * LANES
        masked_length = hidden_length if len(mask) else 0
        forward_layers(sizes, parameters, activations, block, (0, 1))
        _scale(activations, hidden, mask, index * hidden_length, masked_length)
        forward_layers(sizes, parameters, activations, block, (1, layers))

        source = block + block_size - sizes[-1] * LANES
        softmax(activations, source, sizes[-1])
        for at in range(source, block + block_size, LANES):
            simd.store(errors, at, simd.load(activations, at))
        for lane in range(LANES):
            errors[source + labels[events[index * LANES + lane]] * LANES + lane] -= np.float32(1)

        start = len(parameters)
        for layer in range(layers - 1, 0, -1):
            inputs, units = sizes[layer], sizes[layer + 1]
            start, target = start - units * (inputs + 1), source - inputs * LANES
            transposed, shape = (start, 1, inputs), (inputs, units)
            multiply_block(
                parameters, transposed, shape, zeros, np.intp(0), -np.inf, errors, source, target
            )
            for at in range(target, source, LANES):
                active = simd.where_positive(simd.load(activations, at), simd.load(errors, at))
                simd.store(errors, at, active)
            source = target
        _scale(errors, hidden, mask, index * hidden_length, masked_length)


@kernel
def _scale(values: Floats, start: int, factors: Floats, factor_start: int, length: int) -> None:
    for offset in range(0, length, LANES):
        factor = simd.load(factors, factor_start + offset)
        simd.store(values, start + offset, simd.multiply(simd.load(values, start + offset), factor))


@kernel
def _weight_gradients(
    sizes: Integers, activations: Floats, errors: Floats, gradient: Floats
) -> None:
    block_size = len(activations) // (BATCH // LANES)
    start, source = 0, 0
    for layer in range(len(sizes) - 1):
        inputs, units = sizes[layer], sizes[layer + 1]
        target, last = source + inputs * LANES, units - 1
        for r0 in range(0, units, ROWS_AT_ONCE):
            r1, r2 = min(r0 + 1, last), min(r0 + 2, last)
            r3, r4 = min(r0 + 3, last), min(r0 + 4, last)
            for column in range(inputs):
                s0 = s1 = s2 = s3 = s4 = simd.splat(0.0)
                for index in range(BATCH // LANES):
                    values = simd.load(activations, index * block_size + source + column * LANES)
                    at = index * block_size + target
                    s0 = simd.multiply_add(simd.load(errors, at + r0 * LANES), values, s0)
                    s1 = simd.multiply_add(simd.load(errors, at + r1 * LANES), values, s1)
                    s2 = simd.multiply_add(simd.load(errors, at + r2 * LANES), values, s2)
                    s3 = simd.multiply_add(simd.load(errors, at + r3 * LANES), values, s3)
                    s4 = simd.multiply_add(simd.load(errors, at + r4 * LANES), values, s4)
                gradient[np.uintp(start + r0 * inputs + column)] = simd.total(s0)
                gradient[np.uintp(start + r1 * inputs + column)] = simd.total(s1)
                gradient[np.uintp(start + r2 * inputs + column)] = simd.total(s2)
                gradient[np.uintp(start + r3 * inputs + column)] = simd.total(s3)
                gradient[np.uintp(start + r4 * inputs + column)] = simd.total(s4)
        for unit in range(units):
            s0 = simd.splat(0.0)
            for index in range(BATCH // LANES):
                s0 = simd.add(s0, simd.load(errors, index * block_size + target + unit * LANES))
            gradient[start + units * inputs + unit] = simd.total(s0)
        start, source = start + units * (inputs + 1), target


@kernel
def _adam(
    parameters: Floats,
    gradient: Floats,
    mean: Floats,
    variance: Floats,
    step: int,
    rate: float,
    weight_decay: float,
) -> None:
    single = np.float32
    stride = single(rate * np.sqrt(1 - _VARIANCE_MOMENTUM**step) / (1 - _MOMENTUM**step))
    shrink = single(1 - rate * weight_decay)
    for at in range(len(parameters)):
        # The tiny term stops an idle unit's moments from decaying into denormal numbers.
        slope = gradient[at] * single(1 / BATCH) + single(1e-15)
        mean[at] += single(1 - _MOMENTUM) * (slope - mean[at])
        variance[at] += single(1 - _VARIANCE_MOMENTUM) * (slope * slope - variance[at])
        change = stride * mean[at] / (np.sqrt(variance[at]) + single(1e-8))
        parameters[at] = parameters[at] * shrink - change
