"""Plays whole references, many at a time, and keeps what it takes to replay them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from mocaptk.arrays import Floats
from mocaptk.character.animation import Animation
from mocaptk.character.reference import Reference
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.tasks.mimic import ServoReference
from mocaptk.evaluation.failures import Failure, failure_of
from mocaptk.evaluation.mimic import ROOT_ERROR, like_lengths, root_errors
from mocaptk.evaluation.motion_metrics import POSE_ERROR, tracking_errors
from mocaptk.evaluation.recorder import replayable
from mocaptk.evaluation.rollouts import Act
from mocaptk.learn.threads import one_thread
from mocaptk.pretrained.tracker import tracker_policy, tracker_task
from mocaptk.sim.scene import Scene


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One unbroken simulation of a reference, from its first frame to its last or to a fall."""

    scene: Scene
    reference: Reference
    states: Floats
    """The simulator's snapshot at each frame."""
    pd_targets: Floats
    """Those that led to each frame."""
    fell: bool = False

    @property
    def qpos(self) -> Floats:
        return self.states[:, 1 : 1 + self.scene.character.model.nq]

    @cached_property
    def failure(self) -> Failure | None:
        character = self.scene.character
        return failure_of(character, self.reference, self.qpos, self.pd_targets, not self.fell)

    def until(self, frame: int) -> "Trajectory":
        kept = slice(frame + 1)
        return Trajectory(self.scene, self.reference, self.states[kept], self.pd_targets[kept])

    def animation(self) -> Animation:
        """Its metrics are those of a clip's row in `mimic`'s evaluation."""
        controls = self.pd_targets[1:, None].repeat(self.scene.substeps, axis=1).astype(float)
        played = replayable(self.scene, self.states, controls)
        qpos, wanted = played.qpos, self.reference.qpos[: len(played.qpos)]
        errors = tracking_errors(played.character, qpos[1:], wanted[1:])[POSE_ERROR.name]
        failed_at, cause = self.failure or (None, None)
        metrics = {
            "completed": not self.failure,
            "failed_at": failed_at,
            "cause": cause,
            POSE_ERROR.name: float(np.asarray(errors).mean()),
            ROOT_ERROR.name: float(root_errors(qpos, wanted).mean()),
        }
        return replace(played, reference=wanted, metrics=metrics)


def play(references: Sequence[Reference], seed: int = 0, strict: bool = False) -> list[Trajectory]:
    """Each reference, as the pretrained tracker plays it."""
    task = tracker_task(references)
    played: dict[int, Trajectory] = {}
    lengths = task.motions.lengths.numpy()
    for clips in like_lengths(np.arange(len(references)), lengths):
        env = task.make(EnvConfig(len(clips), seed, strict=strict))
        env.start_at(torch.arange(len(clips)), task.motions.first[clips])
        played |= dict(zip(clips.tolist(), play_on(env, tracker_policy().act), strict=True))
    return [played[number] for number in range(len(references))]


@one_thread()
def play_on(env: CharacterEnv, act: Act) -> list[Trajectory]:
    """Each episode from where it is now, until it falls or its clip ends."""
    servos, steps = env.part(ServoReference), torch.zeros_like(env.row)
    running, fell = ~env.motions.is_end[env.row], torch.zeros_like(env.fallen)
    frames = [(env.sim.snapshot(), servos.pd_targets)]
    while running.any():
        result = env.step_once(act(env.observe()))
        steps += running & ~result.diverged
        fell |= running & result.terminated | running & result.diverged
        running &= ~(fell | env.motions.is_end[env.row])
        frames.append((env.sim.snapshot(), servos.pd_targets))
    states, targets = (torch.stack(column, dim=1).numpy() for column in zip(*frames, strict=True))
    return [
        Trajectory(
            env.sim.scene,
            env.motions.clips[env.motions.clip[env.row[episode]]].reference,
            states[episode, : count + 1].copy(),
            targets[episode, : count + 1].copy(),
            bool(fell[episode]),
        )
        for episode, count in enumerate(steps.tolist())
    ]
