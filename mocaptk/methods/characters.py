"""What the methods that train a character share."""

from dataclasses import dataclass

import torch

from mocaptk.character.character import Character
from mocaptk.envs.material import Material
from mocaptk.envs.protocol import Env
from mocaptk.errors import InputError
from mocaptk.learn.actor_critic import OnPolicySettings
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.learn.ppo import Ppo
from mocaptk.methods.method import Setup
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.protocol import Simulator


@dataclass(frozen=True)
class ClipSettings(OnPolicySettings):
    loop: bool = True
    """Imitate one cycle of a clip that has a loop, for ever. If false, all of it, once."""


def simulator(setup: Setup[Material]) -> Simulator:
    if not setup.warp:
        return CpuSimulator(with_servos(setup), setup.count, setup.physics)
    from mocaptk.sim.warp import WarpSimulator  # an extra

    return WarpSimulator(with_servos(setup), setup.count, setup.physics)


def with_servos(setup: Setup[Material]) -> Character:
    if (character := setup.material.character).muscle_names:
        raise InputError(
            f"Only muscles move the character {character.name}. Use `muscle`, or give "
            "--character default, both to `ingest` and here."
        )
    return character


def ppo_for(env: Env, settings: OnPolicySettings, generator: torch.Generator) -> Ppo:
    return Ppo(settings, sum(env.observation_layout.values()), env.action_scale, generator)


def plain_ppo(env: Env, settings: OnPolicySettings, generator: torch.Generator) -> OnPolicy:
    return OnPolicy(env, ppo_for(env, settings, generator))
