"""An episode that goes on after a fall: another controller gets the character up again."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.animation import Animation
from mocaptk.character.reference import Reference
from mocaptk.envs.character import CharacterEnv
from mocaptk.evaluation.recorder import Recorder
from mocaptk.evaluation.rollouts import Act
from mocaptk.motion.rotations import heading
from mocaptk.retarget.edit.splice import aligned
from mocaptk.sim.base import Simulator

RecoverySteps = Generator[tuple[Tensor, Floats], None, int]
"""The servos' targets and the pose that they aim for, step by step. The caller steps the simulator.
It returns the frame of the motion that the character has rejoined."""
Recovery = Callable[[Simulator, Reference, int], RecoverySteps]
"""Takes a simulator with one fallen character, its motion, and the frame at which it fell."""

RECOVERY_SECONDS = 20
"""A recovery that takes longer is given up."""
_PROGRESS_SECONDS = 1
_CYCLE_SECONDS = 5
"""How much of a loop a recovery is given to rejoin."""


def recover(
    env: CharacterEnv, recovery: Recovery, drive: Callable[[Tensor, Floats], bool]
) -> Generator[None, None, int | None]:
    """Lead a fallen character back into its clip, and start an episode there, as the body is.

    `drive` takes each step, or returns False to give up. Returns the frame that was rejoined.
    """
    number = int(env.motions.clip[env.row])
    clip, first_row = env.motions.clips[number], int(env.motions.first[number])
    first, near, motion = 0, int(env.row) - first_row, clip.reference
    if clip.loop:
        first, near, motion = near, 0, clip.play(near, _CYCLE_SECONDS * env.character.fps)
    steps = recovery(env.sim, motion, near)
    while True:
        try:
            pd_targets, wanted = next(steps)
        except StopIteration as end:
            frame: int = (first + end.value) % clip.frames
            break
        if not drive(pd_targets, wanted):
            return None
        yield
    snapshot, place = env.sim.snapshot(), (complex(*wanted[:2]), float(heading(wanted[3:7])))
    env.start_at(torch.arange(1), torch.tensor([first_row + frame]), place)
    env.sim.restore(snapshot)
    return frame


class RecoveringEpisode:
    """The rest of the clip is played from wherever the character has stood up."""

    def __init__(
        self, recorder: Recorder, recovery: Recovery, describe: Callable[[], Animation]
    ) -> None:
        """`describe` gives the episode, up to its first fall."""
        self._recorder, self._recovery, self._describe = recorder, recovery, describe
        self._env = env = recorder.env
        self._clip = env.motions.clips[int(env.motions.clip[env.row])]
        self._until_fall: Animation | None = None
        self._wanted: list[Floats] = []
        """The reference at each frame, up to the last recovery's end."""
        self._rejoined: int | None = None
        self.falls: list[float] = []
        """In seconds from the start."""
        self.is_recovering = False

    def play(self, act: Act, steps: float, most_steps: float) -> Iterator[None]:
        """It ends with the clip, after `steps` of the policy's own, or at `most_steps` in all.

        It also ends with a second fall at a part of the clip that it cannot play even unpushed.
        """
        recorder, env, stuck = self._recorder, self._env, -math.inf

        def is_over() -> bool:
            return recorder.steps >= min(steps, most_steps) or bool(env.motions.is_end[env.row])

        while True:
            start = recorder.steps
            yield from recorder.play(act, is_over)
            if not (recorder.fell and env.fallen):
                return
            self.falls.append((before := recorder.steps) / env.character.fps)
            self._until_fall = self._until_fall or self._describe()
            if not (self._clip.loop or self._was_pushed(start)):
                if int(env.row) < stuck:
                    return
                stuck = int(env.row) + _PROGRESS_SECONDS * env.character.fps
            self._wanted, self._rejoined, self.is_recovering = self._reference(), None, True
            yield from self._recover(min(most_steps, before + RECOVERY_SECONDS * env.character.fps))
            if recorder.fell:
                return
            steps += recorder.steps - before

    def _was_pushed(self, since: int) -> bool:
        forces = self._recorder.frames.arrays().get("push")
        return forces is not None and bool(forces[since:].any())

    def _recover(self, most_steps: float) -> Iterator[None]:
        recorder = self._recorder

        def drive(pd_targets: Tensor, wanted: Floats) -> bool:
            if recorder.steps >= most_steps:
                return False
            self._wanted.append(wanted)
            return recorder.drive(pd_targets)

        self._rejoined = yield from recover(self._env, self._recovery, drive)
        if self._rejoined is not None:
            recorder.fell = self.is_recovering = False

    def _reference(self) -> list[Floats]:
        """A pose for each frame so far."""
        if self._rejoined is None:
            until_fall = (self._until_fall or self._describe()).reference
            return self._wanted or list(() if until_fall is None else until_fall)
        pose, count = self._wanted[-1], self._recorder.steps + 2 - len(self._wanted)
        rest = self._clip.play(self._rejoined, count).qpos
        return [*self._wanted, *aligned(rest, 0, pose[:2], float(heading(pose[3:7])))[1:]]

    def animation(self) -> Animation:
        """Its metrics are those of the episode up to its first fall, with the times of all."""
        if not self._until_fall:
            whole = self._describe()
            return replace(whole, metrics=whole.metrics | {"falls": []})
        return replace(
            self._recorder.animation(),
            reference=np.array(self._reference()),
            metrics=self._until_fall.metrics | {"falls": self.falls},
        )
