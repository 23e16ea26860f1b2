"""Refuses settings whose buffers cannot fit in memory. It is quick, and does not import torch.

The estimate is on the low side, so that nothing which would have fitted is refused.
"""

import os
import resource
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

from mocaptk.built_in import SMALL_TASKS
from mocaptk.errors import InputError
from mocaptk.settings import updated, within

_GIB = 2**30
_LIBRARIES = _GIB // 2
_SIMULATION_FLOATS = 1000


@dataclass(frozen=True)
class _Sizes:
    """The settings that take memory, as small as any method's defaults."""

    simulations: int = within(4, 1, 16_384)
    steps: int = within(8, 2, 4096)
    minibatch: int = within(250, 8, 1 << 20)
    hidden: tuple[int, ...] = within((64, 64), 1, 4096)
    discriminator_hidden: tuple[int, ...] = within((1,), 1, 4096)
    history: int = within(1, 1, 1000)
    replay: int = within(0, 1000, 1e8)


def check_given(method: str, given: Mapping[str, Any], device: str) -> None:
    """A first check, from a command's own settings, before its task and defaults are known."""
    simulations, steps, observations, actions = SMALL_TASKS.get(method, (4, 8, 1, 1))
    sizes = _Sizes(simulations, steps)
    for key in given.keys() & asdict(sizes).keys():
        with suppress(InputError):  # the method's own check will say what is wrong
            sizes = updated(sizes, {key: given[key]})
    check_fits(asdict(sizes), observations, actions, device, named=given)


def check_fits(
    settings: Mapping[str, Any],
    observations: int,
    actions: int,
    device: str,
    named: Mapping[str, Any] | None = None,
) -> None:
    """A refusal lists the settings that size the largest buffer, of those that were `named`."""
    floats = _floats(settings, observations, actions)
    need, limit = _LIBRARIES + 4 * sum(floats.values()), memory_limit()
    if need > limit and not device.startswith("cuda"):
        keys = [key for key in max(floats, key=floats.__getitem__) if key in (named or settings)]
        listed = ", ".join(f"{key}={_typed(settings[key])}" for key in keys if key in settings)
        raise InputError(
            f"Training with {listed or 'these settings'} needs at least {need / _GIB:.1f} GiB of "
            f"memory, and the limit here is {limit / _GIB:.1f} GiB. Set smaller values."
        )


def memory_limit() -> int:
    """In bytes: the machine's memory, or the limit of `ulimit -v` if that is less."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
    return machine if allowed == resource.RLIM_INFINITY else min(machine, allowed)


@contextmanager
def allocating() -> Iterator[None]:
    """Torch reports a lack of memory as a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if any(words in str(error) for words in ("allocate memory", "out of memory", "bad_alloc")):
            raise MemoryError from None
        raise


def _floats(
    settings: Mapping[str, Any], observations: int, actions: int
) -> dict[tuple[str, ...], float]:
    """How many numbers each buffer of one process holds, keyed by the settings that size it."""
    get, processes = settings.get, int(os.environ.get("WORLD_SIZE", 1))
    hidden, discriminator = get("hidden", (1,)), get("discriminator_hidden", (1,))
    simulations, history = get("simulations", 0) / processes, get("history", 1)
    rows = simulations * get("steps", 0)
    # A rollout's observations are held as a list, stacked and normalised. The critic then reads
    # them all at once, and so does a discriminator.
    widest = max(*hidden, *(history * size for size in discriminator))
    row = (2 + history) * observations + 4 * actions + widest + 8
    minibatch = get("minibatch", 0) / processes
    return {
        ("simulations", "steps", "history"): rows * (row - widest)
        + simulations * _SIMULATION_FLOATS,
        ("simulations", "steps", "history", "hidden", "discriminator_hidden"): rows * widest,
        ("minibatch", "hidden"): 2 * min(minibatch, rows or minibatch) * sum(hidden),
        ("hidden",): (1 + ("simulations" in settings)) * _network([observations, *hidden]),
        ("discriminator_hidden",): _network([observations, *discriminator]),
        ("replay",): get("replay", 0) * (observations + actions + 3.5),
    }


def _network(sizes: list[int]) -> int:
    """Weights, two moments and SOAP's four square matrices, and their copy in a checkpoint."""
    return 2 * sum(3 * a * b + 2 * (a * a + b * b) for a, b in pairwise(sizes))


def _typed(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
