"""The hooks by which an option plugs into the off-policy runner."""

from collections.abc import Mapping
from dataclasses import replace

from torch import Tensor, nn

from mocaptk.arrays import StateDict
from mocaptk.envs.goal_env import BehaviourPolicy, GoalEnv, Timestep, Trajectory
from mocaptk.learn.storage.replay import Transitions


class HerOption:
    """The runner calls these in this order in every iteration, even if every episode broke down."""

    noise_free_share = 0.0
    """The share of episodes that it needs to be played without exploration."""

    def begin(self, samples: int, noise_free: Tensor) -> None:
        """New episodes start. `noise_free` (episodes,) marks those that must not explore."""

    def act(self, timestep: Timestep, inner: BehaviourPolicy) -> Tensor:
        """Wraps the `inner` policy, and may change its observations or its actions."""
        return inner(timestep)

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        """Take note of the episodes as they were played. Returns logs."""
        return {}

    def augment(self, episode: Trajectory) -> list[Trajectory]:
        """What to store for an episode."""
        return [episode]

    def vary(self, steps: Transitions) -> None:
        """Change, in place, the steps that were drawn from the replay to be learned from."""

    def learn(self, updates: int) -> dict[str, float]:
        """Called when the agent has taken `updates` gradient steps. Returns logs."""
        return {}

    def networks(self) -> Mapping[str, nn.Module]:
        """Its networks that the final policy needs."""
        return {}

    def state(self) -> tuple[StateDict, StateDict]:
        """Its state that all ranks share, and its state that comes of this rank's episodes."""
        return {}, {}

    def restore(self, shared: StateDict, own: StateDict) -> None:
        """The reverse of `state`."""


def relabelled(env: GoalEnv, episode: Trajectory, observations: Tensor) -> Trajectory:
    """The episode with other goals. If it ended by reaching its own, it is no longer terminal."""
    last = episode.observations[-1:]
    ends = episode.terminated and not env.reached(last[:, env.achieved], last[:, env.desired])
    return replace(episode, observations=observations, terminated=ends)


def with_goals(observations: Tensor, place: slice, goals: Tensor) -> Tensor:
    """A copy of (..., observations), with other goals in that place."""
    changed = observations.clone()
    changed[..., place] = goals
    return changed
