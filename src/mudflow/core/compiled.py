"""The one way Numba kernels are declared."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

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


def is_kept(compiled: Any) -> bool:
    """Whether later runs will find this kernel on disk."""
    return compiled.stats.cache_path is not None
