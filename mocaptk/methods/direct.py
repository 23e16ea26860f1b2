"""A director: PPO that chooses the latents of a frozen `calm` run."""

from dataclasses import dataclass

import torch

from mocaptk.envs.directing import INTERVAL, DirectingEnv, DirectingSettings
from mocaptk.envs.held import Held
from mocaptk.envs.material import Material
from mocaptk.envs.protocol import Env
from mocaptk.learn.actor_critic import OnPolicySettings
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.learn.ppo import Ppo
from mocaptk.methods.characters import simulator
from mocaptk.methods.method import Method, Network, Preset, Setup
from mocaptk.trials.calm import DIRECTION


@dataclass(frozen=True)
class DirectSettings(DirectingSettings, OnPolicySettings):
    pass


_PRESET = Preset(
    DirectSettings(
        simulations=125,
        minibatch=250,
        noise=0.08,
        kl=0.05,
        discount=0.92,
        gae_lambda=0.8,
    ),
    2_000_000,
)


def _task(setup: Setup[Material], settings: DirectSettings) -> Env:
    assert setup.base
    calm, mover = setup.base
    return Held(DirectingEnv(simulator(setup), calm.windows, mover, settings, setup.seed), INTERVAL)


def _learner(
    env: Held[DirectingEnv], settings: DirectSettings, random: torch.Generator
) -> OnPolicy:
    ppo = Ppo(settings, sum(env.observation_layout.values()), env.action_scale, random, unit=0.3)
    return OnPolicy(env, ppo, warm_start=(env.task.lessons, settings.warm_start))


DIRECT = Method(
    _PRESET,
    _task,
    _learner,
    lambda _: DIRECTION,
    Network("director", ("hidden",)),
    rests_on="calm",
    runs_on_warp=True,
)
