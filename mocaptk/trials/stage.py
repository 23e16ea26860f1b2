"""One CALM character that does as it is told, frame by frame or by a script."""

import cmath
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from mocaptk.character.performance import Performance
from mocaptk.character.reference import FPS
from mocaptk.envs.directing import INTERVAL, REACH, SIGHT, Puppet
from mocaptk.envs.goals import ring
from mocaptk.envs.protocol import Policy
from mocaptk.envs.senses import on_floor
from mocaptk.errors import InputError
from mocaptk.formats.script import Step
from mocaptk.matching.database import STANDING
from mocaptk.settings import refuse_unknown
from mocaptk.trials.episodes import Recorder
from mocaptk.trials.imitation import simulated

_PATIENCE = 10.0
"""Seconds. A script gives up on a place after this, plus twice what a straight journey takes."""


class Stage:
    def __init__(self, puppet: Puppet, director: Policy | None) -> None:
        """`puppet` has one simulation. Without a `director` it cannot be sent anywhere."""
        self.puppet, self._director, self.repertoire = puppet, director, puppet.repertoire
        self._typical = self.repertoire.typicals()
        self.start(self.repertoire.styles.names[0])

    @property
    def place(self) -> complex:
        return complex(on_floor(self.puppet.sim.state().qpos)[0])

    def window(self, style: str) -> Tensor:
        """(1,) the style's most typical."""
        names = self.repertoire.styles.names
        refuse_unknown([style], names, "style of this run")
        return self._typical[[names.index(style)]]

    def start(self, style: str) -> None:
        """At the origin, facing +X, in a pose of this style."""
        self.puppet.start_at(torch.arange(1), self.window(style), (0j, 0.0))
        self.recorder, self._held, self._offset = Recorder(self.puppet), 0, torch.zeros(())

    @torch.no_grad()
    def step(self, latent: Tensor, to: complex | None = None, heading: float | None = None) -> None:
        """One frame in the style of a (1, size) latent."""
        if to is None and heading is None:
            self._held, self._offset = 0, torch.zeros(())
        else:
            if not self._held % INTERVAL:
                way = cmath.rect(SIGHT, heading or 0) if to is None else to - self.place
                self._offset = self._directing()(self.puppet.sight(latent, torch.tensor([way])))
            self._held += 1
        self.recorder.step(latent + self._offset, torch.ones(1, dtype=torch.bool))

    def play(self, script: Sequence[Step], most_steps: int) -> Performance:
        for number, step in enumerate(script, 1):
            try:
                self._check(step)
            except InputError as error:
                raise InputError(f"step {number}: {error}") from None
        self.start(script[0].style)
        arrivals: list[bool] = []
        for _ in zip(range(most_steps), self._frames(script, arrivals), strict=False):
            if self.recorder.fell:
                break
        places = torch.tensor([step.to for step in script if step.to is not None]) + 0j
        performance = self.performance()
        arrived = {"arrived": sum(arrivals) == len(places)} if len(places) else {}
        marks = ring(places, REACH.radius).flatten()[None].numpy()
        return replace(performance, marks=marks, figures=arrived | performance.figures)

    def performance(self) -> Performance:
        """Everything since the start."""
        performance = simulated(self.puppet, self.recorder.episodes(), None, None)
        del performance.signals["reward"], performance.signals["judged"]
        return performance

    def _frames(self, script: Sequence[Step], arrivals: list[bool]) -> Iterator[None]:
        for step in script:
            latent, seconds = self.repertoire.latents[self.window(step.style)], step.seconds
            if step.to is not None and seconds is None:
                seconds = _PATIENCE + 2 * abs(step.to - self.place) / self._pace(step.style)
            for _ in range(max(round((seconds or 0) * FPS), 1)):
                self.step(latent, step.to, step.heading)
                there = step.to is not None and abs(step.to - self.place) < REACH.radius
                arrivals.append(there)
                yield
                if there:
                    break

    def _check(self, step: Step) -> None:
        self.window(step.style)
        if step.to is not None or step.heading is not None:
            self._directing()
            if self._pace(step.style) <= STANDING:
                raise InputError(
                    f"the style {step.style} does not travel. Give it only seconds, or use another."
                )

    def _pace(self, style: str) -> float:
        return float(self.repertoire.paces[self.repertoire.styles.names.index(style)])

    def _directing(self) -> Policy:
        if self._director is None:
            raise InputError(
                "a place or a heading needs a run of `direct`. Train one on this run, with "
                "`mocaptk train direct --init RUN --run NEW`."
            )
        return self._director
