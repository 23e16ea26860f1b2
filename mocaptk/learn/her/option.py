"""The hooks by which an option plugs into the off-policy runner."""

from collections.abc import Mapping
from dataclasses import replace

from torch import Tensor, nn

from mocaptk.arrays import StateDict
from mocaptk.envs.goal_env import BehaviourPolicy, GoalEnv, Timestep, Trajectory


class HerOption:
    """The runner calls these in this order in every iteration, whatever came of its episodes."""

    noise_free_share = 0.0
    """The share of episodes that it needs to be played without exploration."""

    def begin(self, samples: int, noise_free: Tensor) -> None:
        """New episodes start, after so many samples. `noise_free` (episodes,) marks those."""

    def act(self, timestep: Timestep, inner: BehaviourPolicy) -> Tensor:
        """It may change what the options after it are shown, or what they answer."""
        return inner(timestep)

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        """Take note of the episodes as they were played. Returns logs."""
        return {}

    def augment(self, episode: Trajectory) -> list[Trajectory]:
        """What to store for an episode."""
        return [episode]

    def learn(self, updates: int) -> dict[str, float]:
        """The agent has had so many updates."""
        return {}

    def networks(self) -> Mapping[str, nn.Module]:
        """Those that the final policy needs."""
        return {}

    def state(self) -> tuple[StateDict, StateDict]:
        """What is the same in every process, and what comes of this one's own episodes."""
        return {}, {}

    def restore(self, shared: StateDict, own: StateDict) -> None:
        """The reverse of `state`."""


def repurposed(env: GoalEnv, episode: Trajectory, observations: Tensor) -> Trajectory:
    """The episode, as an attempt at other goals. Reaching its own would not have ended that."""
    last = episode.observations[-1:]
    ends = episode.terminated and not env.reached(last[:, env.achieved], last[:, env.desired])
    return replace(episode, observations=observations, terminated=ends)


def with_goals(observations: Tensor, place: slice, goals: Tensor) -> Tensor:
    """A copy of (..., observations), with other goals in that place."""
    changed = observations.clone()
    changed[..., place] = goals
    return changed
