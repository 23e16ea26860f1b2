"""The `record` command: writes a policy's or a scripted expert's episodes as demonstrations."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from mocaptk import files, progress
from mocaptk.envs.gym.experts import scripted_expert
from mocaptk.envs.gym.recording import BreakdownError, record_episode
from mocaptk.envs.gym.registry import SUCCESS_FLAGS, Gym, make
from mocaptk.errors import InputError, MocaptkError, UsageError
from mocaptk.exports import minari
from mocaptk.exports.overwrite import check_output
from mocaptk.formats.demos.minari_writer import write_episodes
from mocaptk.learn.threads import one_thread
from mocaptk.runs.folder.names import StrPath, run_folder
from mocaptk.runs.policy import load_policy, make_env
from mocaptk.runs.run import Run, stream_seed
from mocaptk.settings import check_seed

EXPERT = "expert"
MAX_EPISODES = 100_000
_SUFFIXES = (".hdf5", ".h5")


def record(
    source: StrPath, out: StrPath, *, env: str | None = None, episodes: int = 100, seed: int = 0
) -> dict[str, Any]:
    """`source` is a run, or "expert" for the scripted one of `env`. `ingest` reads `out`.

    Returns `out`, `episodes`, `steps`, `dropped`, the mean `return` and, if known, `success`.
    """
    out = Path(out)
    file = out / minari.MAIN if minari.is_dataset_name(out) else out
    if file.suffix.lower() not in _SUFFIXES:
        cure = "Give a name that ends in .hdf5, or in -v0 for a Minari dataset."
        raise InputError.at(out, f"episodes are written as HDF5. {cure}")
    if not 1 <= episodes <= MAX_EPISODES:
        raise UsageError(f"--episodes must be from 1 to {MAX_EPISODES}, not {episodes}.")
    check_seed(seed)
    is_expert = str(source) == EXPERT and (env or not run_folder(Path(source)))
    if env is not None and not is_expert:
        raise UsageError("A run has its own environment. Leave out --env.")
    run = None if is_expert else Run(Path(source))
    check_output(file, run=run)
    gym, policy = (make_env(source), load_policy(source)) if run else _expert(env)
    name = (run.plan.env or None) if run else env
    dataset = None if file == out else minari.Dataset(out, gym, name, run.folder if run else None)
    seeds = np.random.default_rng(stream_seed("recording", seed)).integers(2**31, size=episodes)
    kept, fault = [], ""
    with one_thread():
        for each in progress.counted("record", seeds.tolist(), episodes, "episodes"):
            try:
                kept.append(record_episode(gym, policy, each))
            except BreakdownError as error:
                fault = str(error)
    if not kept:
        raise MocaptkError(f"Nothing was recorded. {fault}")
    files.write(file, write_episodes(kept, name))
    if dataset:
        dataset.write_metadata(kept)
    flags = [each.infos[key][-1] for each in kept for key in SUCCESS_FLAGS if key in each.infos]
    return {
        "out": str(out),
        "episodes": len(kept),
        "steps": sum(each.steps for each in kept),
        "dropped": episodes - len(kept),
        "return": fmean(float(np.sum(each.rewards)) for each in kept if each.rewards is not None),
    } | ({"success": fmean(map(bool, flags))} if flags else {})


def _expert(env: str | None) -> tuple[Gym, Callable[[Any], Any]]:
    if env is None:
        raise UsageError("The expert needs a task. Give --env, such as FetchPickAndPlace-v4.")
    gym = make(env)
    return gym, scripted_expert(env, gym)
