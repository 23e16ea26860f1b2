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

_MOST_SECONDS = 20
_PROGRESS_SECONDS = 1
_CYCLE_SECONDS = 5
"""How much of a loop a recovery is given to rejoin."""


class RecoveringEpisode:
    """The rest of the clip is played from wherever the character has stood up."""

    def __init__(
        self, recorder: Recorder, recovery: Recovery, describe: Callable[[], Animation]
    ) -> None:
        """`describe` gives the episode, up to its first fall."""
        self._recorder, self._recovery, self._describe = recorder, recovery, describe
        self._env = env = recorder.env
        number = int(env.motions.clip[env.row])
        self._clip, self._first_row = env.motions.clips[number], int(env.motions.first[number])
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
            yield from self._recover(min(most_steps, before + _MOST_SECONDS * env.character.fps))
            if recorder.fell:
                return
            steps += recorder.steps - before

    def _was_pushed(self, since: int) -> bool:
        forces = self._recorder.frames.arrays().get("push")
        return forces is not None and bool(forces[since:].any())

    def _recover(self, most_steps: float) -> Iterator[None]:
        recorder, env, clip = self._recorder, self._env, self._clip
        first, near, motion = 0, int(env.row) - self._first_row, clip.reference
        if clip.loop:
            first, near, motion = near, 0, clip.play(near, _CYCLE_SECONDS * env.character.fps)
        recovery = self._recovery(env.sim, motion, near)
        while recorder.steps < most_steps:
            try:
                pd_targets, wanted = next(recovery)
            except StopIteration as end:
                self._hand_back((first + end.value) % clip.frames)
                return
            self._wanted.append(wanted)
            if not recorder.drive(pd_targets):
                return
            yield

    def _hand_back(self, frame: int) -> None:
        """The environment starts an episode here, but the simulator keeps its state."""
        env, pose = self._env, self._wanted[-1]
        snapshot, at = env.sim.snapshot(), (complex(*pose[:2]), float(heading(pose[3:7])))
        env.start_at(torch.arange(1), torch.tensor([self._first_row + frame]), at)
        env.sim.restore(snapshot)
        self._rejoined, self._recorder.fell, self.is_recovering = frame, False, False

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
