"""A Gymnasium environment, live: its MuJoCo scene with any goal, or else its own pictures."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from mocaptk.envs.base import Policy
from mocaptk.envs.gym.recording import GymRecorder
from mocaptk.envs.gym.registry import SUCCESS_FLAGS
from mocaptk.envs.gym.task import GymTask
from mocaptk.exports.gym_video import frame_of
from mocaptk.render.scene.framing import Framing
from mocaptk.render.scene.model import ModelScene, visible_colours
from mocaptk.runs.run import Run
from mocaptk.viewer.figures import Bodies
from mocaptk.viewer.page import INFO, WARNING
from mocaptk.viewer.scene import Figure, Scene

_FACING_CAMERA = 0.6744, -0.6744, -0.2126, 0.2126
"""An upright picture, square to the first camera."""


class GymLive:
    def __init__(self, scene: Scene, run: Run) -> None:
        assert isinstance(run.task, GymTask)
        self._scene, self._run, self._env = scene, run, run.task.drawable_copy()
        self._recorder = GymRecorder(self._env, 0)
        self.fps, first = float(self._recorder.fps), frame_of(self._recorder)
        if self._recorder.physics:
            model, data = self._recorder.physics
            parts = ModelScene(model, [first])
            framing, lowest = Framing(parts, self.fps), parts.parts.positions[..., 2].min() - 0.1
            size, floor = 0.75 * framing.radius, lowest if parts.floor is None else parts.floor
            self._figure = Figure(scene, "", size)
            self._bodies = Bodies(self._figure, model, *visible_colours(model, sites=True))
            self._figure.node.position = 0, 0, -floor
            self._base = int(model.jnt_bodyid[0]) if model.njnt else 0
            """The camera follows the first body that has a joint."""
            self._offset = complex(*(framing.centre - data.xpos[self._base])[:2])
        else:
            self._figure = Figure(scene, "", size := 1.5)
            self._picture = scene.api.add_image(
                self._figure.name("picture"),
                first,
                1.3 * size * first.shape[1] / first.shape[0],
                1.3 * size,
                wxyz=_FACING_CAMERA,
                position=(0, 0, 0.66 * size),
                receive_shadow=False,
            )
        scene.aim([self._figure])

    def start(self, policy: Policy, seed: int, most_steps: float = math.inf) -> Iterator[None]:
        self._recorder = GymRecorder(self._env, self._run.config(1, "evaluation", seed).seed)
        self._steps, self._drawn = 0, -1
        frames = self._recorder.play(partial(self._run.spec.spaces.act, policy), most_steps)
        return map(self._count, frames)

    def _count(self, _: None) -> None:
        self._steps += 1

    def show(self) -> None:
        if self._drawn == self._steps:
            return
        self._drawn, frame, place = self._steps, frame_of(self._recorder), 0j
        if self._recorder.physics:
            self._bodies.place(data := self._recorder.physics[1])
            place = complex(*np.nan_to_num(data.xpos[self._base, :2])) + self._offset
        else:
            self._picture.image = frame
        self._scene.arrange([(self._figure, place)])

    @property
    def earned(self) -> float:
        return float(np.sum(np.asarray(self._recorder.episode().rewards))) if self._steps else 0

    def status(self, is_over: bool) -> tuple[str, str]:
        if not is_over:
            return f"Playing {self._run.plan.env}.", INFO
        infos, earned = self._recorder.episode().infos, f"with a return of {self.earned:.4g}."
        if flags := [infos[key][-1] for key in SUCCESS_FLAGS if key in infos]:
            return (
                (f"It succeeded, {earned}", INFO) if flags[0] else (f"It failed, {earned}", WARNING)
            )
        return f"The episode is over, {earned}", INFO
