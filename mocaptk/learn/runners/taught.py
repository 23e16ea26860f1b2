"""The on-policy runner with a teacher: DAgger first, and then PPO that stays near the teacher."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from mocaptk.arrays import StateDict
from mocaptk.envs.base import Env
from mocaptk.evaluation.metric import Metric
from mocaptk.learn.algorithms.actor_critic import ActorCritic
from mocaptk.learn.algorithms.dagger import Dagger
from mocaptk.learn.base import Extension, Stage, Weights
from mocaptk.learn.modules.networks import soft_update
from mocaptk.learn.runners.model_based import ModelBasedRunner
from mocaptk.learn.runners.on_policy import OnPolicyRunner
from mocaptk.learn.storage.rollout import Batch, Rollout, collect
from mocaptk.learn.threads import side_by_side
from mocaptk.settings import within

_HANDOVER_STEPS = 256
"""The teacher drives at first, and hands the simulations to its pupil over so many steps."""
_AVERAGING = 0.5
_FIRST_RATE = 3e-5
"""PPO's usual first step would undo the cloning."""


@dataclass(frozen=True)
class CloningSettings:
    cloning_samples: int = within(0, 0, 1e12)
    """The policy clones a teacher for these samples, before PPO. With 0 there is no teacher."""
    cloning_weight: float = within(0.05, 0, 1000)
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
        self._dagger, self._logs = Dagger(agent), dict[str, float]()
        self._optimisers["cloning"] = self._dagger.optimiser
        agent.optimisers["actor"].param_groups[0]["lr"] = _FIRST_RATE
        handover = _HANDOVER_STEPS * agent.group.sum_counts(env.num_envs)[0]
        self._handovers = torch.linspace(handover, handover / 4, env.num_envs)[:, None]
        if tracker:
            self.networks["tracker"] = tracker.networks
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

    @property
    def stage(self) -> Stage | None:
        needed = self._settings.cloning_samples
        if self._tracker:
            needed += int(max(self._tracker.schedule.end, self._tracker.samples))
        if self._is_tracking:
            return Stage("training its teacher", False, needed)
        return Stage("cloning its teacher", True, needed) if self._is_cloning else None

    def warm_start(self, weights: Weights) -> None:
        """If the other run trained a tracker too, this one's goes on from it."""
        own = {f"tracker.{name}": each for name, each in self._tracker_weights().items()}
        super().warm_start({**own, **weights})
        if self._tracker and own.keys() <= weights.keys():
            self._tracker.warm_start(self._tracker_weights())

    def _tracker_weights(self) -> Weights:
        return self._tracker.networks.state_dict() if self._tracker else {}

    def iterate(self) -> dict[str, float]:
        if not (self._tracker and self._is_tracking):
            return super().iterate()
        logs = self._tracker.iterate()
        self.samples = self._tracker.samples
        return {f"tracker/{name}": value for name, value in logs.items()}

    def _collect(self, noise: Tensor) -> Rollout:
        """While the actor clones, its running average acts, so the two can run side by side."""
        agent, labels, is_cloning = self.agent, list[Tensor](), self._is_cloning
        if not (is_cloning or self._settings.cloning_weight):
            return super()._collect(noise)

        is_driven = (self._own_samples < self._handovers) & is_cloning

        def act(observations: Tensor) -> Tensor:
            labels.append(self._teacher())
            means = (agent.policy if is_cloning else agent.actor)(observations)
            return labels[-1].where(is_driven, means)

        def clone() -> dict[str, float]:
            progress = self._own_samples / self._settings.cloning_samples
            return self._dagger.update(noise[..., 0].numel(), progress) if is_cloning else {}

        rollout, self._logs = side_by_side(
            partial(collect, self.env, act, noise), clone, agent.group
        )
        extras = {**rollout.result.extras, "taught": torch.stack(labels)}
        if is_cloning:
            self._dagger.add(rollout.observations[:-1].flatten(0, 1), torch.cat(labels))
        return replace(rollout, result=replace(rollout.result, extras=extras))

    def _make_batch(self, rollout: Rollout) -> Batch:
        batch = super()._make_batch(rollout)
        if (labels := rollout.result.extras.get("taught")) is None:
            return batch
        taught = labels.flatten(0, 1) * batch.unit / self.agent.actor.unit
        advantages = batch.advantages * (not self._is_cloning)
        weight = (CloningSettings if self._is_cloning else self._settings).cloning_weight
        return replace(batch, advantages=advantages, taught=taught, cloning_weight=weight)

    def _update(self, batch: Batch) -> dict[str, float]:
        agent = self.agent
        if not self._is_cloning:
            self._dagger.forget()
            return super()._update(batch)
        soft_update(agent.policy, agent.actor, _AVERAGING)
        rows = torch.arange(len(batch.returns))
        return self._logs | agent.update_critic(batch, agent.minibatches(batch, rows))

    def state_dict(self) -> StateDict:
        """Once a tracker is trained, its weights among the `networks` are all that is needed."""
        state = {"samples": self.samples - self._own_samples}
        if self._tracker and self._is_tracking:
            state = self._tracker.state_dict()
        return super().state_dict() | {"dagger": self._dagger.state_dict(), "tracker": state}

    def merge_ranks(self, states: list[StateDict]) -> StateDict:
        tracker, saved = self._tracker, states[0]["tracker"]
        fresh = {key: tracker.state_dict()[key] for key in tracker.rank_local} if tracker else {}
        return {"tracker": saved | fresh}

    def load_state_dict(self, state: StateDict) -> None:
        super().load_state_dict(state)
        self._dagger.load_state_dict(state["dagger"])
        if self._tracker:
            self._tracker.samples = state["tracker"]["samples"]
        if self._tracker and self._is_tracking:
            self._tracker.load_state_dict(state["tracker"])
