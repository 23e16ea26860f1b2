"""Importing this registers the characters' tasks with Gymnasium. docs/python.md lists them."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium

from mocaptk.envs.base import Env, EnvConfig
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.gym.registry import Gym, make
from mocaptk.envs.gym.wrappers import GymEnv, GymVectorEnv, Reward
from mocaptk.errors import InputError
from mocaptk.methods import METHODS
from mocaptk.runs.folder.names import StrPath
from mocaptk.runs.policy import env_of
from mocaptk.runs.run import Run
from mocaptk.runs.sources.clips import choose
from mocaptk.runs.sources.dataset import gather
from mocaptk.settings import updated
from mocaptk.stages.build_index import build_index
from mocaptk.stages.ingest import ingest
from mocaptk.stages.ingest.samples import write_samples
from mocaptk.store.store import Store

__all__: list[str] = []

_TASKS: dict[str, tuple[str, dict[str, str]]] = {
    "Track": ("track", {}),
    "Steer": ("steer", {}),
    "Matching": ("matching", {}),
    "Heading": ("amp", {"task": "heading"}),
    "Location": ("amp", {"task": "location"}),
}


def _env(
    name: str,
    count: int,
    *,
    store: StrPath | None = None,
    clips: str | Sequence[str] = (),
    character: str | None = None,
    settings: Mapping[str, Any] | None = None,
    run: StrPath | None = None,
    render_mode: str | None = None,
) -> tuple[Env, Reward]:
    """The environment and its reward, which for a run includes what was learned."""
    if render_mode is not None:
        raise InputError("These environments draw nothing. Make a video with mocaptk.export_video.")
    if (name == "Run") != (run is not None) or (run and (store or clips or character or settings)):
        raise InputError("mocaptk/Run-v0 takes run= and nothing else, and no other task takes it.")
    if run is not None:
        return env_of(Run(Path(run)), count)
    if store is None:
        dataset = _synthetic_walk()
    else:
        opened = Store(Path(store), character)
        dataset = gather(opened, choose(opened, [clips] if isinstance(clips, str) else clips))
    method = METHODS[_TASKS[name][0]]
    changes = {**method.former, **(settings or {}), **_TASKS[name][1]}  # a -v0 never changes
    preset = method.preset_for(dataset, updated(method.defaults, changes))
    if "episode_seconds" in asdict(preset.settings):  # training cuts its episodes short
        changes = {"episode_seconds": 10, "rehearsal": 0} | changes
    task = method.task(dataset, updated(preset.settings, changes))
    return task.make(EnvConfig(count, 0)), lambda result: result.reward


@cache
def _synthetic_walk() -> MotionDataset:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "store"
        ingest(write_samples(Path(folder), "walk"), path)
        build_index(path)
        return gather(Store(path), choose(Store(path), []))


def _single(name: str, **options: Any) -> GymEnv:
    return GymEnv(*_env(name, 1, **options))


def _vector(
    name: str, num_envs: int = 1, max_episode_steps: int | None = None, **options: Any
) -> GymVectorEnv:
    return GymVectorEnv(*_env(name, num_envs, **options), max_episode_steps)


def _robotics(name: str, **options: Any) -> Gym:
    """Minari datasets name this, since gymnasium-robotics needs mending before it can be made."""
    return make(name, **options).unwrapped


for _name in (*_TASKS, "Run"):
    gymnasium.register(
        f"mocaptk/{_name}-v0",
        entry_point="mocaptk.gym:_single",
        vector_entry_point="mocaptk.gym:_vector",
        kwargs={"name": _name},
    )
