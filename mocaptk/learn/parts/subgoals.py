"""Learned subgoals: an upper agent tells the loop's own where to be in a few steps.

A subgoal is a move from the achieved goal, as in HIRO (Nachum et al., 2018). As in HAC (Levy et
al., 2019), the upper agent learns as if it had asked for the move that was made, and a subgoal
that is missed without exploration is a failure.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from mocaptk.envs.protocol import GoalTask, Moment, Pilot, Policy, Trajectory
from mocaptk.learn.ddpg import Ddpg, DdpgSettings
from mocaptk.learn.off_policy import OffPolicySettings, explored
from mocaptk.learn.parts.part import Part, State, repurposed, with_goals
from mocaptk.learn.replay import Replay
from mocaptk.settings import within


@dataclass(frozen=True)
class SubgoalSettings(DdpgSettings, OffPolicySettings):
    subgoal_steps: int = within(0, 0, 10_000)
    """Between learned subgoals. With 0 there are none."""
    subgoal_reach: float = within(1.0, 1e-6, 1e6)
    """How far one may be from the achieved goal, in each coordinate."""


class Subgoals(Part):
    calm_share = 0.3

    def __init__(
        self, task: GoalTask, settings: SubgoalSettings, generator: torch.Generator
    ) -> None:
        self._task, self._settings, self._generator = task, settings, generator
        self._steps, self._reach = settings.subgoal_steps, settings.subgoal_reach
        self._size = task.desired.stop - task.desired.start
        upper = replace(settings, discount=1 - self._steps / task.horizon, action_penalty=0.0)
        self._agent = Ddpg(upper, sum(task.observation_layout.values()), self._size, generator)
        self._replay = Replay(task, settings.replay, self._size)

    def begin(self, samples: int, calm: Tensor) -> None:
        self._calm = calm
        self._asked = torch.zeros(len(calm), self._task.horizon // self._steps + 1, self._size)

    def act(self, moment: Moment, inner: Pilot) -> Tensor:
        seen, rows = moment.observations, moment.episodes
        turn, since = divmod(moment.step, self._steps)
        if not since:
            moves = explored(self._agent.actor(seen), self._settings, self._generator)
            self._asked[rows, turn] = seen[:, self._task.achieved] + self._reach * moves
        shown = with_goals(seen, self._task.desired, self._asked[rows, turn])
        return inner(replace(moment, observations=shown))

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        met = [self._remember(episode) for episode in episodes]
        return {"subgoals_met": float(torch.cat(met).float().mean())} if met else {}

    def _remember(self, episode: Trajectory) -> Tensor:
        """Store it as the upper agent saw it. Returns which of its subgoals were met in time."""
        task, steps = self._task, len(episode.actions)
        turns = torch.arange(steps) // self._steps
        seen = episode.observations[[*range(0, steps, self._steps), steps]]
        places, asked = seen[:, task.achieved], self._asked[episode.number, : len(seen) - 1]
        met = _any_in(turns, task.reached(episode.observations[1:, task.achieved], asked[turns]))
        failed = _any_in(turns, episode.failed)
        made = (places.diff(dim=0) / self._reach).clamp(-1, 1)
        hindsight = Trajectory(seen, made, episode.terminated, failed)
        self._replay.add(hindsight)
        if self._calm[episode.number]:
            moves = (asked - places[:-1]) / self._reach
            self._replay.add(replace(hindsight, actions=moves, failed=failed | ~met))
        return met

    def retell(self, episode: Trajectory) -> list[Trajectory]:
        """The lower agent is rewarded for the subgoals."""
        asked = self._asked[episode.number, torch.arange(len(episode.observations)) // self._steps]
        shown = with_goals(episode.observations, self._task.desired, asked)
        return [repurposed(self._task, episode, shown)]

    def learn(self, updates: int) -> dict[str, float]:
        settings, count = self._settings, updates * self._settings.minibatch
        steps = self._replay.draw(count, settings.relabel, settings.strategy, self._generator)
        figures = self._agent.update(steps.in_batches(updates), 0)
        return {f"upper_{key}": value for key, value in figures.items()}

    def networks(self) -> dict[str, nn.Module]:
        return {"upper": self._agent}

    def finish(self, policy: Policy) -> Policy:
        """It sets a new subgoal at every step, and so needs no memory."""
        task, upper = self._task, self._agent.policy

        def both(observations: Tensor) -> Tensor:
            goals = observations[..., task.achieved] + self._reach * upper(observations)
            return policy(with_goals(observations, task.desired, goals))

        return both

    def state(self) -> tuple[State, State]:
        return self._agent.optimiser_states(), self._replay.state_dict()

    def restore(self, shared: State, own: State) -> None:
        self._agent.load_optimisers(shared)
        self._replay.load_state_dict(own)


def _any_in(turns: Tensor, flags: Tensor | None) -> Tensor:
    """From a flag for each step, if there are any, to one for each turn."""
    raised = turns[:0] if flags is None else turns[flags]
    return raised.bincount(minlength=int(turns[-1]) + 1) > 0
