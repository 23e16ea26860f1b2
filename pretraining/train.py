"""Rebuilds data/tracker.npz, and resumes if it is run again. docs/tracker.md has the recipe."""

import argparse
import io
import math
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from recordings import recordings
from scipy.ndimage import maximum_filter1d
from variations import liveliness, widened

from mocaptk import files
from mocaptk.character.character import default_character
from mocaptk.character.reference import Reference
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.resets import FailureReplay
from mocaptk.learn.runners.model_based import ModelBasedRunner, ModelBasedSettings
from mocaptk.learn.schedule import Schedule
from mocaptk.pretrained.tracker import HIDDEN, tracker_task, weights_bytes

SAMPLES = 20_000_000
_SETTINGS = ModelBasedSettings(simulations=256, hidden=HIDDEN, horizon=0.67)
_PUSH, _EPISODE_SECONDS, _RATE = 35, 5, 1.3
_SAVE_SECONDS = 120
_SHIPPED = Path(__file__).parents[1] / "data" / "tracker.npz"


def make_learner(references: list[Reference]) -> ModelBasedRunner:
    """Episodes start more often in the second before something lively."""
    character, config = default_character(), EnvConfig(_SETTINGS.simulations, seed=0)
    soon = partial(maximum_filter1d, size=character.fps + 1, origin=-(character.fps // 2))
    weights = np.concatenate([soon(liveliness(character, each)) for each in references])
    resets = partial(FailureReplay, weights=torch.as_tensor(weights), seconds=_EPISODE_SECONDS)
    task = replace(tracker_task(references, push=_PUSH), resets=resets)
    generator = torch.Generator().manual_seed(config.seed)
    return ModelBasedRunner(
        task.make(config), task.states.table, _SETTINGS, generator, config.group
    )


def train(learner: ModelBasedRunner, samples: int, checkpoint: Path) -> None:
    if checkpoint.exists():
        learner.load_state_dict(torch.load(checkpoint))
    learner.schedule = Schedule(peak=_RATE)
    learner.schedule.request((samples, math.inf), 0, 0)
    while learner.samples < samples:
        rows, due = [], time.monotonic() + _SAVE_SECONDS
        while learner.samples < samples and time.monotonic() < due:
            rows.append(learner.iterate())
        torch.save(learner.state_dict(), content := io.BytesIO())
        files.write(checkpoint, content.getvalue())
        means = (f"{name} {np.mean([row[name] for row in rows]):.4g}" for name in rows[0])
        print(f"{learner.samples:,} samples:", ", ".join(means), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of recordings")
    parser.add_argument("work", type=Path, help="a folder for the store and the checkpoint")
    parser.add_argument("--samples", type=int, default=SAMPLES)
    parser.add_argument("--out", type=Path, default=_SHIPPED)
    arguments = parser.parse_args()
    learner = make_learner(widened(recordings(arguments.data, arguments.work)))
    train(learner, arguments.samples, arguments.work / "latest.pt")
    files.write(arguments.out, weights_bytes(learner.networks.state_dict()))


if __name__ == "__main__":
    main()
