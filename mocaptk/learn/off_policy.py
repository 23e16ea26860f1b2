"""The off-policy loop. HER is this with DDPG, and a buffer that relabels goals."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from mocaptk import ranks
from mocaptk.envs.protocol import GoalTask, Moment, Pilot, Policy, Trajectory
from mocaptk.learn.actions import Gaussian
from mocaptk.learn.cloning import clone
from mocaptk.learn.ddpg import Ddpg
from mocaptk.learn.parts.part import Part
from mocaptk.learn.replay import STRATEGIES, Replay, Steps
from mocaptk.learn.threads import one_thread
from mocaptk.settings import one_of, within

_DRAWN = 1 << 16
"""The most rows that are drawn at once."""


@dataclass(frozen=True)
class OffPolicySettings:
    simulations: int = within(4, 1, 1024)
    """Episodes between updates."""
    updates: float = within(0.25, 1e-3, 100)
    """For each sample."""
    minibatch: int = within(256, 8, _DRAWN)
    replay: int = within(1_000_000, 1000, 1e8)
    """How many steps are kept."""
    strategy: str = one_of(*STRATEGIES)
    relabel: float = within(0.8, 0, 1)
    """The share of steps that get another goal."""
    demo_share: float = within(0.25, 0, 0.9)
    """Of each minibatch, if there are demonstrations."""
    warm_start: int = within(2000, 0, 1e6)
    """Steps of cloning them, before any simulation."""
    noise: float = within(0.2, 0, 2)
    """The deviation of exploration, as a share of half the action's range."""
    random_actions: float = within(0.3, 0, 1)
    """The share that are drawn uniformly instead."""


def explored(means: Tensor, settings: OffPolicySettings, random: torch.Generator) -> Tensor:
    """(rows, actions) with noise, and some rows drawn at random instead."""
    noisy = means + settings.noise * torch.randn(means.shape, generator=random)
    uniform = 2 * torch.rand(means.shape, generator=random) - 1
    at_random = torch.rand(len(means), 1, generator=random) < settings.random_actions
    return uniform.where(at_random, noisy.clamp(-1, 1))


class OffPolicy:
    own = ("generators", "replay", "own_parts")

    def __init__(
        self,
        task: GoalTask,
        settings: OffPolicySettings,
        agent: Ddpg,
        generator: torch.Generator,
        parts: Mapping[str, Part],
    ) -> None:
        """An observation passes through `parts` in order, and an episode in the reverse order."""
        self.task, self.settings, self.agent, self.generator = task, settings, agent, generator
        self.parts, self.samples = parts, 0
        self.networks = nn.ModuleDict({"ddpg": agent})
        for part in parts.values():
            self.networks.update(part.networks())
        self.replay = Replay(task, settings.replay)
        self._demos = Replay(task, sum(len(demo.observations) for demo in task.demos))
        for demo in task.demos:
            self._demos.add(demo)

    def policy_for(self, env: object) -> Policy:
        policy: Policy = self.agent.policy
        for part in reversed(list(self.parts.values())):
            policy = part.finish(policy)
        return policy

    def warm_up(self) -> None:
        if self.task.demos and self.settings.warm_start:
            agent, steps = self.agent, self.settings.warm_start
            clone(agent.actor, self.task.lessons, Gaussian(), steps, self.generator)
            agent.start_over()

    def take_over(self, networks: dict[str, Any]) -> None:
        self.networks.load_state_dict(networks)
        self.agent.start_over()

    @one_thread()
    def iterate(self) -> dict[str, float]:
        """Play some episodes, and learn from all that are kept."""
        episodes, samples = self.task.play(self._pilot())
        samples, diverged = ranks.tally(samples, self.task.count - len(episodes))
        self.samples += samples
        figures: dict[str, float] = {"diverged": diverged}
        for part in self.parts.values():
            figures |= part.review(episodes)
        for episode in self._retold(episodes):
            self.replay.add(episode)
        updates = max(round(self.settings.updates * samples), 1) if self.replay else 0
        updates, at_once = (
            min(ranks.every(n)) for n in (updates, _DRAWN // self.settings.minibatch)
        )
        for done in range(0, updates, at_once):
            count = min(at_once, updates - done)
            figures |= self._update(count)
            for part in self.parts.values():
                figures |= part.learn(count)
        return figures

    def _pilot(self) -> Pilot:
        """For the next episodes: the exploring actor, inside every part."""
        calm = torch.zeros(self.task.count, dtype=torch.bool)
        if share := max((part.calm_share for part in self.parts.values()), default=0):
            calm = torch.rand(len(calm), generator=self.generator) < share

        def explore(moment: Moment) -> Tensor:
            means: Tensor = self.agent.actor(moment.observations)
            noisy = explored(means, self.settings, self.generator)
            return means.where(calm[moment.episodes, None], noisy)

        pilot: Pilot = explore
        for part in reversed(list(self.parts.values())):
            part.begin(self.samples, calm)
            pilot = partial(part.act, inner=pilot)
        return pilot

    def _retold(self, episodes: list[Trajectory]) -> list[Trajectory]:
        for part in reversed(list(self.parts.values())):
            episodes = [told for episode in episodes for told in part.retell(episode)]
        return episodes

    def _update(self, updates: int) -> dict[str, float]:
        settings = self.settings
        demonstrated = int(settings.demo_share * settings.minibatch) if self._demos else 0
        # A demonstration keeps its goal: its actions would be wrong to clone for a nearer one.
        own = self.replay, settings.minibatch - demonstrated, settings.relabel
        batches = []
        for source, rows, relabel in [own] + [(self._demos, demonstrated, 0.0)] * bool(
            demonstrated
        ):
            drawn = source.draw(updates * rows, relabel, settings.strategy, self.generator)
            batches.append(vars(drawn.in_batches(updates)).values())
        steps = Steps(*(torch.cat(columns, dim=1) for columns in zip(*batches, strict=True)))
        return self.agent.update(steps, demonstrated)

    def state_dict(self) -> dict[str, Any]:
        """All that the next iteration depends on."""
        states = {name: part.state() for name, part in self.parts.items()}
        return {
            "samples": self.samples,
            "networks": self.networks.state_dict(),
            "optimisers": self.agent.optimiser_states(),
            "shared_parts": {name: shared for name, (shared, _) in states.items()},
            "generators": [each.get_state() for each in (self.generator, self.task.generator)],
            "replay": self.replay.state_dict(),
            "own_parts": {name: own for name, (_, own) in states.items()},
        }

    def inherited(self, states: list[dict[str, Any]]) -> dict[str, Any]:
        replay = self.replay.pooled([state["replay"] for state in states])
        return {"replay": replay, "own_parts": states[0]["own_parts"]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.samples = state["samples"]
        self.networks.load_state_dict(state["networks"])
        self.agent.load_optimisers(state["optimisers"])
        self.generator.set_state(state["generators"][0])
        self.task.generator.set_state(state["generators"][1])
        self.replay.load_state_dict(state["replay"])
        for name, part in self.parts.items():
            part.restore(state["shared_parts"][name], state["own_parts"][name])
