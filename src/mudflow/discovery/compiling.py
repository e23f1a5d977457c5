"""Compiling a discovery's kernels on a spare core, before they are needed.

Numba compiles one kernel at a time in a process, so this takes another, which leaves them on disk.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from mudflow.classify.contract import TrainingSet
from mudflow.core.compiled import is_kept
from mudflow.core.parallel import thread_count


@contextmanager
def compiling_meanwhile() -> Iterator[None]:
    """If the other process fails or is late, what it has not done is compiled when it is used."""
    from mudflow.numerics.matmul import multiply_block

    if thread_count() == 1 or not is_kept(multiply_block):
        yield
        return
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.kill()


def compile_kernels() -> None:
    """In the order in which a discovery uses them."""
    from mudflow.classify.network_training import Recipe, train_network
    from mudflow.numerics.merging import split
    from mudflow.numerics.neighbours import EXACT_EVENTS
    from mudflow.numerics.umap import embed

    points = np.random.default_rng(0).random((EXACT_EVENTS + 1, 3), np.float32)
    sides = (points[:, 0] > 0.5).astype(np.int32)
    both = TrainingSet(points, sides, sides, np.ones(len(points), np.float32), 2)
    train_network(both, Recipe(steps=1), 0).probabilities(points)
    split(points, 1.0, 0)
    embed(points, sides, epochs=1)


if __name__ == "__main__":
    compile_kernels()
