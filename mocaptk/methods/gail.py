"""GAIL: PPO or TRPO, with a discriminator in place of the reward."""

from dataclasses import dataclass

import torch

from mocaptk.external.assignment import Assignment
from mocaptk.external.stepped import SteppedEnv
from mocaptk.external.trials import IMITATED
from mocaptk.learn.adversarial import AdversarialSettings, Discriminator
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.methods.method import Method, Network, Preset, Setup
from mocaptk.methods.rewarded import AGENTS, STEPPED, SteppedSettings, agent_for, whole_episodes
from mocaptk.settings import one_of, within


@dataclass(frozen=True)
class GailSettings(AdversarialSettings, SteppedSettings):
    algorithm: str = one_of(*AGENTS)
    history: int = within(1, 1, 1000)
    """How many steps the discriminator sees. It is recurrent if that is more than one."""
    warm_start: int = within(0, 0, 1e6)
    """Steps of cloning, before any simulation."""


_PRESET = Preset(
    GailSettings(
        gradient_penalty=1.0, discriminator_rate=2e-3, discriminator_hidden=(64, 64), **STEPPED
    ),
    300_000,
)


def _task(setup: Setup[Assignment], settings: GailSettings) -> SteppedEnv:
    return SteppedEnv(
        setup.material, setup.count, setup.seed, settings.fixed_horizon, settings.history
    )


def _learner(env: SteppedEnv, settings: GailSettings, generator: torch.Generator) -> OnPolicy:
    judges = {"style": Discriminator(settings, env.examples, generator, history=settings.history)}
    agent = agent_for(settings.algorithm, env, settings, generator)
    return OnPolicy(env, agent, judges, (env.lessons, settings.warm_start))


GAIL = Method(
    _PRESET,
    _task,
    _learner,
    lambda _: IMITATED,
    Network("imitator", ("hidden", "history", "discriminator_hidden")),
    whole_episodes(_PRESET),
    demonstrations="needed",
)
