"""The on-policy runner. Tracking is this with PPO, and AMP adds a discriminator as an extension."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from torch import Tensor, nn

from mocaptk.arrays import StateDict
from mocaptk.envs.base import Env, Networks, StepResult
from mocaptk.evaluation.metric import Metric
from mocaptk.learn.algorithms.actor_critic import ActorCritic
from mocaptk.learn.algorithms.bc import ExpertBatch, clone
from mocaptk.learn.base import (
    Extension,
    Learner,
    Weights,
    load_optimisers,
    load_weights,
    optimiser_states,
)
from mocaptk.learn.modules.networks import Normaliser
from mocaptk.learn.storage.rollout import Batch, Rollout, collect
from mocaptk.learn.threads import one_thread

POLICY = "ppo.policy"
"""The prefix of the trained policy's weights in a checkpoint."""


class OnPolicyRunner(Learner):
    rank_local: Collection[str] = ("generator", "env", "extensions")

    def __init__(
        self,
        env: Env,
        agent: ActorCritic,
        extensions: Mapping[str, Extension] | None = None,
        cloning: tuple[ExpertBatch, int] | None = None,
        normalise_rewards: bool = False,
    ) -> None:
        """`cloning` is an expert to clone before the first sample, and for how many steps."""
        self.env, self.agent, self.extensions = env, agent, extensions or {}
        self.samples, self._cloning = 0, cloning
        self.networks, self._optimisers = nn.ModuleDict({"ppo": agent}), dict(agent.optimisers)
        self.metrics = [Metric("reward", "reward", "higher", "curves")]
        for name, extension in self.extensions.items():
            self.networks[name], self._optimisers[name] = extension.module, extension.optimiser
            self.metrics = [*self.metrics, *extension.metrics]
        self._reward_size = Normaliser(1) if normalise_rewards else None
        if self._reward_size:
            self.networks["reward_size"] = self._reward_size

    @one_thread()
    def warm_up(self) -> None:
        for extension in self.extensions.values():
            extension.warm_up()
        if self._cloning and self._cloning[1]:
            self.env.prepare(self.env_networks(), self.samples)
            agent, (expert, steps) = self.agent, self._cloning
            clone(agent.actor, expert, agent.distribution, steps, agent.generator, agent.group)
            agent.policy.load_state_dict(agent.actor.state_dict())

    def warm_start(self, weights: Weights) -> None:
        """An extension that only one of the two runs has is left out."""
        present = {key.partition(".")[0] for key in weights}
        for name, module in self.networks.items():
            extension = self.extensions.get(name)
            if not extension or (extension.transfers and name in present):
                load_weights(module, weights, name)

    @one_thread()
    def iterate(self) -> dict[str, float]:
        agent, env, group = self.agent, self.env, self.agent.group
        self.env.prepare(self.env_networks(), self.samples)
        rollout = self._collect(agent.noise(env.num_envs, self.samples))
        result, logs = rollout.result, dict[str, float]()
        for extension in self.extensions.values():
            logs |= extension.after_rollout(rollout)
        learned = self._learned_rewards(result)
        reward = sum(learned.values(), result.reward)
        rollout = replace(rollout, result=replace(result, reward=self._normalised(reward)))
        batch = self._make_batch(rollout)
        for extension in self.extensions.values():
            logs |= extension.update(rollout, batch)
        logs |= self._update(batch)

        counts = reward.numel(), int(result.terminated.sum()), int(result.diverged.sum())
        steps, failures, diverged = group.sum_counts(*counts)
        self.samples += steps * env.action_repeat
        terms = {"reward": reward, **result.log} | {f"reward/{k}": v for k, v in learned.items()}
        means = map(float, group.means([values.float().mean() for values in terms.values()]))
        logs |= {"failures": failures, "diverged": diverged}
        return dict(zip(terms, means, strict=True)) | logs

    def _collect(self, noise: Tensor) -> Rollout:
        return collect(self.env, self.agent.actor, noise)

    def _make_batch(self, rollout: Rollout) -> Batch:
        return self.agent.make_batch(rollout, self.samples)

    def _update(self, batch: Batch) -> dict[str, float]:
        return self.agent.update(batch, self.samples)

    def reward(self, result: StepResult) -> Tensor:
        return sum(self._learned_rewards(result).values(), result.reward)

    def _learned_rewards(self, result: StepResult) -> dict[str, Tensor]:
        rewards = {name: extension.reward(result) for name, extension in self.extensions.items()}
        return {k: v.masked_fill(result.diverged, 0) for k, v in rewards.items() if v is not None}

    def env_networks(self) -> Networks:
        functions = {name: each.before_rollout() for name, each in self.extensions.items()}
        return {name: function for name, function in functions.items() if function}

    def _normalised(self, reward: Tensor) -> Tensor:
        if not (size := self._reward_size):
            return reward
        size.update(reward.reshape(-1, 1), self.agent.group)
        return reward / (size.mean.square() + size.variance + 1e-12).sqrt()

    def state_dict(self) -> StateDict:
        return {
            "samples": self.samples,
            "networks": self.networks.state_dict(),
            "optimisers": optimiser_states(self._optimisers),
            "generator": self.agent.generator.get_state(),
            "env": self.env.state_dict(),
            "extensions": {name: each.state_dict() for name, each in self.extensions.items()},
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.samples = state["samples"]
        self.networks.load_state_dict(state["networks"])
        load_optimisers(self._optimisers, state["optimisers"])
        self.agent.generator.set_state(state["generator"].cpu())
        self.env.load_state_dict(state["env"])
        for name, extension in self.extensions.items():
            extension.load_state_dict(state["extensions"].get(name, {}))
