"""The processes of a data-parallel run. For one that is alone, nothing here does anything.

All of them must make the same calls in the same order, whatever their own data.
"""

from torch import Tensor, distributed


def count() -> int:
    return distributed.get_world_size() if _is_joined() else 1


def rank() -> int:
    return distributed.get_rank() if _is_joined() else 0


def total(tensor: Tensor) -> Tensor:
    """The sum of every process's, the same in each to the last bit."""
    if _is_joined():
        tensor = tensor.clone()
        distributed.all_reduce(tensor)
    return tensor


def _is_joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()
