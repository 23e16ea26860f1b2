"""How a run's work and its checkpoint are dealt out among its processes."""

from dataclasses import replace
from typing import Any

from mocaptk import ranks
from mocaptk.errors import InputError
from mocaptk.learn.protocol import Learner


def own_settings(settings: Any) -> Any:
    """Simulations and minibatches are dealt out, so any number of processes learns alike."""
    sizes = {key: getattr(settings, key, None) for key in ("simulations", "minibatch")}
    for key, size in sizes.items():
        if size and size < ranks.count():
            raise InputError(
                f"{ranks.count()} processes cannot share {key}={size}. Start fewer, or set more."
            )
    return replace(settings, **{key: ranks.share(size) for key, size in sizes.items() if size})


def own_state(learner: Learner, state: dict[str, Any]) -> dict[str, Any]:
    return {key: state[key] for key in learner.own}


def agreed(first: bool, anyone: bool = False) -> bool:
    """Whether the one holds in the first process, whose clock counts, or the other in any."""
    with ranks.together():
        return any(ranks.every(anyone or (first and not ranks.rank())))


def resumed_state(
    learner: Learner, state: dict[str, Any], others: list[dict[str, Any]], same_device: bool
) -> dict[str, Any]:
    """For this process, from the first one's `state` and what the `others` had of their own."""
    owns, rank = [own_state(learner, state), *others], ranks.rank()
    if same_device and len(owns) == ranks.count():
        return state | owns[rank]
    heirlooms = owns[rank :: ranks.count()] or [owns[rank % len(owns)]]
    return state | own_state(learner, learner.state_dict()) | learner.inherited(heirlooms)
