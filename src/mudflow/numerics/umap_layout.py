"""UMAP's layout by stochastic gradient descent with negative sampling (McInnes et al. 2018).

It is arranged so that it vectorises and gives one result on any thread count.
In each epoch every event moves against the positions of the epoch before. The neighbours that
pull on it come from a table drawn once by edge weight, and the events that push it away are
consecutive entries of a random pool.
"""

from functools import partial

import numpy as np
from scipy import sparse

from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import fast_kernel, kernel
from mudflow.core.parallel import map_threads, tiles

# The curve 1 / (1 + A * distance ** (2 * B)), for a minimum distance of 0.3 and a spread of 1.
A, B = np.float32(0.99217), np.float32(1.11226)
LONGEST_STEP = np.float32(4.0)
START_RADIUS = 10.0

BLOCK = 256
DRAWS = 48  # per event, in its table
PULLS = 6  # per epoch
PUSHES = 3  # per pull: UMAP draws 5 for each edge, and an edge pulls both of its ends
POOL = 4_096
_TILE_BLOCKS = 64
_ONE_BITS = np.float32((1 - (B - 1)) * (127 - 0.045) * 2**23)


def lay_out(graph: sparse.csr_array, start: Floats, epochs: int, seed: int) -> Floats:
    """`(events, 2)` positions, centred, from a `start` of the same shape."""
    random = np.random.default_rng(seed)
    count = len(start)
    blocks = -(-count // BLOCK)
    table = np.zeros((DRAWS, blocks, BLOCK), np.uint32)
    offsets = random.random(count)
    pieces = tiles(blocks, _TILE_BLOCKS)
    edges = graph.indptr, graph.indices, graph.data
    map_threads(lambda piece: _draw(*edges, offsets, piece.start, piece.stop, table), pieces)
    before, after = np.zeros((2, blocks * BLOCK, 2), np.float32)
    before[:count] = start * (START_RADIUS / max(np.abs(start).max(), 1e-30))
    before[:count] += random.normal(0, 1e-2, start.shape)
    for epoch in range(epochs):
        pool = before[random.integers(count, size=POOL + BLOCK)].T.copy()
        draws = random.permutation(DRAWS)[:PULLS]
        windows = random.integers(POOL, size=(blocks, PULLS, PUSHES))
        # Drawn neighbours are noisier than UMAP's fixed schedule, so the rate falls sooner.
        rate = np.float32((1 - epoch / epochs) ** 2)
        move = partial(_descend, before, after, table, draws, pool, windows, rate)
        map_threads(move, [(piece.start, piece.stop) for piece in pieces])
        before, after = after, before
    return np.asarray(before[:count] - before[:count].mean(axis=0, dtype=float), np.float32)


@kernel
def _draw(
    starts: Integers,
    others: Integers,
    weights: Floats,
    offsets: Floats,
    first: int,
    last: int,
    table: Integers,
) -> None:
    """Systematic sampling: each neighbour fills its share of the event's draws, to within one."""
    for event in range(first * BLOCK, min(last * BLOCK, len(offsets))):
        mass = 0.0
        for edge in range(starts[event], starts[event + 1]):
            mass += weights[edge]
        edge, last_edge = starts[event], starts[event + 1] - 1
        reached = np.float64(weights[edge])
        shift = int(offsets[event] * 1e6)  # so that two ends of an edge do not act in step
        for draw in range(DRAWS):
            while reached < (draw + offsets[event]) * mass / DRAWS and edge < last_edge:
                edge += 1
                reached += weights[edge]
            table[(draw + shift) % DRAWS, event // BLOCK, event % BLOCK] = others[edge]


@fast_kernel
def _slight_power(square: np.float32) -> np.float32:
    """`square ** (B - 1)` to within 4%: a float's bits are nearly its logarithm."""
    bits = np.float32(np.float32(square).view(np.int32))
    return np.int32(bits * (B - np.float32(1)) + _ONE_BITS).view(np.float32)


@fast_kernel
def _clipped(step: np.float32) -> np.float32:
    return min(max(step, -LONGEST_STEP), LONGEST_STEP)


@fast_kernel
def _descend(
    before: Floats,
    after: Floats,
    table: Integers,
    draws: Integers,
    pool: Floats,
    windows: Integers,
    rate: np.float32,
    blocks: tuple[int, int],
) -> None:
    pairs = before.reshape(-1).view(np.uint64)  # x and y in one load
    x, y = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    fetched = np.empty(BLOCK, np.uint64)
    others = fetched.view(np.float32)
    one, two = np.float32(1), np.float32(2)
    for block in range(blocks[0], blocks[1]):
        for i in range(BLOCK):
            x[i], y[i] = before[block * BLOCK + i, 0], before[block * BLOCK + i, 1]
        for pull in range(len(draws)):
            drawn = table[draws[pull], block]
            for i in range(BLOCK):
                fetched[i] = pairs[drawn[i]]
            for i in range(BLOCK):
                dx, dy = others[2 * i] - x[i], others[2 * i + 1] - y[i]
                square = dx * dx + dy * dy
                slope = A * _slight_power(square)
                force = rate * two * B * slope / (one + slope * square)
                x[i] += force * dx  # this step is never long enough to need clipping
                y[i] += force * dy
            for push in range(windows.shape[2]):
                first = windows[block, pull, push]
                pool_x, pool_y = pool[0, first:], pool[1, first:]
                for i in range(BLOCK):
                    dx, dy = x[i] - pool_x[i], y[i] - pool_y[i]
                    square = dx * dx + dy * dy
                    curve = one + A * _slight_power(square) * square
                    force = two * B / ((np.float32(0.001) + square) * curve)
                    x[i] += rate * _clipped(force * dx)
                    y[i] += rate * _clipped(force * dy)
        for i in range(BLOCK):
            after[block * BLOCK + i, 0], after[block * BLOCK + i, 1] = x[i], y[i]
