"""Chooses demonstrations from a store, and keeps a run's own copy of them."""

import io
import re
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import torch

from mocaptk.envs.goal_env import Trajectory
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.errors import InputError
from mocaptk.store.store import Store

_RANGE = re.compile(r"(?P<name>.+)@(?P<start>\d*):(?P<stop>\d*)")


def choose_demos(store: Store, patterns: Sequence[str]) -> dict[str, tuple[str, slice]]:
    """By label: `NAME`, or `NAME@START:STOP` for a range of episodes. No patterns means all."""
    known, chosen = store.demonstration_versions, {}
    if not known:
        raise InputError.at(store.path, "it has no demonstrations. Ingest a file of them.")
    for pattern in patterns or known:
        ranged = None if pattern in known else _RANGE.fullmatch(pattern)
        glob = ranged["name"] if ranged else pattern
        ends = [int(end) if end else None for end in ranged.groups()[1:]] if ranged else [None]
        for name in store.matching(glob, known) or [glob]:
            if not range(count := store.demonstration(name)["episodes"])[slice(*ends)]:
                raise InputError(
                    f"{pattern} holds no episode: {name} has {count}. Write the first ten as "
                    f"{name}@0:10."
                )
            chosen[name + pattern[len(glob) :]] = name, slice(*ends)
    return chosen


def demo_versions(store: Store, patterns: Sequence[str]) -> dict[str, str]:
    chosen = choose_demos(store, patterns)
    return {label: store.demonstration_versions[name] for label, (name, _) in chosen.items()}


def gym_spec(env: str | None, store: Store | None, patterns: Sequence[str]) -> GymSpec:
    """An environment with its demonstrations. By default, it is the one that they are of."""
    chosen = choose_demos(store, patterns) if store else {}
    if env is None:
        named = {store.demonstration(name)["env"] for name, _ in chosen.values() if store}
        env = named.pop() if len(named) == 1 else None
        if env and ":" in env:  # a data file does not get to name a module to import
            raise InputError(f"The demonstrations are of {env}. To import it, give it as --env.")
        if env is None:
            raise InputError("This method learns in a Gymnasium environment. Name it with --env.")
    spec = GymSpec(env)
    for label, (name, episodes) in chosen.items():
        assert store
        spec.add(label, store.episodes(name)[episodes])
    return spec


def demos_bytes(demos: Sequence[Trajectory]) -> bytes:
    content = io.BytesIO()
    np.savez(
        content,
        observations=torch.cat([demo.observations for demo in demos]).numpy(),
        actions=torch.cat([demo.actions for demo in demos]).numpy(),
        rows=[(len(demo.observations), len(demo.actions)) for demo in demos],
        terminated=[demo.terminated for demo in demos],
    )
    return content.getvalue()


def load_demos(file: BinaryIO) -> list[Trajectory]:
    with np.load(file) as saved:
        sizes = zip(("observations", "actions"), saved["rows"].T.tolist(), strict=True)
        parts = [torch.split(torch.from_numpy(saved[key]), rows) for key, rows in sizes]
        ends = saved["terminated"].tolist()
    return [Trajectory(seen, taken, end) for seen, taken, end in zip(*parts, ends, strict=True)]
