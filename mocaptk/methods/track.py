"""Tracking (DeepMimic, Peng et al., 2018): PPO, with defaults that suit the clips."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.task import CharacterTask
from mocaptk.envs.tasks.tracking import VariedSettings, varied_task
from mocaptk.errors import InputError
from mocaptk.evaluation.imitation import ImitationEvaluator
from mocaptk.learn.base import Extension
from mocaptk.learn.modules.sampler import AdaptiveSampler, SamplerSettings
from mocaptk.learn.runners.on_policy import OnPolicyRunner
from mocaptk.methods.base import Architecture, Method, Preset
from mocaptk.methods.character import ClipSettings, ppo_agent, ppo_policy, with_servos
from mocaptk.motion.rotations import turns_over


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


_GAIT = Preset(TrackSettings(), 1_500_000)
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
BROAD: dict[str, Any] = {
    "hidden": (256, 128),
    "steps": 16,
    "minibatch": 1000,
    "lookahead": 0.4,
}
_LIBRARY = Preset(
    TrackSettings(
        adaptive_starts=0.5, tolerance=1.5, velocity_reward=0.5, anneal_samples=10_000_000, **BROAD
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
_ALOFT = 0.3  # metres: in a retargeted cartwheel, the hands may miss the floor by a little


def _preset(dataset: MotionDataset, asked: TrackSettings) -> Preset[TrackSettings]:
    clips = dataset.clips
    if len(clips) != 1:
        return _LIBRARY
    if asked.varies:
        return _VARIED
    qpos = clips[0].reference.qpos
    if turns_over(qpos[dataset.character.place(qpos).clearance.min(axis=1) > _ALOFT, 3:7]):
        return _STUNT
    return _GAIT if clips[0].loop else _SKILL


def _task(dataset: MotionDataset, settings: TrackSettings) -> CharacterTask:
    return varied_task(with_servos(dataset), settings, settings.loop)


def tracking_learner(
    task: CharacterTask,
    settings: TrackSettings,
    config: EnvConfig,
    generator: torch.Generator,
    **extensions: Extension,
) -> OnPolicyRunner:
    env = task.make(config)
    agent = ppo_agent(env, settings, config, generator)
    if settings.adaptive_sampling:
        size = sum(settings.ranging)
        extensions["sampler"] = AdaptiveSampler(settings, size, generator, config.group)
    return OnPolicyRunner(env, agent, extensions)


TRACKER = Architecture("tracker", ("hidden", "lookahead"), sees_reference=True)
TRACK = Method(
    preset=_GAIT,
    choose_preset=_preset,
    other_defaults=(
        f"That is for one gait. A skill gets {_SKILL.samples:,}, a somersault {_STUNT.samples:,}, "
        f"variations or pushes {_VARIED.samples:,} and several clips {_LIBRARY.samples:,}, each "
        "with settings of its own."
    ),
    task=_task,
    learner=tracking_learner,
    policy=ppo_policy,
    evaluator=ImitationEvaluator,
    architecture=TRACKER,
    runs_on_warp=True,
)
