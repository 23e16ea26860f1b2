"""The on-policy runner with a teacher: DAgger first, and then PPO that stays near the teacher."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mocaptk.arrays import StateDict
from mocaptk.envs.base import Env
from mocaptk.evaluation.metric import Metric
from mocaptk.learn.algorithms.actor_critic import ActorCritic
from mocaptk.learn.algorithms.dagger import Dagger
from mocaptk.learn.base import Extension
from mocaptk.learn.modules.networks import soft_update
from mocaptk.learn.runners.model_based import ModelBasedRunner
from mocaptk.learn.runners.on_policy import OnPolicyRunner
from mocaptk.learn.storage.rollout import Batch, Rollout
from mocaptk.learn.threads import side_by_side
from mocaptk.settings import within

_TEACHER_STEPS = 64
"""The teacher drives each simulation for so many steps, before the pupil takes over."""
_AVERAGING = 0.3
_FIRST_RATE = 3e-5
"""PPO's usual first step would undo the cloning."""


@dataclass(frozen=True)
class CloningSettings:
    cloning_samples: int = within(0, 0, 1e12)
    """The policy clones a teacher for these samples, before PPO. With 0 there is no teacher."""
    cloning_weight: float = within(0.5, 0, 1000)
    """After that, the weight of the teacher's actions in PPO's loss."""


class TaughtRunner(OnPolicyRunner):
    """The critic and the extensions learn from the first rollout, so they are ready for PPO."""

    rank_local = (*OnPolicyRunner.rank_local, "dagger", "tracker")

    def __init__(
        self,
        env: Env,
        agent: ActorCritic,
        extensions: Mapping[str, Extension],
        settings: CloningSettings,
        teacher: Callable[[], Tensor],
        tracker: ModelBasedRunner | None = None,
    ) -> None:
        """The `teacher` gives its action for each environment's present state.

        If it needs a `tracker` to be trained, that comes first, to the end of its schedule.
        """
        super().__init__(env, agent, extensions)
        self._settings, self._teacher, self._tracker = settings, teacher, tracker
        self._dagger, self._labels = Dagger(agent), list[Tensor]()
        self._optimisers["cloning"] = self._dagger.optimiser
        agent.optimisers["actor"].param_groups[0]["lr"] = _FIRST_RATE
        self._driven = _TEACHER_STEPS * agent.group.sum_counts(env.num_envs)[0]
        self.metrics = [*self.metrics, Metric("cloning_loss", "", "lower", "curves")]

    @property
    def _is_tracking(self) -> bool:
        return bool(self._tracker and self._tracker.samples < self._tracker.schedule.end)

    @property
    def _own_samples(self) -> int:
        return self.samples - (self._tracker.samples if self._tracker else 0)

    @property
    def _is_cloning(self) -> bool:
        return self._own_samples < self._settings.cloning_samples

    def iterate(self) -> dict[str, float]:
        if not (self._tracker and self._is_tracking):
            return super().iterate()
        logs = self._tracker.iterate()
        self.samples = self._tracker.samples
        return {f"tracker/{name}": value for name, value in logs.items()}

    def _act(self, observations: Tensor) -> Tensor:
        if self._is_cloning or self._settings.cloning_weight:
            self._labels.append(self._teacher())
        if self._is_cloning and self._own_samples < self._driven:
            return self._labels[-1]
        return super()._act(observations)

    def _update(self, rollout: Rollout, batch: Batch) -> dict[str, float]:
        agent, settings, labels, self._labels = self.agent, self._settings, self._labels, []
        if not self._is_cloning:
            self._dagger.forget()
            if labels:
                taught = torch.cat(labels) * batch.unit / agent.actor.unit
                batch = replace(batch, taught=taught, cloning_weight=settings.cloning_weight)
            return super()._update(rollout, batch)
        seen, progress = rollout.observations[:-1], self._own_samples / settings.cloning_samples
        minibatches = agent.minibatches(batch, torch.arange(len(batch.returns)))
        actor_logs, critic_logs = side_by_side(
            lambda: self._dagger.update(seen.flatten(0, 1), torch.cat(labels), progress),
            lambda: agent.update_critic(batch, minibatches),
            agent.group,
        )
        soft_update(agent.policy, agent.actor, _AVERAGING)
        return actor_logs | critic_logs

    def state_dict(self) -> StateDict:
        """Of a tracker that is trained, only the result is kept."""
        state = super().state_dict() | {"dagger": self._dagger.state_dict(), "tracker": {}}
        if (tracker := self._tracker) and self._is_tracking:
            return state | {"tracker": tracker.state_dict()}
        if tracker:
            return state | {"teacher": (tracker.samples, tracker.networks.state_dict())}
        return state

    def merge_ranks(self, states: list[StateDict]) -> StateDict:
        if not (self._tracker and (saved := states[0]["tracker"])):
            return {}
        fresh = self._tracker.state_dict()
        return {"tracker": saved | {key: fresh[key] for key in self._tracker.rank_local}}

    def load_state_dict(self, state: StateDict) -> None:
        super().load_state_dict(state)
        self._dagger.load_state_dict(state["dagger"])
        if self._tracker and "teacher" in state:
            self._tracker.samples, weights = state["teacher"]
            self._tracker.networks.load_state_dict(weights)
        elif self._tracker:
            self._tracker.load_state_dict(state["tracker"])
