"""Plays whole episodes of a Gymnasium environment."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.goal_env import BehaviourPolicy, Timestep, Trajectory
from mocaptk.envs.gym.registry import Gym
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.envs.gym.vector import GymEpisode, VectorEnv

_MOST_COPIES = 8
"""More episodes than this are played in turns, since each copy may take a second to make."""


class EpisodeRunner:
    def __init__(self, spec: GymSpec, config: EnvConfig, make: Callable[[], Gym]) -> None:
        self.spec, self.num_envs, self._make = spec, config.num_envs, make
        self.horizon, self.demos, self.expert_batch = spec.horizon, spec.demos, spec.expert_batch
        self.observation_layout = spec.spaces.observation_layout
        self.action_layout = spec.spaces.action_layout
        self.action_scale = torch.ones(sum(self.action_layout.values()))
        self.generator = torch.Generator().manual_seed(config.seed)

    @cached_property
    def _copies(self) -> VectorEnv:
        return VectorEnv(self.spec, min(self.num_envs, _MOST_COPIES), self._make)

    @torch.inference_mode()
    def run(self, policy: BehaviourPolicy) -> list[GymEpisode]:
        """Play `num_envs` new episodes from start to end."""
        copies, episodes = self._copies, list[GymEpisode]()
        while len(episodes) < self.num_envs:
            batch = copies[: self.num_envs - len(episodes)]
            for copy in batch:
                copy.reset(self._seed())
            while numbers := [n for n, copy in enumerate(batch) if not copy.episode.is_over]:
                running = [batch[number] for number in numbers]
                observations = _stacked([copy.episode.observations[-1] for copy in running])
                step = len(running[0].episode.actions)
                actions = policy(
                    Timestep(observations, len(episodes) + torch.tensor(numbers), step)
                )
                copies.step(running, actions.numpy())
            for copy in batch:
                episodes.append(copy.episode)
                copies.count_end(copy.episode)
        return episodes

    def play(self, policy: BehaviourPolicy) -> tuple[list[Trajectory], int]:
        """See `GoalEnv.play`."""
        episodes = self.run(policy)
        sound = [_trajectory(each, n) for n, each in enumerate(episodes) if not each.fault]
        return sound, sum(len(episode.actions) for episode in episodes)

    def _seed(self) -> int:
        return int(torch.randint(2**31, (), generator=self.generator))


def _trajectory(episode: GymEpisode, number: int) -> Trajectory:
    failed = torch.tensor(episode.unsafe) if episode.unsafe else None
    observations, actions = _stacked(episode.observations), _stacked(episode.actions)
    return Trajectory(observations, actions, episode.terminated, failed, number)


def _stacked(rows: list[Floats]) -> Tensor:
    return torch.from_numpy(np.stack(rows))
