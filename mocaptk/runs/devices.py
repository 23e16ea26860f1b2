"""Checks `--device`, and puts a command's simulations and networks on it."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

from mocaptk.errors import InputError, MocaptkError, UsageError, require_extra
from mocaptk.methods import METHODS, AnyMethod
from mocaptk.runs.memory import allocating

CPU, WARP_ON_CPU = "cpu", "warp-cpu"


def on_device(device: str, name: str, method: AnyMethod) -> AbstractContextManager[object]:
    """A context in which tensors are made on the device. One that cannot be used is refused now."""
    if not (named := re.fullmatch(rf"{CPU}|{WARP_ON_CPU}|cuda(:(?P<number>\d{{1,3}}))?", device)):
        raise UsageError(f"--device must be cpu, cuda, cuda:N or warp-cpu, not {device!r}.")
    if device != CPU and not method.runs_on_warp:
        able = ", ".join(key for key, each in METHODS.items() if each.runs_on_warp)
        raise InputError(f"`{name}` runs only on the CPU. --device is for: {able}.")
    if device != CPU:
        require_extra("gpu", "mujoco-warp")
    if not device.startswith("cuda"):
        return nullcontext()
    if named["number"] and int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1:
        raise UsageError(f"The processes cannot share {device}. Give --device cuda, for one each.")
    number = int(named["number"] or os.environ.get("LOCAL_RANK", 0))
    if number >= torch.cuda.device_count():
        raise MocaptkError(
            f"Torch finds no GPU cuda:{number}. This needs an NVIDIA card and a build of torch for "
            "CUDA. Install those, or leave out --device."
        )
    return _on_gpu(number)


@contextmanager
def _on_gpu(number: int) -> Iterator[None]:
    with allocating(), torch.cuda.device(number), torch.device("cuda", number):
        yield
