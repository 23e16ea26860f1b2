"""Where a command's simulations, tasks and networks live, and which engine that takes."""

import os
import re
from contextlib import AbstractContextManager, nullcontext

import torch

from mocaptk.errors import InputError, MocaptkError, UsageError, require_extra
from mocaptk.methods import METHODS

CPU, WARP_ON_CPU = "cpu", "warp-cpu"


def on_device(device: str, method: str) -> AbstractContextManager[object]:
    """A context in which tensors are made on it. What cannot be is refused at once."""
    if not (named := re.fullmatch(rf"{CPU}|{WARP_ON_CPU}|cuda(:(?P<number>\d{{1,3}}))?", device)):
        raise UsageError(f"--device must be cpu, cuda, cuda:N or warp-cpu, not {device!r}.")
    able = [name for name, each in METHODS.items() if each.runs_on_warp]
    if device != CPU and method in METHODS.keys() - able:
        raise InputError(f"`{method}` runs only on the CPU. --device is for: {', '.join(able)}.")
    if device != CPU:
        require_extra("gpu", "mujoco-warp")
    if not device.startswith("cuda"):
        return nullcontext()
    number = int(named["number"] or os.environ.get("LOCAL_RANK", 0))
    if number >= torch.cuda.device_count():
        raise MocaptkError(
            f"Torch finds no GPU cuda:{number}. It takes an NVIDIA card and a build of torch for "
            "CUDA. Install those, or leave out --device."
        )
    torch.cuda.set_device(number)
    return torch.device("cuda", number)
