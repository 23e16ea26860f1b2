"""The on-policy loop. Tracking is this with PPO; AMP adds a discriminator for its reward."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Protocol, cast

from torch import Tensor, nn

from mocaptk import ranks
from mocaptk.envs.protocol import Env, Outcome
from mocaptk.learn.actor_critic import ActorCritic, Experience
from mocaptk.learn.adversarial import Discriminator
from mocaptk.learn.cloning import Lessons, clone
from mocaptk.learn.networks import Actor, Normaliser
from mocaptk.learn.rollout import Rollout, collect
from mocaptk.learn.soap import Soap
from mocaptk.learn.threads import one_thread


class Aid(Protocol):
    """A module that works inside the task, and learns from the agent's rollouts."""

    optimiser: Soap

    def equip(self, env: Any) -> None:
        """Put it to work in a task."""

    def update(self, rollout: Rollout, experience: Experience) -> dict[str, float]: ...


class OnPolicy:
    own = ("generator", "env", "replay")

    def __init__(
        self,
        env: Env,
        agent: ActorCritic,
        judges: Mapping[str, Discriminator] | None = None,
        warm_start: tuple[Lessons, int] | None = None,
        schedule: Callable[[int], None] = lambda samples: None,
        rescales: bool = False,
        aids: Mapping[str, Aid] | None = None,
    ) -> None:
        """Each of the `judges` adds a reward, and its name prefixes its figures.

        `warm_start` is what to clone before the first sample, and for how many steps. `schedule`
        is told the samples so far before each iteration. With `rescales`, rewards of any size are
        brought to about 1. The `aids` learn beside the agent.
        """
        self.env, self.agent, self.judges, self._warm_start = env, agent, judges or {}, warm_start
        self.samples, self._schedule = 0, schedule
        self.networks = nn.ModuleDict({"ppo": agent, **self.judges})
        self._sizes = Normaliser(1) if rescales else None
        if self._sizes:
            self.networks["reward_size"] = self._sizes
        self._optimisers = agent.optimisers | {n: each.optimiser for n, each in self.judges.items()}
        self._aids = aids or {}
        for name, aid in self._aids.items():
            self.networks[name], self._optimisers[name] = cast(nn.Module, aid), aid.optimiser
            aid.equip(env)

    def policy_for(self, env: Env) -> Actor:
        """The result so far, to act in a task like its own."""
        for aid in self._aids.values():
            aid.equip(env)
        return self.agent.policy

    @one_thread()
    def warm_up(self) -> None:
        """For a run that starts from no other's weights."""
        if self._warm_start and self._warm_start[1]:
            agent, (lessons, steps) = self.agent, self._warm_start
            clone(agent.actor, lessons, agent.distribution, steps, agent.generator)
            agent.policy.load_state_dict(agent.actor.state_dict())

    def take_over(self, networks: dict[str, Any]) -> None:
        """What only one of the two runs has is left out. So is a sampler: its ranges may differ."""
        kept = {key: value for key, value in networks.items() if not key.startswith("sampler.")}
        self.networks.load_state_dict(kept, strict=False)

    @one_thread()
    def iterate(self) -> dict[str, float]:
        """Collect one rollout and learn from it. Returns figures about both."""
        agent, env = self.agent, self.env
        self._schedule(self.samples)
        rollout = collect(env, agent.actor, agent.noise(env.count, self.samples))
        outcome = rollout.outcome
        figures: dict[str, float] = {}
        reward, sound = outcome.reward.clone(), ~outcome.diverged
        for name, judge in self.judges.items() if all(ranks.every(int(sound.any()))) else ():
            assert outcome.style is not None
            rows = outcome.style[sound]
            scores = judge.update(rows)
            style = judge.reward(rows)
            reward[sound] += judge.weight * style
            scores["reward"] = float(style.mean())
            figures |= {f"{name}_{key}": value for key, value in scores.items()}
        rollout = replace(rollout, outcome=replace(outcome, reward=self._rescaled(reward)))
        figures |= self._learn(rollout, agent.digest(rollout, self.samples))
        counts = reward.numel(), int(outcome.terminated.sum()), int(outcome.diverged.sum())
        steps, failures, diverged = ranks.tally(*counts)
        self.samples += steps * env.samples_a_step
        earned = float(ranks.mean(reward.mean()))
        return {"reward": earned, "failures": failures, "diverged": diverged, **figures}

    def _rescaled(self, reward: Tensor) -> Tensor:
        if not (sizes := self._sizes):
            return reward
        sizes.update(reward.reshape(-1, 1))
        return reward / (sizes.mean.square() + sizes.variance + 1e-12).sqrt()

    def _learn(self, rollout: Rollout, experience: Experience) -> dict[str, float]:
        figures = self.agent.update(experience, self.samples)
        for aid in self._aids.values():
            figures |= aid.update(rollout, experience)
        return figures

    def reward(self, outcome: Outcome) -> Tensor:
        """The task's own, plus the discriminators'."""
        reward = outcome.reward
        for judge in self.judges.values():
            assert outcome.style is not None
            reward = reward + judge.weight * judge.reward(outcome.style) * ~outcome.diverged
        return reward

    def state_dict(self) -> dict[str, Any]:
        """All that the next iteration depends on."""
        return {
            "samples": self.samples,
            "networks": self.networks.state_dict(),
            "optimisers": {name: each.state_dict() for name, each in self._optimisers.items()},
            "generator": self.agent.generator.get_state(),
            "env": self.env.state_dict(),
            "replay": {name: judge.replay for name, judge in self.judges.items()},
        }

    def inherited(self, states: list[dict[str, Any]]) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.samples = state["samples"]
        self.networks.load_state_dict(state["networks"])
        for name, optimiser in self._optimisers.items():
            optimiser.load_state_dict(state["optimisers"][name])
        self.agent.generator.set_state(state["generator"].cpu())
        self.env.load_state_dict(state["env"])
        for name, judge in self.judges.items():
            judge.replay = state["replay"][name]
