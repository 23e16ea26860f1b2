"""Every training method: its settings, and how its task, learner and evaluator fit together."""

import importlib
import os
import sys
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from mocaptk.envs.gym.registry import described
from mocaptk.errors import InputError, UsageError
from mocaptk.methods import (
    amp,
    bc,
    calm,
    carry,
    direct,
    gail,
    her,
    matching,
    mimic,
    muscle,
    ppo,
    track,
)
from mocaptk.methods.base import Method
from mocaptk.settings import refuse_unknown

AnyMethod = Method[Any, Any, Any]

METHODS: dict[str, AnyMethod] = {
    "mimic": mimic.MIMIC,
    "track": track.TRACK,
    "muscle": muscle.MUSCLE,
    "carry": carry.CARRY,
    "amp": amp.AMP,
    "calm": calm.CALM,
    "direct": direct.DIRECT,
    "matching": matching.MATCHING,
    "steer": matching.STEER,
    "her": her.HER,
    "bc": bc.BC,
    "gail": gail.GAIL,
    "ppo": ppo.PPO,
    "trpo": ppo.TRPO,
}


def method_named(name: str, typed: str = "") -> AnyMethod:
    """A built-in method, or a user's as MODULE:NAME.

    A file never gets to choose what is imported. The module must be that of the method which the
    user `typed`, or be listed in MOCAPTK_METHODS or in the entry-point group `mocaptk.methods`.
    """
    module, colon, attribute = name.partition(":")
    if not colon:
        refuse_unknown([name], METHODS, "method", UsageError)
        return METHODS[name]
    listed = [typed, *os.environ.get("MOCAPTK_METHODS", "").replace(",", " ").split()]
    listed += [entry.value for entry in entry_points(group="mocaptk.methods")]
    if not module or module not in {each.partition(":")[0] for each in listed}:
        raise InputError(
            f"The method {name} is not built in, and a file cannot make mocaptk import it. If you "
            f"trust the module, set MOCAPTK_METHODS={module} and run this again."
        )
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        method = getattr(importlib.import_module(module.removesuffix(".py")), attribute)
    except Exception as error:  # it runs the user's code
        raise InputError(
            f"The method {name} cannot be loaded: {described(error)} Give MODULE:NAME, for a "
            "module in this folder or on PYTHONPATH."
        ) from None
    if not isinstance(method, Method):
        raise InputError(f"{name} is not a method. Make one with mocaptk.extend.derive.")
    return method
