"""Learned subgoals: a high-level agent tells the runner's agent where to be in a few steps.

A subgoal is a move from the achieved goal, as in HIRO (Nachum et al., 2018). As in HAC (Levy et
al., 2019), the high level learns as if it had asked for the move that was made, and a subgoal
that is missed without exploration is a failure.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from mocaptk.arrays import StateDict, spans
from mocaptk.envs.base import Layout
from mocaptk.envs.goal_env import ACHIEVED, DESIRED, BehaviourPolicy, GoalEnv, Timestep, Trajectory
from mocaptk.learn.algorithms.ddpg import Ddpg, DdpgSettings
from mocaptk.learn.base import load_optimisers, optimiser_states
from mocaptk.learn.her.option import HerOption, relabelled, with_goals
from mocaptk.learn.runners.off_policy import OffPolicySettings, explore
from mocaptk.learn.storage.replay import ReplayBuffer
from mocaptk.parallel.distributed import SINGLE, ProcessGroup
from mocaptk.settings import within


@dataclass(frozen=True)
class SubgoalSettings(DdpgSettings, OffPolicySettings):
    subgoal_steps: int = within(0, 0, 10_000)
    """Steps between learned subgoals. With 0 there are none."""
    subgoal_reach: float = within(1.0, 1e-6, 1e6)
    """How far a subgoal may be from the achieved goal, in each coordinate."""


class Subgoals(HerOption):
    noise_free_share = 0.3

    def __init__(
        self,
        env: GoalEnv,
        settings: SubgoalSettings,
        generator: torch.Generator,
        group: ProcessGroup = SINGLE,
    ) -> None:
        self._env, self._settings, self._generator = env, settings, generator
        self._steps, self._reach = settings.subgoal_steps, settings.subgoal_reach
        self._size = env.desired.stop - env.desired.start
        discount = 1 - self._steps / env.horizon
        upper = replace(settings, discount=discount, action_penalty=0.0, critic_samples=0)
        observations = sum(env.observation_layout.values())
        self._agent = Ddpg(upper, observations, self._size, generator, group)
        self._replay = ReplayBuffer(env, settings.replay, self._size)

    def begin(self, samples: int, noise_free: Tensor) -> None:
        self._noise_free = noise_free
        self._subgoals = torch.zeros(
            len(noise_free), self._env.horizon // self._steps + 1, self._size
        )

    def act(self, timestep: Timestep, inner: BehaviourPolicy) -> Tensor:
        seen, rows = timestep.observations, timestep.episodes
        turn, since = divmod(timestep.step, self._steps)
        if not since:
            moves = explore(self._agent.actor(seen), self._settings, self._generator)
            self._subgoals[rows, turn] = seen[:, self._env.achieved] + self._reach * moves
        shown = with_goals(seen, self._env.desired, self._subgoals[rows, turn])
        return inner(replace(timestep, observations=shown))

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        met = [self._remember(episode) for episode in episodes]
        return {"subgoals_met": float(torch.cat(met).float().mean())} if met else {}

    def _remember(self, episode: Trajectory) -> Tensor:
        """Store it as the high level saw it. Returns which of its subgoals were met in time."""
        env, steps = self._env, len(episode.actions)
        turns = torch.arange(steps) // self._steps
        seen = episode.observations[[*range(0, steps, self._steps), steps]]
        places, asked = seen[:, env.achieved], self._subgoals[episode.number, : len(seen) - 1]
        met = _any_in(turns, env.reached(episode.observations[1:, env.achieved], asked[turns]))
        failed = _any_in(turns, episode.failed)
        made = (places.diff(dim=0) / self._reach).clamp(-1, 1)
        hindsight = Trajectory(seen, made, episode.terminated, failed)
        self._replay.add(hindsight)
        if self._noise_free[episode.number]:
            moves = (asked - places[:-1]) / self._reach
            self._replay.add(replace(hindsight, actions=moves, failed=failed | ~met))
        return met

    def augment(self, episode: Trajectory) -> list[Trajectory]:
        """The low level is rewarded for the subgoals."""
        asked = self._subgoals[
            episode.number, torch.arange(len(episode.observations)) // self._steps
        ]
        shown = with_goals(episode.observations, self._env.desired, asked)
        return [relabelled(self._env, episode, shown)]

    def learn(self, updates: int) -> dict[str, float]:
        settings, count = self._settings, updates * self._settings.minibatch
        steps = self._replay.draw(count, settings.relabel, settings.strategy, self._generator)
        logs = self._agent.update(steps.in_batches(updates), 0)
        return {f"upper_{key}": value for key, value in logs.items()}

    def networks(self) -> dict[str, nn.Module]:
        return {"upper": self._agent}

    def state(self) -> tuple[StateDict, StateDict]:
        return optimiser_states(self._agent.optimisers), self._replay.state_dict()

    def restore(self, shared: StateDict, own: StateDict) -> None:
        load_optimisers(self._agent.optimisers, shared)
        self._replay.load_state_dict(own)


def hierarchical(
    upper: nn.Module, lower: nn.Module, layout: Layout, reach: float
) -> Callable[[Tensor], Tensor]:
    """The final policy sets a new subgoal at every step, and so needs no memory."""
    span = spans(layout)

    def act(observations: Tensor) -> Tensor:
        goals = observations[..., span[ACHIEVED]] + reach * upper(observations)
        actions: Tensor = lower(with_goals(observations, span[DESIRED], goals))
        return actions

    return act


def _any_in(turns: Tensor, flags: Tensor | None) -> Tensor:
    """From a flag for each step, if there are any, to one for each subgoal."""
    raised = turns[:0] if flags is None else turns[flags]
    return raised.bincount(minlength=int(turns[-1]) + 1) > 0
