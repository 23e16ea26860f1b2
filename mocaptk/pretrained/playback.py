"""Plays whole references, many at a time, and keeps what it takes to replay them."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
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
from mocaptk.evaluation.mimic import ROOT_ERROR, root_errors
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

    def then(self, states: Iterable[Floats], targets: Iterable[Floats], fell: bool) -> "Trajectory":
        """With more frames after its last."""
        states, targets = np.vstack([self.states, *states]), np.vstack([self.pd_targets, *targets])
        return Trajectory(self.scene, self.reference, states, targets, fell)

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
    """Each reference, as the pretrained tracker plays it.

    There are just enough simulations to play the others while one plays the longest.
    """
    task = tracker_task(references)
    lengths, clips = task.motions.lengths.sort(descending=True, stable=True)
    count, rows = math.ceil(lengths.sum() / lengths[0]), task.motions.first[clips]
    env = replace(task, rewards={}).make(EnvConfig(count, seed, strict=strict))
    env.start_at(torch.arange(count), rows[:count])
    played = play_on(env, tracker_policy().act, rows[count:].tolist())
    return [played[place] for place in clips.argsort()]


@one_thread()
def play_on(env: CharacterEnv, act: Act, waiting: Sequence[int] = ()) -> list[Trajectory]:
    """Each episode from where it is now, until it falls or its clip ends.

    Then one from each `waiting` row of the library, in whichever simulation is free first.
    """
    servos, queue, played = env.part(ServoReference), deque(waiting), {}

    def frames() -> list[tuple[Floats, Floats]]:
        return list(zip(env.sim.snapshot().numpy(), servos.pd_targets.numpy(), strict=True))

    running = {lane: (lane, [frame]) for lane, frame in enumerate(frames())}
    while running:
        result = env.step_once(act(env.observe()))
        now, diverged = frames(), result.diverged.tolist()
        for lane, (_, own) in running.items():
            own.append(own[-1] if diverged[lane] else now[lane])  # it was put back to rest
        fell = result.terminated | result.diverged
        for lane in running.keys() & (fell | env.motions.is_end[env.row]).nonzero()[:, 0].tolist():
            number, own = running.pop(lane)
            reference = env.motions.clips[env.motions.clip[env.row[lane]]].reference
            states, targets = map(np.array, zip(*own, strict=True))
            played[number] = Trajectory(env.sim.scene, reference, states, targets, bool(fell[lane]))
            if queue:
                env.start_at(torch.tensor([lane]), torch.tensor([queue.popleft()]))
                running[lane] = len(played) + len(running), [frames()[lane]]
    return [played[number] for number in range(len(played))]
