"""The one way Numba kernels are declared."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that `map_threads` scales."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def fast_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered to vectorise. Its input must be finite."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": True}
    return cast(Function, numba.njit(**options)(function))
