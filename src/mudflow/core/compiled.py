"""The one way Numba kernels are declared."""

import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
import numpy as np

from mudflow.core.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that `map_threads` scales."""
    return _compiled(function, fastmath=False)


def fast_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered to vectorise. Its input must be finite."""
    return _compiled(function, fastmath=True)


def _compiled(function: Function, *, fastmath: bool) -> Function:
    # No kernel is passed as a value, and its wrapper for that is a tenth of the time to compile.
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(fastmath=fastmath, **options)(function)
    # Numba finds no folder in a read-only install with no writable home. Each run then compiles.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def kernel_floats(values: Floats) -> Floats:
    """Contiguous, writable float32. Numba would compile again for each other kind of array."""
    floats = np.ascontiguousarray(values, np.float32)
    return floats if floats.flags.writeable and floats.flags.aligned else floats.copy()


def start_without_blas() -> None:
    """Spare a short run SciPy's linear algebra, which Numba imports only to see that it is there.

    Numba's `np.convolve` and `np.correlate` then use plain loops. No kernel here calls them, but
    a user's might, so this is only for a process that is mudflow's own.
    """
    if (blas := "scipy.linalg.cython_blas") not in sys.modules:
        sys.modules[blas] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[blas]


def is_kept(compiled: Any) -> bool:
    """Whether later runs will find this kernel on disk."""
    return compiled.stats.cache_path is not None
