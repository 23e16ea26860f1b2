"""Where an option plugs into the off-policy loop."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from mocaptk.envs.protocol import GoalTask, Moment, Pilot, Policy, Trajectory

State = dict[str, Any]


class Part:
    """The loop calls these in this order in every iteration, whatever came of its episodes."""

    calm_share = 0.0
    """The share of episodes that it needs to be played without exploration."""

    def begin(self, samples: int, calm: Tensor) -> None:
        """New episodes start, after so many samples. `calm` (episodes,) marks those."""

    def act(self, moment: Moment, inner: Pilot) -> Tensor:
        """It may change what the parts after it are shown, or what they answer."""
        return inner(moment)

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        """Take note of the episodes as they were played. Returns figures."""
        return {}

    def retell(self, episode: Trajectory) -> list[Trajectory]:
        """What to store for an episode."""
        return [episode]

    def learn(self, updates: int) -> dict[str, float]:
        """The agent has had so many updates."""
        return {}

    def networks(self) -> Mapping[str, nn.Module]:
        """Those that `finish` needs."""
        return {}

    def finish(self, policy: Policy) -> Policy:
        """The result of training, given what it would be without this part."""
        return policy

    def state(self) -> tuple[State, State]:
        """What is the same in every process, and what comes of this one's own episodes."""
        return {}, {}

    def restore(self, shared: State, own: State) -> None:
        """The reverse of `state`."""


def repurposed(task: GoalTask, episode: Trajectory, observations: Tensor) -> Trajectory:
    """The episode, as an attempt at other goals. Reaching its own would not have ended that."""
    last = episode.observations[-1:]
    ends = episode.terminated and not task.reached(last[:, task.achieved], last[:, task.desired])
    return replace(episode, observations=observations, terminated=ends)


def with_goals(observations: Tensor, place: slice, goals: Tensor) -> Tensor:
    """A copy of (..., observations), with other goals in that place."""
    changed = observations.clone()
    changed[..., place] = goals
    return changed
