"""The off-policy runner. HER is this with DDPG, and a buffer that relabels goals."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from mocaptk.arrays import StateDict
from mocaptk.envs.goal_env import BehaviourPolicy, GoalEnv, Timestep
from mocaptk.learn.algorithms.bc import clone
from mocaptk.learn.algorithms.ddpg import Ddpg
from mocaptk.learn.base import Learner, Weights, load_optimisers, optimiser_states
from mocaptk.learn.her.option import HerOption
from mocaptk.learn.modules.distributions import Gaussian
from mocaptk.learn.storage.replay import STRATEGIES, ReplayBuffer, Transitions
from mocaptk.learn.threads import one_thread
from mocaptk.settings import one_of, within

_DRAWN = 1 << 16
"""The most rows that are drawn at once."""


@dataclass(frozen=True)
class OffPolicySettings:
    simulations: int = within(4, 1, 1024)
    """Episodes between updates."""
    updates: float = within(0.25, 1e-3, 100)
    """Gradient steps for each sample."""
    minibatch: int = within(256, 8, _DRAWN)
    """Samples in each gradient step."""
    replay: int = within(1_000_000, 1000, 1e8)
    """How many steps are kept."""
    strategy: str = one_of(*STRATEGIES)
    """Where a new goal comes from: a later step, the final one, or any of the episode."""
    relabel: float = within(0.8, 0, 1)
    """The share of steps that get another goal."""
    demo_share: float = within(0.25, 0, 0.9)
    """The share of each minibatch that comes from demonstrations, if there are any."""
    warm_start: int = within(2000, 0, 1e6)
    """Gradient steps of cloning the demonstrations, before any simulation."""
    noise: float = within(0.2, 0, 2)
    """The standard deviation of exploration, as a share of half the action's range."""
    random_actions: float = within(0.3, 0, 1)
    """The share of actions that are drawn uniformly instead."""


def explore(means: Tensor, settings: OffPolicySettings, generator: torch.Generator) -> Tensor:
    """Add Gaussian noise to (rows, actions), and draw some rows uniformly instead."""
    noisy = means + settings.noise * torch.randn(means.shape, generator=generator)
    uniform = 2 * torch.rand(means.shape, generator=generator) - 1
    at_random = torch.rand(len(means), 1, generator=generator) < settings.random_actions
    return uniform.where(at_random, noisy.clamp(-1, 1))


class OffPolicyRunner(Learner):
    rank_local: Collection[str] = ("generators", "replay", "own_parts")

    def __init__(
        self,
        env: GoalEnv,
        settings: OffPolicySettings,
        agent: Ddpg,
        generator: torch.Generator,
        options: dict[str, HerOption],
    ) -> None:
        """An observation passes through `options` in order, and an episode in the reverse order."""
        self.env, self.settings, self.agent, self.generator = env, settings, agent, generator
        self.options, self.samples = options, 0
        self.networks = nn.ModuleDict({"ddpg": agent})
        for option in options.values():
            self.networks.update(option.networks())
        self.replay = ReplayBuffer(env, settings.replay)
        self._demos = ReplayBuffer(env, sum(len(demo.observations) for demo in env.demos))
        for demo in env.demos:
            self._demos.add(demo)

    def warm_up(self) -> None:
        if self.env.demos and self.settings.warm_start:
            agent, expert, steps = self.agent, self.env.expert_batch, self.settings.warm_start
            clone(agent.actor, expert, Gaussian(), steps, self.generator, agent.group, anneal=True)
            agent.reset_targets()

    def warm_start(self, weights: Weights) -> None:
        self.networks.load_state_dict(weights)
        self.agent.reset_targets()

    @one_thread()
    def iterate(self) -> dict[str, float]:
        """Play some episodes, and learn from all that are kept."""
        episodes, samples = self.env.play(self._behaviour_policy())
        samples, diverged = self.agent.group.sum_counts(samples, self.env.num_envs - len(episodes))
        self.samples += samples
        logs: dict[str, float] = {"diverged": diverged}
        for option in self.options.values():
            logs |= option.review(episodes)
        for option in reversed(self.options.values()):
            episodes = [new for episode in episodes for new in option.augment(episode)]
        for episode in episodes:
            self.replay.add(episode)
        updates = max(round(self.settings.updates * samples), 1) if self.replay else 0
        updates = min(self.agent.group.all_counts(updates))
        at_once = min(self.agent.group.all_counts(_DRAWN // self.settings.minibatch))
        for done in range(0, updates, at_once):
            count = min(at_once, updates - done)
            logs |= self._update(count)
            for option in self.options.values():
                logs |= option.learn(count)
        return logs

    def _behaviour_policy(self) -> BehaviourPolicy:
        """For the next episodes: the exploring actor, inside every option."""
        noise_free = torch.zeros(self.env.num_envs, dtype=torch.bool)
        if share := max((option.noise_free_share for option in self.options.values()), default=0):
            noise_free = torch.rand(len(noise_free), generator=self.generator) < share

        def act(timestep: Timestep) -> Tensor:
            means: Tensor = self.agent.actor(timestep.observations)
            noisy = explore(means, self.settings, self.generator)
            return means.where(noise_free[timestep.episodes, None], noisy)

        policy: BehaviourPolicy = act
        for option in reversed(self.options.values()):
            option.begin(self.samples, noise_free)
            policy = partial(option.act, inner=policy)
        return policy

    def _update(self, updates: int) -> dict[str, float]:
        settings = self.settings
        demonstrated = int(settings.demo_share * settings.minibatch) if self._demos else 0
        draw = partial(ReplayBuffer.draw, strategy=settings.strategy, generator=self.generator)
        own = draw(self.replay, updates * (settings.minibatch - demonstrated), settings.relabel)
        for option in self.options.values():
            option.vary(own)
        # A demonstration keeps its goal: its actions would be wrong to clone for a nearer one.
        drawn = [own, draw(self._demos, updates * demonstrated, 0)] if demonstrated else [own]
        batches = [vars(each.in_batches(updates)).values() for each in drawn]
        steps = Transitions(*(torch.cat(columns, dim=1) for columns in zip(*batches, strict=True)))
        return self.agent.update(steps, demonstrated, self.samples)

    def state_dict(self) -> StateDict:
        states = {name: option.state() for name, option in self.options.items()}
        return {
            "samples": self.samples,
            "networks": self.networks.state_dict(),
            "optimisers": optimiser_states(self.agent.optimisers),
            "shared_parts": {name: shared for name, (shared, _) in states.items()},
            "generators": [each.get_state() for each in (self.generator, self.env.generator)],
            "replay": self.replay.state_dict(),
            "own_parts": {name: own for name, (_, own) in states.items()},
        }

    def merge_ranks(self, states: list[StateDict]) -> StateDict:
        replay = self.replay.pooled([state["replay"] for state in states])
        return {"replay": replay, "own_parts": states[0]["own_parts"]}

    def load_state_dict(self, state: StateDict) -> None:
        self.samples = state["samples"]
        self.networks.load_state_dict(state["networks"])
        load_optimisers(self.agent.optimisers, state["optimisers"])
        self.generator.set_state(state["generators"][0])
        self.env.generator.set_state(state["generators"][1])
        self.replay.load_state_dict(state["replay"])
        for name, option in self.options.items():
            option.restore(state["shared_parts"][name], state["own_parts"][name])
