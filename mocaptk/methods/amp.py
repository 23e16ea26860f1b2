"""AMP: PPO, plus a reward from a discriminator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from mocaptk.envs.errands import ErrandEnv, ErrandSettings
from mocaptk.envs.latent import LatentEnv
from mocaptk.envs.material import Material
from mocaptk.envs.protocol import Env
from mocaptk.envs.style import StyleEnv
from mocaptk.envs.styles import clip_weights
from mocaptk.learn.adversarial import AdversarialSettings, Discriminator
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.methods.characters import ClipSettings, ppo_for, simulator
from mocaptk.methods.method import Method, Network, Preset, Setup
from mocaptk.settings import within
from mocaptk.trials.commands import ERRANDS
from mocaptk.trials.imitation import IMITATION


@dataclass(frozen=True)
class MoverSettings(AdversarialSettings, ClipSettings):
    warm_start: int = within(1000, 0, 1e6)
    """Steps of fitting the policy to aim at the reference's next frame, before any simulation."""
    retries: float = within(0.85, 0, 0.99)
    """The share of falls that are wound back and played again, from `anneal_samples` on."""


@dataclass(frozen=True)
class AmpSettings(ErrandSettings, MoverSettings):
    pass


_PLAIN = Preset(AmpSettings(noise=0.15, anneal_samples=1_500_000), 1_500_000)
MOVING: dict[str, Any] = {
    "noise": 0.15,
    "discount": 0.97,
    "style_reward": 0.5,
    "gradient_penalty": 5.0,
}
_WITH_TASK = Preset(
    AmpSettings(
        loop=False,
        hidden=(256, 128),
        steps=16,
        minibatch=1000,
        anneal=0.3,
        anneal_samples=4_000_000,
        grip_reward=0.6,
        **MOVING,
    ),
    6_000_000,
)


def _suited(material: Material, asked: AmpSettings) -> Preset:
    return _PLAIN if asked.task == "none" else _WITH_TASK


def _task(setup: Setup[Material], settings: AmpSettings) -> Env:
    library = setup.material.library(settings.loop)
    weights = torch.tensor(clip_weights([clip.name for clip in library.clips], settings.weights))
    if settings.task == "none":
        return StyleEnv(simulator(setup), library, weights, settings, setup.seed)
    return ErrandEnv(simulator(setup), library, weights, settings, setup.seed)


def _learner(env: StyleEnv, settings: AmpSettings, generator: torch.Generator) -> OnPolicy:
    judges = {"style": Discriminator(settings, env.examples, generator)}
    aids = (env.lessons, settings.warm_start), schedule(env, settings)
    return OnPolicy(env, ppo_for(env, settings, generator), judges, *aids)


def schedule(env: StyleEnv, settings: MoverSettings) -> Callable[[int], None]:
    def follow(samples: int) -> None:
        env.retries.share = settings.retries * (samples >= settings.anneal_samples)
        if isinstance(env, LatentEnv):
            env.ease(samples)

    return follow


AMP = Method(
    _PLAIN,
    _task,
    _learner,
    lambda settings: IMITATION if settings.task == "none" else ERRANDS,
    Network("mover", ("hidden", "task", "discriminator_hidden")),
    _suited,
    runs_on_warp=True,
)
