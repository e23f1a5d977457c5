"""A small matrix times a block of `LANES` events, at close to the processor's peak rate.

A block holds its values feature by feature: value `f` of event `e` is at `f * LANES + e`. Unlike
BLAS, this adds in one fixed order and needs no threads of its own.
"""

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.compiled import kernel
from mudflow.numerics.simd import LANES, broadcast, load, maximum, multiply_add, splat, store

ROWS_AT_ONCE = 5  # their sums and one input fill the 16 registers of AVX2


def aligned_zeros(size: int) -> Floats:
    """A float32 buffer in which no vector straddles two cache lines."""
    padded = np.zeros(size + LANES, np.float32)
    start = -padded.ctypes.data % (4 * LANES) // 4
    return padded[start : start + size]


@kernel
def multiply_block(
    matrix: Floats,
    layout: tuple[int, int, int],
    shape: tuple[int, int],
    bias: Floats,
    bias_start: int | np.intp,
    floor: float,
    blocks: Floats,
    source: int | np.intp,
    target: int | np.intp,
) -> None:
    """Set the block at `target` to `max(matrix @ block at source + bias, floor)`.

    All arrays are flat. `layout` is the matrix's start, row step and column step.
    """
    start, row_step, column_step = layout
    rows, columns = shape
    lowest = splat(floor)
    for r0 in range(0, rows, ROWS_AT_ONCE):
        # Past the end, the last row is simply computed again.
        last = rows - 1
        r1, r2, r3, r4 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last), min(r0 + 4, last)
        s0 = broadcast(bias, bias_start + r0)
        s1 = broadcast(bias, bias_start + r1)
        s2 = broadcast(bias, bias_start + r2)
        s3 = broadcast(bias, bias_start + r3)
        s4 = broadcast(bias, bias_start + r4)
        for column in range(columns):
            values = load(blocks, source + column * LANES)
            at = start + column * column_step
            s0 = multiply_add(broadcast(matrix, at + r0 * row_step), values, s0)
            s1 = multiply_add(broadcast(matrix, at + r1 * row_step), values, s1)
            s2 = multiply_add(broadcast(matrix, at + r2 * row_step), values, s2)
            s3 = multiply_add(broadcast(matrix, at + r3 * row_step), values, s3)
            s4 = multiply_add(broadcast(matrix, at + r4 * row_step), values, s4)
        store(blocks, target + r0 * LANES, maximum(s0, lowest))
        store(blocks, target + r1 * LANES, maximum(s1, lowest))
        store(blocks, target + r2 * LANES, maximum(s2, lowest))
        store(blocks, target + r3 * LANES, maximum(s3, lowest))
        store(blocks, target + r4 * LANES, maximum(s4, lowest))
