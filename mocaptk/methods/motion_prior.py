"""What AMP and CALM share: their settings and their teacher."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from torch import Tensor

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.references import AmpReference
from mocaptk.envs.task import CharacterTask
from mocaptk.learn.algorithms.actor_critic import ActorCritic
from mocaptk.learn.algorithms.bc import ExpertBatch
from mocaptk.learn.base import Extension
from mocaptk.learn.modules.discriminator import AdversarialSettings
from mocaptk.learn.runners.on_policy import OnPolicyRunner
from mocaptk.learn.runners.taught import CloningSettings, TaughtRunner
from mocaptk.methods.base import Preset
from mocaptk.methods.character import ClipSettings
from mocaptk.pretrained import tracker
from mocaptk.pretrained.teachers.frames import FrameDatabase
from mocaptk.pretrained.teachers.training import untrained_tracker
from mocaptk.settings import within

_TRACKER_SAMPLES, _TRACKER_SAMPLES_A_FRAME, _MOST_TRACKER_SAMPLES = 200_000, 700, 4_000_000


@dataclass(frozen=True)
class MotionPriorSettings(CloningSettings, AdversarialSettings, ClipSettings):
    pretrained: bool = True
    """Whether the pretrained tracker teaches, where the character allows it."""
    tracker_samples: int = within(_TRACKER_SAMPLES, 1, 1e12)
    """If it does not, a tracker is first trained on the clips for so many samples."""
    warm_start: int = within(1000, 0, 1e6)
    """With no teacher, steps of fitting the policy to aim at the reference's next frame."""


FORMER = {"cloning_samples": 0, "physics": "fast"}
TAUGHT: dict[str, Any] = {
    "simulations": 128,
    "steps": 32,
    "epochs": 1,
    "minibatch": 1024,
    "discount": 0.98,
    "gae_lambda": 0.9,
    "noise": 0.05,
    "kl": 0.03,
    "anneal": 1.0,
    "anneal_samples": 1,
}
"""PPO refines a policy that already works, so it explores little and takes small steps."""
COMMANDED: dict[str, Any] = {
    "noise": 0.15,
    "discount": 0.97,
    "style_reward": 0.5,
    "gradient_penalty": 5.0,
}
"""The settings for a policy that has no teacher, and more to do than to imitate."""

_Settings = TypeVar("_Settings", bound=MotionPriorSettings)
Matcher = Callable[[CharacterEnv, Tensor], Tensor]
"""From the simulated states to the `FrameDatabase.targets` that the tracker is to follow."""


def taught(
    preset: Preset[_Settings], dataset: MotionDataset, asked: _Settings
) -> Preset[_Settings]:
    """Where the pretrained tracker cannot teach, the budget grows by the training of another."""
    if asked.pretrained and tracker.fits(dataset.character):
        return replace(preset, stages=["cloning_samples"])
    frames = sum(clip.frames for clip in dataset.clips)
    samples = min(_TRACKER_SAMPLES + _TRACKER_SAMPLES_A_FRAME * frames, _MOST_TRACKER_SAMPLES)
    settings = replace(preset.settings, pretrained=False, tracker_samples=samples)
    return Preset(settings, preset.samples + samples, ["tracker_samples", "cloning_samples"])


def check_teacher(task: CharacterTask, settings: MotionPriorSettings) -> None:
    if settings.cloning_samples and settings.pretrained:
        tracker.require_fit(task.motions.character)


def runner(
    env: CharacterEnv,
    agent: ActorCritic,
    extensions: Mapping[str, Extension],
    settings: MotionPriorSettings,
    config: EnvConfig,
    matcher: Callable[[FrameDatabase], Matcher],
    expert_batch: ExpertBatch,
) -> OnPolicyRunner:
    """A teacher follows the `matcher`. With none, the policy starts from the `expert_batch`."""
    if not settings.cloning_samples:
        return OnPolicyRunner(env, agent, extensions, (expert_batch, settings.warm_start))
    frames, prior, trained = FrameDatabase(env.motions), env.part(AmpReference).prior, None
    if not settings.pretrained:
        trained = untrained_tracker(
            frames, prior, settings.tracker_samples, config, agent.generator
        )
    act, match = (
        trained.networks["policy"] if trained else tracker.tracker_policy().act,
        matcher(frames),
    )

    def teacher() -> Tensor:
        states = frames.measure(env)
        return frames.pd_targets(act, states, match(env, states)) - prior.mean_pose

    return TaughtRunner(env, agent, extensions, settings, teacher, trained)
