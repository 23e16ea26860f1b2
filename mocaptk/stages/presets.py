"""The settings of the characters' methods, and the defaults and budget that suit its clips."""

from dataclasses import dataclass, replace
from typing import Any

from mocaptk.envs.carrying import CarryingSettings
from mocaptk.envs.directing import DirectingSettings
from mocaptk.envs.errands import ErrandSettings
from mocaptk.envs.latent import LatentSettings
from mocaptk.envs.material import Material
from mocaptk.envs.muscle import EffortSettings
from mocaptk.envs.steering import SteeringSettings
from mocaptk.envs.varied import VariedSettings
from mocaptk.errors import InputError
from mocaptk.learn.actor_critic import OnPolicySettings
from mocaptk.learn.adversarial import AdversarialSettings
from mocaptk.learn.encoder import EncoderSettings
from mocaptk.learn.sampler import SamplerSettings
from mocaptk.matching.controller import MatcherSettings
from mocaptk.motion.rotations import turns_over
from mocaptk.settings import within
from mocaptk.stages.method import Preset


@dataclass(frozen=True)
class ClipSettings(OnPolicySettings):
    loop: bool = True
    """Imitate one cycle of a clip that has a loop, for ever. If false, all of it, once."""


@dataclass(frozen=True)
class TrackSettings(SamplerSettings, VariedSettings, ClipSettings):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.adaptive_sampling and not (self.push or len(self.gaits) > 1):
            raise InputError(
                "adaptive_sampling has nothing to choose from. Set push, or a range of stride, "
                "speed or crouch."
            )
        if self.gaits and not self.loop:
            raise InputError("stride, speed and crouch vary a clip's cycle. Leave out loop=false.")


@dataclass(frozen=True)
class MuscleSettings(EffortSettings, TrackSettings):
    pass


@dataclass(frozen=True)
class CarrySettings(CarryingSettings, OnPolicySettings):
    pass


@dataclass(frozen=True)
class MoverSettings(AdversarialSettings, ClipSettings):
    warm_start: int = within(1000, 0, 1e6)
    """Steps of fitting the policy to aim at the reference's next frame, before any simulation."""
    retries: float = within(0.85, 0, 0.99)
    """The share of falls that are wound back and played again, from `anneal_samples` on."""


@dataclass(frozen=True)
class AmpSettings(ErrandSettings, MoverSettings):
    pass


@dataclass(frozen=True)
class CalmSettings(EncoderSettings, LatentSettings, MoverSettings):
    plain_reward: float = within(0.0, 0, 10)
    """The weight of a second discriminator, which is not told the latent."""


@dataclass(frozen=True)
class DirectSettings(DirectingSettings, OnPolicySettings):
    pass


@dataclass(frozen=True)
class MatchingSettings(MatcherSettings, OnPolicySettings):
    pass


@dataclass(frozen=True)
class SteerSettings(SteeringSettings, MatchingSettings):
    pass


GAIT = Preset(TrackSettings(), 1_500_000)
"""One cycle, whose phase already says what lies ahead."""
_FOCUSED = TrackSettings(adaptive_starts=0.7, episode_seconds=2, rehearsal=0.25)
_SKILL = Preset(replace(_FOCUSED, anneal_samples=3_000_000), 3_000_000)
"""The hard moment is a small part of the clip. With more tolerance, a jump is simply left out."""
_STUNT = Preset(
    replace(
        _FOCUSED,
        episode_seconds=1,
        tolerance=3,
        joint_reward=0.1,
        body_reward=0.7,
        velocity_reward=0.2,
        noise=0.3,
        anneal=0.25,
        anneal_samples=5_000_000,
        gae_lambda=0.95,
    ),
    4_000_000,
)
"""A somersault cannot be left out, and its take-off needs offsets of a radian."""
_BROAD: dict[str, Any] = {
    "hidden": (256, 128),
    "steps": 16,
    "minibatch": 1000,
    "lookahead": 0.4,
}
_LIBRARY = Preset(
    TrackSettings(
        adaptive_starts=0.5, tolerance=1.5, velocity_reward=0.5, anneal_samples=10_000_000, **_BROAD
    ),
    12_000_000,
)
_VARIED = Preset(
    TrackSettings(
        hidden=(192, 96),
        episode_seconds=6,
        tolerance=2,
        discount=0.97,
        gae_lambda=0.9,
        noise=0.15,
        anneal=0.6,
        anneal_samples=3_000_000,
    ),
    3_000_000,
)
"""A push is survived by leaving the reference for a step or two, and that must not end it."""
MUSCLE = Preset(
    MuscleSettings(simulations=125, steps=16, tolerance=1.5, noise=0.1, anneal_samples=1_200_000),
    1_200_000,
)
CARRY = Preset(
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
        anneal_samples=2_500_000,
    ),
    3_000_000,
)
AMP = Preset(AmpSettings(noise=0.15, anneal_samples=1_500_000), 1_500_000)
_MOVING: dict[str, Any] = {
    "noise": 0.15,
    "discount": 0.97,
    "style_reward": 0.5,
    "gradient_penalty": 5.0,
}
ERRANDS = Preset(
    AmpSettings(
        loop=False,
        hidden=(256, 128),
        steps=16,
        minibatch=1000,
        anneal=0.3,
        anneal_samples=4_000_000,
        grip_reward=0.6,
        **_MOVING,
    ),
    6_000_000,
)
CALM = Preset(
    CalmSettings(hidden=(192, 96), anneal_samples=8_000_000, grip_reward=0.15, **_MOVING),
    11_500_000,
)
CALM_POLISH = Preset(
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
DIRECT = Preset(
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
MATCHING = Preset(MatchingSettings(noise=1.5, discount=0.9, gae_lambda=0.7), 1_000_000)
STEER = Preset(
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
        **_BROAD,
    ),
    12_000_000,
)
STEER_POLISH = Preset(
    {"adaptive_starts": 0.7, "episode_seconds": 5, "noise": 0.07, "kl": 0.04}, 7_000_000
)


_ALOFT = 0.3  # metres: in a retargeted cartwheel, the hands may miss the floor by a little


def for_style(material: Material, asked: AmpSettings) -> Preset:
    return AMP if asked.task == "none" else ERRANDS


def for_tracking(material: Material, asked: TrackSettings) -> Preset:
    clips = material.clips
    if len(clips) != 1:
        return _LIBRARY
    if asked.varies:
        return _VARIED
    qpos = clips[0].reference.qpos
    if turns_over(qpos[material.character.place(qpos).clearance.min(axis=1) > _ALOFT, 3:7]):
        return _STUNT
    return GAIT if clips[0].loop else _SKILL
