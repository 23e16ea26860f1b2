"""Many styles in one policy: AMP, plus an encoder."""

from dataclasses import dataclass, replace

import torch

from mocaptk.envs.latent import LatentEnv, LatentSettings
from mocaptk.envs.material import Material
from mocaptk.envs.protocol import Env
from mocaptk.envs.repertoire import Repertoire
from mocaptk.envs.styles import Styles, clip_weights
from mocaptk.learn.adversarial import Discriminator
from mocaptk.learn.calm import Calm
from mocaptk.learn.encoder import Encoder, EncoderSettings
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.methods.amp import MOVING, MoverSettings, schedule
from mocaptk.methods.characters import ppo_for, simulator
from mocaptk.methods.method import Method, Network, Preset, Setup
from mocaptk.settings import within
from mocaptk.trials.calm import LATENTS


@dataclass(frozen=True)
class CalmSettings(EncoderSettings, LatentSettings, MoverSettings):
    plain_reward: float = within(0.0, 0, 10)
    """The weight of a second discriminator, which is not told the latent."""


_PRESET = Preset(
    CalmSettings(hidden=(192, 96), anneal_samples=8_000_000, grip_reward=0.15, **MOVING),
    11_500_000,
)
_POLISH = Preset(
    {
        "steps": 16,
        "minibatch": 1000,
        "noise": 0.1,
        "kl": 0.08,
        "anneal": 1,
        "anneal_samples": 1,
        "aid_samples": 0,
        "discount": 0.98,
        "gae_lambda": 0.92,
        "grip_reward": 0.4,
        "style_reward": 0.4,
    },
    5_000_000,
)
"""The falls that are left need bolder steps, and follow their cause by a second or two."""


def _task(setup: Setup[Material], settings: CalmSettings) -> Env:
    library = setup.material.library(settings.loop, settings.turning)
    names = [clip.name for clip in library.clips]
    styles = Styles.of(names, settings.styles)
    weights = torch.tensor(clip_weights(names, settings.weights))
    repertoire = Repertoire(setup.material.character, library, settings.window, styles, weights)
    return LatentEnv(simulator(setup), repertoire, settings, setup.seed)


def _learner(env: LatentEnv, settings: CalmSettings, generator: torch.Generator) -> OnPolicy:
    size, ppo = settings.latent_size, ppo_for(env, settings, generator)
    judges = {"style": Discriminator(settings, env.examples, generator, size, conditional=True)}
    if settings.plain_reward:
        plain = replace(settings, style_reward=settings.plain_reward)
        judges["plain"] = Discriminator(plain, env.examples, generator, size)
    encoder = Encoder(settings, env.windows, size, generator)
    return Calm(
        env, ppo, judges, (env.lessons, settings.warm_start), schedule(env, settings), encoder
    )


CALM = Method(
    _PRESET,
    _task,
    _learner,
    lambda _: LATENTS,
    Network("encoded", ("hidden", "latent_size", "discriminator_hidden")),
    polish=_POLISH,
    runs_on_warp=True,
)
