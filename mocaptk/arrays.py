"""Array types, parts of vectors, and the one way in which hot loops are compiled."""

from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
StateDict = dict[str, Any]
"""What a checkpoint holds, as in torch: tensors and plain values, in nested dicts and lists."""

_Function = TypeVar("_Function", bound=Callable[..., Any])


def spans(sizes: Mapping[str, int]) -> dict[str, slice]:
    """Where each part lies, in a vector of parts with these sizes."""
    stops = dict(zip(sizes, accumulate(sizes.values()), strict=True))
    return {name: slice(stop - sizes[name], stop) for name, stop in stops.items()}


def compiled(function: _Function) -> _Function:
    """Compile with numba on first use, cache the result on disk, and keep the signature."""
    import numba

    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
