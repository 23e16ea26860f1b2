"""The Gymnasium adapter: copies of an environment behind the `Env` protocol."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from mocaptk.arrays import StateDict
from mocaptk.envs.base import EnvConfig, Networks, StepResult
from mocaptk.envs.gym.registry import ABSORBED, Gym
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.envs.gym.vector import EnvCopy, VectorEnv, stacked


class GymAdapter(VectorEnv):
    action_repeat = 1
    action_limit = 1.0
    most_copies = None

    def __init__(
        self, spec: GymSpec, config: EnvConfig, make: Callable[[], Gym], history: int = 0
    ) -> None:
        """With a `history`, its own reward is withheld. `amp_observations` is then that many of the
        episode's latest observations and actions, oldest first."""
        super().__init__(spec, config, make)
        self._history = history
        size = spec.spaces.observation_size + spec.spaces.action_size
        self._past = torch.zeros(self.num_envs, history, size)

    @cached_property
    def _running(self) -> list[EnvCopy]:
        return [self._restart(copy) for copy in self._copies]

    def observe(self) -> Tensor:
        return stacked([copy.episode.observations[-1] for copy in self._running])

    def step(self, actions: Tensor) -> StepResult:
        copies = self._running
        idle = torch.tensor([ABSORBED in copy.episode.info for copy in copies])
        extras = {"idle": idle}
        if self._history:
            pairs = torch.cat([self.observe(), self._as_taken(actions)], dim=1)[:, None]
            is_first = torch.tensor([not copy.episode.actions for copy in copies])
            # An action that can do nothing must not change the reward either.
            pairs = self._past[:, -1:].where(idle[:, None, None], pairs)
            earlier = self._past[:, 1:].where(~is_first[:, None, None], pairs)
            self._past = torch.cat([earlier, pairs], dim=1)
            extras["amp_observations"] = self._past.flatten(1)
        self._step(copies, actions.numpy())
        episodes = [copy.episode for copy in copies]
        rewards = [0.0 if each.fault or self._history else each.rewards[-1] for each in episodes]
        ends = torch.tensor([(e.terminated, e.truncated, e.fault is not None) for e in episodes])
        return StepResult.of(torch.tensor(rewards), ends[:, 0], ends[:, 1], ends[:, 2], extras)

    def reset(self, ids: Tensor) -> None:
        for number in ids.tolist():
            self._count_end(self._running[number].episode.fault)
            self._restart(self._running[number])

    def prepare(self, networks: Networks, samples: int | None = None) -> None:
        """It has no networks of its own, and no curriculum."""

    def reference_observations(self, count: int, generator: torch.Generator) -> Tensor:
        """Draw rows like `amp_observations` from the demonstrations."""
        pairs, firsts = self._pairs
        rows = torch.randint(len(pairs), (count, 1), generator=generator)
        return pairs[(rows + torch.arange(1 - self._history, 1)).maximum(firsts[rows])].flatten(1)

    @cached_property
    def _pairs(self) -> tuple[Tensor, Tensor]:
        """Every demonstrated step, and the row at which its episode starts."""
        lengths = torch.tensor([len(demo.actions) for demo in self.spec.demos])
        firsts = (lengths.cumsum(0) - lengths).repeat_interleave(lengths)
        return torch.cat(self.spec.demonstrated, dim=1), firsts

    def _as_taken(self, actions: Tensor) -> Tensor:
        if self.spec.spaces.is_discrete:
            return one_hot(actions.argmax(1), actions.shape[1]).float()
        return torch.from_numpy(self.spec.spaces.inward(self.spec.spaces.outward(actions.numpy())))

    def _restart(self, copy: EnvCopy) -> EnvCopy:
        copy.reset(self._seed())
        while copy.episode.fault:
            self._count_end(copy.episode.fault)
            copy.reset(self._seed())
        return copy

    def state_dict(self) -> StateDict:
        """An environment cannot be saved, so each episode is kept as its seed and its actions."""
        episodes = [copy.episode for copy in self._running]
        return {
            "generator": self.generator.get_state(),
            "seeds": [episode.seed for episode in episodes],
            "actions": [torch.from_numpy(np.array(episode.actions)) for episode in episodes],
            "past": self._past,
        }

    def load_state_dict(self, state: StateDict) -> None:
        copies = self._running
        self.generator.set_state(state["generator"])
        self._past = state["past"]
        for copy, seed, actions in zip(copies, state["seeds"], state["actions"], strict=True):
            copy.reset(seed)
            for action in actions.numpy():
                if not copy.episode.is_over:
                    copy.step(action)
            if copy.episode.is_over:  # the environment is not deterministic
                self._restart(copy)
