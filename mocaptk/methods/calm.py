"""CALM (Tessler et al., 2023): AMP, plus an encoder whose latent conditions all the networks."""

from dataclasses import dataclass, replace
from functools import partial

import torch

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.tasks.calm import CalmTask, CalmTaskSettings, LatentCommand, calm_task
from mocaptk.evaluation.calm import CalmEvaluator
from mocaptk.learn.base import Extension, Weights, load_weights
from mocaptk.learn.modules.discriminator import Discriminator
from mocaptk.learn.modules.encoder import Encoder, EncoderSettings, EncoderTraining
from mocaptk.learn.onnx import Network, to_onnx
from mocaptk.learn.policy import ActorPolicy, any_generator
from mocaptk.learn.runners.on_policy import OnPolicyRunner
from mocaptk.methods import motion_prior
from mocaptk.methods.base import Architecture, Method, Preset
from mocaptk.methods.character import ppo_agent, ppo_policy, with_servos
from mocaptk.methods.diagnostics import diagnose
from mocaptk.methods.motion_prior import COMMANDED, TAUGHT, MotionPriorSettings
from mocaptk.pretrained.teachers.calm import CalmMatcher
from mocaptk.settings import within


@dataclass(frozen=True)
class CalmSettings(EncoderSettings, CalmTaskSettings, MotionPriorSettings):
    plain_reward: float = within(0.0, 0, 10)
    """The weight of a second discriminator, which is not told the latent."""


_CLONING_SAMPLES, _CLONING_SAMPLES_A_FRAME, _MOST_CLONING_SAMPLES = 600_000, 350, 10_000_000
_BUDGET = 1.5
"""Times the samples of cloning."""
_TAUGHT = CalmSettings(
    hidden=(384, 256, 128),
    cloning_samples=_CLONING_SAMPLES,
    style_reward=0.5,
    speed_reward=1.0,
    grip_reward=0.2,
    pace_reward=0.0,
    guide_reward=0.0,
    aid_samples=0,
    **TAUGHT,
)
_UNTAUGHT = Preset(
    CalmSettings(hidden=(192, 96), anneal_samples=8_000_000, grip_reward=0.15, **COMMANDED),
    11_500_000,
)


def _preset(dataset: MotionDataset, asked: CalmSettings) -> Preset[CalmSettings]:
    if not asked.cloning_samples:
        return _UNTAUGHT
    frames = sum(clip.frames for clip in dataset.clips)
    samples = min(_CLONING_SAMPLES + _CLONING_SAMPLES_A_FRAME * frames, _MOST_CLONING_SAMPLES)
    preset = Preset(replace(_TAUGHT, cloning_samples=samples), round(_BUDGET * samples))
    return motion_prior.taught(preset, dataset, asked)


def _polish(parent: CalmSettings) -> Preset[CalmSettings]:
    """A teacher's pupil only has more of PPO. With no teacher, the falls that are left need bolder
    steps, and follow their cause by a second or two."""
    if parent.cloning_samples:
        return Preset(replace(parent, tracker_samples=1, cloning_samples=1), 500_000)
    polished = replace(
        parent,
        steps=16,
        minibatch=1000,
        noise=0.1,
        kl=0.08,
        anneal=1.0,
        anneal_samples=1,
        aid_samples=0,
        discount=0.98,
        gae_lambda=0.92,
        grip_reward=0.4,
        style_reward=0.4,
    )
    return Preset(polished, 5_000_000)


def _task(dataset: MotionDataset, settings: CalmSettings) -> CalmTask:
    return calm_task(with_servos(dataset), settings, settings.loop, settings.anneal_samples)


def _learner(
    task: CalmTask, settings: CalmSettings, config: EnvConfig, generator: torch.Generator
) -> OnPolicyRunner:
    env, size, group = task.make(config), settings.latent_size, config.group
    agent, command = ppo_agent(env, settings, config, generator), env.part(LatentCommand)
    reference, extensions = command.reference_observations, dict[str, Extension]()
    extensions["style"] = Discriminator(settings, reference, generator, group, "style", size, True)
    if settings.plain_reward:
        plain = replace(settings, style_reward=settings.plain_reward)
        extensions["plain"] = Discriminator(plain, reference, generator, group, "plain", size)
    extensions["encoder"] = EncoderTraining(settings, task.skills, size, agent)
    matcher = partial(CalmMatcher, skills=task.skills)
    return motion_prior.runner(
        env, agent, extensions, settings, config, matcher, command.expert_batch
    )


def _policy(task: CalmTask, settings: CalmSettings, weights: Weights) -> ActorPolicy:
    layout = task.motions.sensors.layout | {"turn": 1}
    encoder = Encoder(sum(layout.values()), settings.latent_size, any_generator())
    load_weights(encoder, weights, "encoder")

    def export_encoder() -> dict[str, bytes]:
        skills = task.skills.encoded(encoder)
        latents = skills.latents[skills.typicals()].tolist()
        model = Network(
            encoder.encode,
            {"frames": ("window", sum(layout.values()))},
            ("latent", (settings.latent_size,)),
            {"frames": layout, "styles": dict(zip(skills.styles.names, latents, strict=True))},
        )
        return {"encoder": to_onnx(model)}

    policy = ppo_policy(task, settings, weights)
    return replace(policy, networks={"encoder": encoder}, export_others=export_encoder)


CALM = Method(
    preset=Preset(_TAUGHT, round(_BUDGET * _CLONING_SAMPLES)),
    choose_preset=_preset,
    other_defaults=(
        f"Each frame adds {_BUDGET * _CLONING_SAMPLES_A_FRAME:g}, most of them to "
        "`cloning_samples`. Without the pretrained tracker, `tracker_samples` are added. Training "
        "with no teacher gets settings of its own."
    ),
    former={**motion_prior.FORMER, "centred": False, "speed_reward": 0},
    task=_task,
    check=motion_prior.check_teacher,
    learner=_learner,
    policy=_policy,
    evaluator=CalmEvaluator,
    architecture=Architecture("calm", ("hidden", "latent_size", "discriminator_hidden")),
    diagnose=partial(diagnose, cure="speed_reward"),
    polish=_polish,
    runs_on_warp=True,
)
