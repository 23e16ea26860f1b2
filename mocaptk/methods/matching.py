"""Steering motion matching: by its query, or as a simulated character that tracks it."""

from dataclasses import dataclass

from mocaptk.envs.material import Material
from mocaptk.envs.protocol import Env
from mocaptk.envs.reaching import ReachingEnv
from mocaptk.envs.steering import SteeringEnv, SteeringSettings
from mocaptk.learn.actor_critic import OnPolicySettings
from mocaptk.matching.controller import Matcher, MatcherSettings
from mocaptk.methods.characters import plain_ppo, simulator
from mocaptk.methods.method import Method, Network, Preset, Setup
from mocaptk.methods.track import BROAD, TRACKER
from mocaptk.trials.commands import STEERING
from mocaptk.trials.reaching import REACHING


@dataclass(frozen=True)
class MatchingSettings(MatcherSettings, OnPolicySettings):
    pass


@dataclass(frozen=True)
class SteerSettings(SteeringSettings, MatchingSettings):
    pass


_MATCHING = Preset(MatchingSettings(noise=1.5, discount=0.9, gae_lambda=0.7), 1_000_000)
_STEER = Preset(
    SteerSettings(
        assist=0.4,
        adaptive_starts=0.3,
        tolerance=2.5,
        joint_reward=0.2,
        body_reward=0.3,
        velocity_reward=0.1,
        discount=0.97,
        anneal=0.3,
        anneal_samples=8_000_000,
        **BROAD,
    ),
    12_000_000,
)
_STEER_POLISH = Preset(
    {"adaptive_starts": 0.7, "episode_seconds": 5, "noise": 0.07, "kl": 0.04}, 7_000_000
)


def _matcher(setup: Setup[Material], settings: MatcherSettings) -> Matcher:
    return Matcher(setup.material.database(settings.features), setup.count, settings.assist)


def _reaching(setup: Setup[Material], settings: MatchingSettings) -> Env:
    return ReachingEnv(_matcher(setup, settings), setup.seed)


def _steering(setup: Setup[Material], settings: SteerSettings) -> Env:
    library = setup.material.library(loop=False)
    return SteeringEnv(simulator(setup), library, _matcher(setup, settings), settings, setup.seed)


MATCHING = Method(
    _MATCHING, _reaching, plain_ppo, lambda _: REACHING, Network("nudger", ("hidden", "features"))
)
STEER = Method(_STEER, _steering, plain_ppo, lambda _: STEERING, TRACKER, polish=_STEER_POLISH)
