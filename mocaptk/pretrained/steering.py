"""Steering with no training: motion matching makes a reference, and the tracker plays it."""

from dataclasses import replace

import numpy as np
import torch

from mocaptk.arrays import Complexes
from mocaptk.character.animation import Animation
from mocaptk.character.reference import Reference
from mocaptk.envs.character import EPISODE_SECONDS
from mocaptk.envs.commands import HeadingCommand
from mocaptk.evaluation.mimic import ROOT_ERROR
from mocaptk.evaluation.motion_metrics import POSE_ERROR
from mocaptk.matching.controller import Matcher
from mocaptk.matching.courses import Course
from mocaptk.matching.database import Database
from mocaptk.motion.rotations import length
from mocaptk.pretrained.playback import Trajectory, play
from mocaptk.pretrained.tracker import as_reference
from mocaptk.retarget import regrounded

_LEAD_SECONDS = 1.0
"""A fall is explained by how the matched motion moved for so long before it."""


def simulated(matched: Animation, course: Course, strict: bool) -> Animation:
    """Matched motion as the tracker plays it, up to any fall. The metrics are the simulation's.

    Only a fall is a failure. A foot that swings lower than the clip's still follows the course.
    """
    (trajectory,) = play([as_reference(matched.qpos)], strict=strict)
    played, fps = trajectory.animation(), matched.character.fps
    metrics = matched.metrics | course.metrics(played.qpos[:, :2] @ (1, 1j), fps)
    metrics |= {
        "fell": trajectory.fell,
        "failed_at": (len(played.qpos) - 1) / fps if trajectory.fell else None,
        "cause": _cause(trajectory) if trajectory.fell else None,
        **{metric.name: played.metrics[metric.name] for metric in (POSE_ERROR, ROOT_ERROR)},
    }
    return replace(played, marks=matched.marks[: len(played.qpos)], metrics=metrics)


def _cause(fallen: Trajectory) -> str:
    """What ended the simulation, and what was being asked of it."""
    character, reference, last = fallen.scene.character, fallen.reference, len(fallen.qpos) - 1
    bodies = character.place(np.stack([fallen.qpos[last], reference.qpos[last]]))
    touching = (bodies.clearance[0] <= 0) & (bodies.clearance[1] > 0)
    touching[character.feet] = False
    shift = fallen.qpos[last, :3] - reference.qpos[last, :3]
    errors = length(bodies.positions[0] - bodies.positions[1] - shift)
    if touching.any():
        what = f"Its {character.body_names[touching.argmax()]} touched the floor."
    elif length(shift) > errors.max():
        what = f"It strayed {length(shift):.1f} m from the matched motion."
    else:
        what = f"Its {character.body_names[errors.argmax()]} was {errors.max():.1f} m out of place."
    first = max(last - round(_LEAD_SECONDS * character.fps), 0)
    speeds = length(reference.qvel[first : last + 1, :2])
    return (
        f"{what} Just before, that motion moved at {speeds.min():.1f} to {speeds.max():.1f} m/s. "
        "Ask for less speed or wider turns, or choose clips of walks and runs with --clips."
    )


def randomly_steered(
    database: Database, count: int, assist: float, random: np.random.Generator
) -> tuple[list[Reference], Complexes]:
    """Episodes of matched motion under `evaluate`'s random commands, with their feet planted.

    Also returns the velocity that was commanded in each step, as (episodes, steps).
    """
    character, ids = database.character, np.arange(count)
    matcher = Matcher(database, count, assist)
    matcher.start(ids, rows := random.choice(database.entries, count), 0j, 0.0)
    command = HeadingCommand(count, character.fps, database.entry_speeds)
    generator = torch.Generator().manual_seed(int(random.integers(2**31)))
    zeros, speeds = torch.zeros(count), torch.as_tensor(database.speeds[rows]).float()
    command.begin(torch.as_tensor(ids), zeros, zeros, speeds, generator)
    frames, commands = [matcher.qpos()], []
    for _ in range(EPISODE_SECONDS * character.fps):
        commands.append(command.velocity.numpy().copy())
        matcher.step(commands[-1])
        command.update(zeros, generator)
        frames.append(matcher.qpos())
    references = [regrounded(character, poses) for poses in np.stack(frames, axis=1)]
    return references, np.stack(commands, axis=1)
