"""Steering a simulated character under `evaluate`'s random commands.

    python benchmarks/steering.py [physics] [cloning] [--keep FOLDER]

`physics` is `match --physics`, and `cloning` is `train steer`. Times are CPU times. With `--keep`
a repeated command resumes, and its times leave out what was done before.
"""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import DATA, locomotion, run_groups, show, show_json

import mocaptk
from mocaptk.envs.base import EnvConfig
from mocaptk.evaluation.motion_metrics import gait, means
from mocaptk.matching.controller import MatcherSettings
from mocaptk.pretrained.playback import Trajectory, play, play_on
from mocaptk.pretrained.steering import randomly_steered
from mocaptk.pretrained.tracker import tracker_policy, tracker_task
from mocaptk.runs.sources.clips import choose
from mocaptk.runs.sources.dataset import gather

EPISODES, BUDGET = 256, 600_000
ONE_PERSON = "16_*"
KEYS = "survival", "velocity_error", "commanded_speed", "speed", "foot_slide", "pose_error_mm"


def prepare(store: Path) -> None:
    mocaptk.ingest([DATA / "cmu" / f"{name}.bvh" for name in locomotion()], store, mirror=True)
    mocaptk.build_index(store)


def physics(store: Path, folder: Path) -> None:
    opened, settings = mocaptk.open_store(store), MatcherSettings()
    database = gather(opened, choose(opened, ())).database(settings.features)
    random = np.random.default_rng(0)
    references, commands = randomly_steered(database, EPISODES, settings.assist, random)
    moves = np.diff([each.qpos[:, :2] @ (1, 1j) for each in references]) * opened.character.fps
    show_json({"physics": None, "velocity_error": float(np.abs(moves - commands).mean())})
    for strict in (False, True):
        start, played = time.process_time(), play(references, strict=strict)
        row = {"physics": "strict" if strict else "default"}
        row |= means([measured(*episode) for episode in zip(played, commands, strict=True)])
        row["survival_by_steer's_rule"] = 1 - falls_wherever_it_is(played, strict) / EPISODES
        show_json(row | {"cpu_seconds": time.process_time() - start})


def measured(played: Trajectory, commands: np.ndarray) -> dict:
    character, qpos = played.scene.character, played.qpos
    qvel = played.states[:, 1 + character.model.nq :][:, : character.model.nv]
    velocities, commands = np.diff(qpos[:, :2] @ (1, 1j)) * character.fps, commands[: len(qpos) - 1]
    return {
        "survival": not played.fell,
        "velocity_error": np.abs(velocities - commands),
        "commanded_speed": np.abs(commands),
        **gait(character, qpos, qvel),
    }


def falls_wherever_it_is(played: list[Trajectory], strict: bool) -> int:
    """Each that fell is played on from the frame before, with no limit on the root's error."""
    if not (fallen := [each for each in played if each.fell]):
        return 0
    task = tracker_task([each.reference for each in fallen])
    rules = {name: rule for name, rule in task.terminations.items() if name != "root"}
    env = replace(task, terminations=rules).make(EnvConfig(len(fallen), 0, strict=strict))
    frames = torch.tensor([len(each.states) - 2 for each in fallen])
    env.start_at(torch.arange(len(fallen)), task.motions.first + frames)
    env.sim.restore(torch.as_tensor(np.stack([each.states[-2] for each in fallen])))
    return sum(each.fell for each in play_on(env, tracker_policy().act))


def cloning(store: Path, folder: Path) -> None:
    for pretrained in (True, False):
        run, start = folder / f"pretrained-{pretrained}", time.process_time()
        settings = {"pretrained": pretrained}
        mocaptk.train(
            "steer", run, store=store, clips=ONE_PERSON, samples=BUDGET, settings=settings
        )
        label = f"{run.name}, {time.process_time() - start:.0f} s"
        show(label, [mocaptk.evaluate(run, episodes=EPISODES)], *KEYS)
        show("  strict", [mocaptk.evaluate(run, episodes=EPISODES, strict=True)], *KEYS)
    mocaptk.train("steer", run := folder / "all", store=store)
    for strict in (False, True):
        result = mocaptk.evaluate(run, episodes=EPISODES, strict=strict)
        show(f"cloned, on all clips, {strict=}", [result], *KEYS)


if __name__ == "__main__":
    run_groups(__doc__, prepare, physics, cloning)
