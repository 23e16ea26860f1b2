"""Plays a policy without noise, and records what happens."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mocaptk.arrays import Bools, Floats, Ints, spans
from mocaptk.envs.imitation import EPISODE_STEPS, ImitationEnv
from mocaptk.envs.protocol import Outcome, Policy
from mocaptk.sim.protocol import State

TARGETS = 2
"""In each episode of an evaluation that has them."""


@dataclass(frozen=True)
class Episodes:
    """Arrays start (episodes, frames). Frame 0 is the start; those after `steps` mean nothing."""

    clips: Ints
    """(episodes,) which clip each started on."""
    first_frames: Ints
    """(episodes,) and where in it."""
    steps: Ints
    """(episodes,) how many were taken, up to and including a fall."""
    survived: Bools
    """(episodes,)."""
    qpos: Floats
    qvel: Floats
    replay: dict[str, Floats]
    """If there is only one episode: the simulator's complete `state` at each frame, and the
    `ctrl` from each to the next."""
    notes: dict[str, NDArray[Any]]
    """What the task noted."""
    signals: dict[str, Floats]
    """Likewise: as `Performance.signals`."""

    def motion(self, episode: int) -> tuple[Floats, Floats]:
        """Its `qpos` and `qvel`, up to its end."""
        frames = self.steps[episode] + 1
        return self.qpos[episode, :frames], self.qvel[episode, :frames]


@torch.no_grad()
def play(env: ImitationEnv, policy: Policy, steps: int = EPISODE_STEPS) -> Episodes:
    """One evaluation episode in each environment.

    Clips take turns, or are sampled evenly if too many.
    """
    known = len(env.library.clips)
    clips = torch.arange(env.count) * max(known, env.count) // env.count % known
    goal = env.start_trials(clips, steps)
    return record(env, policy, lambda taken: taken >= goal)


def roam(env: ImitationEnv, policy: Policy, steps: int = EPISODE_STEPS) -> Episodes:
    """One episode in each environment, started as in training."""
    env.reset(torch.arange(env.count))
    return record(env, policy, lambda taken: taken >= steps)


def journey(env: ImitationEnv, policy: Policy) -> Episodes:
    """From episodes that have just been given goals: 10 s of commands, or else some targets.

    Stopping by the clock would cut off more misses than hits, since they take longer.
    """
    ended = torch.zeros(env.count)

    def is_over(taken: Tensor) -> Tensor:
        notes = env.notes()
        if "reached" not in notes:
            return taken >= EPISODE_STEPS
        return ended.add_((notes["reached"] | notes["missed"]) & (taken > 0)) >= TARGETS

    return record(env, policy, is_over)


@torch.no_grad()
def record(env: ImitationEnv, policy: Policy, is_over: Callable[[Tensor], Tensor]) -> Episodes:
    """From episodes that have just been started, until each falls or is over after its steps."""
    recorder = Recorder(env)
    while (going := ~recorder.fell & ~is_over(recorder.taken)).any():
        recorder.step(policy(env.observe()), going)
    return recorder.episodes()


class Recorder:
    """Of episodes that have just been started."""

    def __init__(self, env: ImitationEnv) -> None:
        self._env, self._clips = env, env.library.clip[env.row]
        self._first_frames = env.row - env.library.first[self._clips]
        self.taken = torch.zeros_like(self._clips)
        self.fell = torch.zeros(env.count, dtype=torch.bool)
        self._states: list[Tensor] = []
        self._controls: list[Tensor] = []
        self._signals: list[dict[str, Tensor]] = []
        self._frames = [self._frame(env.sim.state())]

    def step(self, actions: Tensor, going: Tensor) -> None:
        """It counts for the episodes that are still `going`."""
        env = self._env
        outcome = self._step_alone(actions) if env.count == 1 else env.step(actions)
        self.taken += going
        self.fell |= going & (env.fallen | outcome.diverged)
        self._frames.append(self._frame(env.state))

    def _step_alone(self, actions: Tensor) -> Outcome:
        env, seen = self._env, self._env.observe()[0]
        self._states.append(env.sim.snapshot()[0])
        outcome = env.step(actions)
        self._controls.append(env.sim.controls())
        signals = {name: seen[part] for name, part in spans(env.observation_layout).items()}
        signals |= {"action": actions[0], "reward": outcome.reward[0]}
        self._signals.append(
            signals | ({} if outcome.style is None else {"judged": outcome.style[0]})
        )
        return outcome

    def episodes(self) -> Episodes:
        qpos, qvel, notes = zip(*self._frames, strict=True)
        counts = self._clips, self._first_frames, self.taken.clone(), ~self.fell
        arrays: list[Any] = [tensor.numpy(force=True) for tensor in counts]
        arrays += [torch.stack(each, dim=1).double().numpy(force=True) for each in (qpos, qvel)]
        states = [*self._states, self._env.sim.snapshot()[0]]
        replay = {
            "state": torch.stack(states).numpy(force=True),
            "ctrl": np.array([each.numpy(force=True) for each in self._controls]),
        }
        noted = {
            key: torch.stack([note[key] for note in notes], dim=1).numpy(force=True)
            for key in notes[0]
        }
        keys = self._signals[0] if self._signals else ()
        signals = {
            key: torch.stack([step[key] for step in self._signals]).numpy(force=True)
            for key in keys
        }
        arrays += [replay, noted, signals]
        return Episodes(*arrays)

    def _frame(self, state: State) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        return state.qpos, state.qvel, self._env.notes()
