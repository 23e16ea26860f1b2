"""Carrying a box: PPO, tracking a haul."""

from dataclasses import dataclass

from mocaptk.envs.carrying import CarryingEnv, CarryingSettings
from mocaptk.envs.material import Material
from mocaptk.envs.protocol import Env
from mocaptk.learn.actor_critic import OnPolicySettings
from mocaptk.methods.characters import plain_ppo, with_servos
from mocaptk.methods.method import Method, Network, Preset, Setup
from mocaptk.sim.boxes import BoxSimulator
from mocaptk.trials.carry import CARRYING


@dataclass(frozen=True)
class CarrySettings(CarryingSettings, OnPolicySettings):
    pass


_PRESET = Preset(
    CarrySettings(
        hidden=(192, 96),
        adaptive_starts=0.5,
        episode_seconds=3,
        rehearsal=0.25,
        tolerance=1.5,
        joint_reward=0.1,
        body_reward=0.2,
        velocity_reward=0.15,
        discount=0.96,
        anneal_samples=2_000_000,
    ),
    2_000_000,
)


def _task(setup: Setup[Material], settings: CarrySettings) -> Env:
    character, job = with_servos(setup), setup.material.job(settings)
    sim = BoxSimulator(character, setup.count, setup.physics, job.furniture)
    return CarryingEnv(sim, job, settings, setup.seed)


CARRY = Method(
    _PRESET, _task, plain_ppo, lambda _: CARRYING, Network("carrier", ("hidden", "lookahead"))
)
