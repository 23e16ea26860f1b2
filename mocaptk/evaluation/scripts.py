"""Plays one CALM character that does as it is told, frame by frame or by a script."""

import cmath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import torch
from torch import Tensor

from mocaptk.character.animation import Animation
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.commands import ring
from mocaptk.envs.proprioception import on_floor
from mocaptk.envs.tasks.high_level import ACTION_REPEAT, HORIZON, TARGETS, LatentTask
from mocaptk.errors import InputError
from mocaptk.evaluation.base import Playback
from mocaptk.evaluation.recorder import Recorder
from mocaptk.formats.script import Step
from mocaptk.matching.database import STANDING
from mocaptk.settings import refuse_unknown

_PATIENCE = 10.0
"""A script gives up on a place after these seconds, plus twice what a straight journey takes."""


class StylePlayer:
    def __init__(self, task: LatentTask, high_level: Policy | None, seed: int) -> None:
        """The task's actions are latents. With no `high_level`, it cannot be sent anywhere."""
        self.task, self.skills, self._high_level = task, task.skills, high_level
        self.env, self._typical = task.make(EnvConfig(1, seed)), task.skills.typicals()
        self.start(self.skills.styles.names[0])

    @property
    def place(self) -> complex:
        return complex(on_floor(self.env.sim.state().qpos)[0])

    def window(self, style: str) -> Tensor:
        """The style's most typical window, as (1,)."""
        names = self.skills.styles.names
        refuse_unknown([style], names, "style of this run")
        return self._typical[[names.index(style)]]

    def start(self, style: str, signals: bool = False) -> None:
        """Start at the origin, facing +X, in a pose of this style."""
        self.env.start_at(torch.arange(1), self.window(style), (0j, 0.0))
        self.recorder, self._held, self._offset = Recorder(self.env, signals), 0, torch.zeros(())

    def step(self, latent: Tensor, to: complex | None = None, heading: float | None = None) -> None:
        """Play one frame in the style of a (1, size) latent."""
        if to is None and heading is None:
            self._held, self._offset = 0, torch.zeros(())
        else:
            if not self._held % ACTION_REPEAT:
                own = self.env.proprioception
                way = cmath.rect(HORIZON, heading or 0) if to is None else to - self.place
                local = way * torch.exp(-1j * own.heading)
                observations = self.task.high_level_observations(own.features, latent, local)
                self._offset = self._directing().act(observations)
            self._held += 1
        self.recorder.step(latent + self._offset)

    def play(self, script: Sequence[Step], most_steps: int) -> Playback[Animation]:
        for number, step in enumerate(script, 1):
            try:
                self._check(step)
            except InputError as error:
                raise InputError(f"step {number}: {error}") from None
        self.start(script[0].style, signals=True)
        places = torch.tensor([step.to for step in script if step.to is not None]) + 0j
        arrivals: list[Step] = []

        def animation() -> Animation:
            played = self.recorder.animation()
            arrived = {"arrived": len(arrivals) == len(places)} if len(places) else {}
            marks = ring(places, TARGETS.radius).flatten()[None].numpy()
            return replace(played, marks=marks, metrics=arrived | played.metrics)

        return Playback(islice(self._frames(script, arrivals), most_steps), animation)

    def _frames(self, script: Sequence[Step], arrivals: list[Step]) -> Iterator[None]:
        for step in script:
            latent, seconds = self.skills.latents[self.window(step.style)], step.seconds
            if step.to is not None and seconds is None:
                seconds = _PATIENCE + 2 * abs(step.to - self.place) / self._speed(step.style)
            for _ in range(max(round((seconds or 0) * self.env.character.fps), 1)):
                self.step(latent, step.to, step.heading)
                if is_there := step.to is not None and abs(step.to - self.place) < TARGETS.radius:
                    arrivals.append(step)
                yield
                if self.recorder.fell:
                    return
                if is_there:
                    break

    def _check(self, step: Step) -> None:
        self.window(step.style)
        if step.to is not None or step.heading is not None:
            self._directing()
            if self._speed(step.style) <= STANDING:
                raise InputError(
                    f"the style {step.style} does not travel. Give it only seconds, or use another."
                )

    def _speed(self, style: str) -> float:
        return float(self.skills.speeds[self.skills.styles.names.index(style)])

    def _directing(self) -> Policy:
        if self._high_level is None:
            raise InputError(
                "a place or a heading needs a run of `direct`. Train one on this run, with "
                "`mocaptk train direct --init RUN --run NEW`."
            )
        return self._high_level
