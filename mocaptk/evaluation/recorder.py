"""Records one simulated episode, to be exported as motion or as a video."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mocaptk.arrays import Floats, spans
from mocaptk.character.animation import Animation
from mocaptk.envs.base import StepResult
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.events import Pushes
from mocaptk.evaluation.rollouts import Act, actions_of
from mocaptk.sim.scene import Scene


class Columns:
    """Named columns that grow by a row at a time, and hold nothing but their bytes."""

    def __init__(self) -> None:
        self._columns: dict[str, tuple[NDArray[Any], bytearray]] = {}
        self.rows = 0

    def append(self, row: Mapping[str, Tensor]) -> None:
        for name, tensor in row.items():
            array = tensor.numpy(force=True)
            self._columns.setdefault(name, (array, bytearray()))[1].extend(array.tobytes())
        self.rows += 1

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {
            name: np.frombuffer(content.copy(), first.dtype).reshape(self.rows, *first.shape)
            for name, (first, content) in self._columns.items()
        }


def replayable(scene: Scene, states: Floats, controls: Floats) -> Animation:
    """From a simulator's snapshot at each frame, and its controls in each step."""
    model, free = scene.character.model, sum(bool(box.mass) for box in scene.objects)
    # The state starts with the time, the positions and the velocities, in double precision.
    sizes = np.cumsum([1, model.nq + 7 * free, model.nv + 6 * free])
    _, qpos, qvel, _ = np.split(states, sizes, axis=1)
    replay = {"state": states, "ctrl": controls, "mjcf": scene.mjcf, "qpos": qpos, "qvel": qvel}
    own = qpos[:, : model.nq], qvel[:, : model.nv]
    return Animation(scene.character, "simulated", *own, replay=replay)


class Recorder:
    """For an environment that has one episode, which has just been started."""

    def __init__(
        self,
        env: CharacterEnv,
        signals: bool = True,
        reward: Callable[[StepResult], Tensor] | None = None,
    ) -> None:
        """With `signals`, it also keeps the observations, the actions and any `reward` to plot."""
        self.env, self.fell, self._keeps_signals, self._reward = env, False, signals, reward
        self.first_row = int(env.row)
        self.frames, self._steps = Columns(), Columns()
        self._signals: dict[str, Tensor] = {}
        self._record_frame()

    @property
    def steps(self) -> int:
        return self._steps.rows

    @torch.no_grad()
    def step(self, actions: Tensor) -> None:
        env, signals = self.env, {}
        if self._keeps_signals:
            observation, parts = env.observe()[0], spans(env.observation_layout)
            signals = {name: observation[part] for name, part in parts.items()}
            signals["action"] = actions[0]
        result = env.step_once(actions)
        if self._reward:
            signals["reward"] = self._reward(result)[0]
        self._steps.append({"ctrl": env.sim.controls(), **signals})
        self._signals = signals
        self.fell |= bool(env.fallen | result.diverged)
        self._record_frame()

    def play(self, act: Act, is_over: Callable[[], bool]) -> Iterator[None]:
        """Play a step for each item that is taken, until the character falls or it is over."""
        actions = actions_of(self.env, act)
        while not (self.fell or is_over()):
            self.step(next(actions))
            yield

    def drive(self, pd_targets: Tensor) -> bool:
        """A step in which something other than the policy sets the servos' targets.

        The task stands still, and its signals keep their values. Returns False if it diverged.
        """
        env = self.env
        diverged = env.sim.step(pd_targets)
        if env.has(Pushes):
            env.part(Pushes).finish(env)
        self._steps.append(self._signals | {"ctrl": env.sim.controls()})
        self._record_frame()
        return not diverged

    def animation(self) -> Animation:
        frames, signals = self.frames.arrays(), self._steps.arrays()
        return replace(
            replayable(self.env.sim.scene, frames["state"], signals.pop("ctrl", np.zeros(0))),
            marks=frames.get("marks", np.zeros((1, 0), complex)),
            metrics={"fell": self.fell},
            signals=signals,
            activations=frames.get("activations"),
            pushes=frames.get("push"),
        )

    def _record_frame(self) -> None:
        records = {"state": self.env.sim.snapshot(), **self.env.record()}
        self.frames.append({name: rows[0] for name, rows in records.items()})
