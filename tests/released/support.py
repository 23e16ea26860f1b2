"""What the tests and make.py share. Nothing in this folder may import an internal module."""

import io
import json
import re
import sys
import tarfile
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from unittest.mock import patch

import numpy as np

import mocaptk

FIXTURES = Path(__file__).with_name("fixtures")
FIRST_FORMAT = FIXTURES / "store-1-run-1.tar.xz"
METHODS = FIXTURES / "methods-0.1.0.tar.xz"
SURFACE = FIXTURES / "surface-0.1.0.json"
WALK = "synthetic_walk"
GOAL = {"observation": np.ones(10), "achieved_goal": np.ones(3), "desired_goal": np.zeros(3)}


@cache
def _console_script():
    return entry_points(group="console_scripts")["mocaptk"].load()


def command(*words):
    """Run the command line in this process. Returns its exit status, stdout and stderr."""
    out, err = io.StringIO(), io.StringIO()
    argv = patch.object(sys, "argv", ["mocaptk", *map(str, words)])
    with argv, redirect_stdout(out), redirect_stderr(err):
        try:
            status = _console_script()()
        except SystemExit as stop:
            status = stop.code
    return status or 0, out.getvalue(), err.getvalue()


def result(*words, status=0):
    """The JSON that a command prints."""
    ended, out, err = command(*words, "--json")
    assert ended == status, err
    return json.loads(out)


def keys(value, prefix=""):
    """Every key of a JSON value, with nested ones as `table.key` and `list[].key`."""
    if isinstance(value, list):
        return {key for row in value for key in keys(row, f"{prefix}[]")}
    if not isinstance(value, dict):
        return set()
    paths = {f"{prefix}.{key}".lstrip("."): each for key, each in value.items()}
    return set(paths).union(*(keys(each, path) for path, each in paths.items()))


def missing(released, results):
    """The released JSON keys that `results` lack, by command."""
    gone = {name: sorted(set(due) - keys(results[name])) for name, due in released.items()}
    return {name: lost for name, lost in gone.items() if lost}


def words(text):
    return set(re.findall(r"[\w-]+", text))


def unpack(archive, folder):
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    return folder


def plan(run):
    return tomllib.loads((run / "settings.toml").read_text("utf-8"))


def format_versions(store, run):
    attributes = json.loads((store / "zarr.json").read_bytes())["attributes"]
    return f"store-{attributes['version']}-run-{plan(run)['version']}"


def set_flags(settings):
    """Settings as they are typed after --set."""
    flags = []
    for key, value in settings.items():
        if isinstance(value, dict):
            flags += set_flags({f"{key}.{name}": each for name, each in value.items()})
        else:
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            flags += ["--set", f"{key}={text}"]
    return flags


def restore_muscle_model(run, walk_file, scratch):
    """The model is myo-sim's, so no fixture holds it. A .npy export has its MJCF beside it."""
    mocaptk.ingest(walk_file, scratch / "myolegs.zarr", character="myolegs")
    mocaptk.export(scratch / "myolegs.zarr", scratch / "myolegs.npy")
    (run / "character.xml").write_bytes((scratch / "myolegs.xml").read_bytes())


def trajectory(env, seed):
    """The observation after a seeded reset, and three steps under fixed actions."""
    observations, rewards, ends = [env.reset(seed=seed)[0].copy()], [], []
    for step in range(3):
        action = 0.1 * np.sin(np.arange(env.action_space.shape[0]) + step, dtype=np.float32)
        observation, reward, terminated, truncated, _ = env.step(action)
        observations.append(observation.copy())
        rewards.append(reward)
        ends.append([terminated, truncated])
    return {"observations": np.array(observations), "rewards": rewards, "ends": ends}


def layouts(holder):
    """The parts of a policy's or an environment's vectors, in order."""
    both = holder.observation_layout, holder.action_layout
    return [[list(part) for part in layout.items()] for layout in both]


def held(folder):
    """Numbers that depend on all parts of a format fixture's store and runs."""
    store = mocaptk.open_store(folder / "store.zarr")
    reference, episode = store.reference(WALK), store.episodes("expert")[0]
    tracker = mocaptk.load_policy(folder / "track")
    arrays = {
        "positions": store.motion(WALK).positions,
        "qpos": reference.qpos,
        "qvel": reference.qvel,
        "contacts": reference.contacts,
        "phase": store.index.phase(WALK),
        "actions": episode.actions,
        "observations": episode.observations["observation"],
        "track": tracker(np.linspace(-1, 1, sum(tracker.observation_layout.values()))),
        "her": mocaptk.load_policy(folder / "her")(GOAL),
    }
    return {
        key: [*array.shape, float(np.sum(array.ravel() * np.cos(np.arange(array.size))))]
        for key, array in arrays.items()
    }


def arrays(observation):
    """An observation as it was before it was written as JSON."""
    if isinstance(observation, dict):
        return {key: arrays(each) for key, each in observation.items()}
    return np.array(observation, np.float32)
