"""How a run's work and its checkpoint are sharded among its ranks."""

from dataclasses import replace
from typing import Any

from mocaptk.arrays import StateDict
from mocaptk.errors import InputError
from mocaptk.learn.base import Learner
from mocaptk.parallel.distributed import ProcessGroup


def shard_settings(settings: Any, group: ProcessGroup) -> Any:
    """Simulations and minibatches are divided, so their totals do not depend on the ranks."""
    sizes = {key: getattr(settings, key, None) for key in ("simulations", "minibatch")}
    for key, size in sizes.items():
        if size and size < group.size:
            raise InputError(
                f"{group.size} processes cannot share {key}={size}. Start fewer, or set more."
            )
    return replace(settings, **{key: group.shard(size) for key, size in sizes.items() if size})


def local_state(learner: Learner, state: StateDict) -> StateDict:
    return {key: state[key] for key in learner.rank_local}


def resumed_state(
    learner: Learner, checkpoint: StateDict, device: str, group: ProcessGroup
) -> StateDict:
    """This rank's state. With other ranks or on another device, episodes start afresh."""
    state: StateDict = checkpoint["learner"]
    saved = [local_state(learner, state), *checkpoint["others"]]
    if checkpoint["device"] == device and len(saved) == group.size:
        return state | dict(saved[group.rank])
    shard = saved[group.rank :: group.size] or [saved[group.rank % len(saved)]]
    return state | local_state(learner, learner.state_dict()) | learner.merge_ranks(shard)
