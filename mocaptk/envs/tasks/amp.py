"""AMP's tasks: move in the style of the clips, alone or with a heading or a location to reach."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Ints
from mocaptk.envs import observations, rewards, terminations
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.commands import HeadingCommand, LocationCommand
from mocaptk.envs.events import PushSettings
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.references import AmpReference, MotionPrior
from mocaptk.envs.resets import FailureRewind
from mocaptk.envs.skills.styles import clip_weights
from mocaptk.envs.task import Action, CharacterTask, Reward, Termination
from mocaptk.errors import InputError
from mocaptk.matching.courses import Course
from mocaptk.matching.database import STANDING
from mocaptk.settings import one_of, table, within
from mocaptk.sim.scene import FAST, FINER

_PHYSICS = {"fine": FINER, "fast": FAST}
_COLLAPSED = 0.7
"""An episode ends when the root sinks below this share of its lowest height in any clip."""


@dataclass(frozen=True)
class StyleSettings(PushSettings):
    weights: dict[str, float] = table(1.0, 1e-3, 1e3)
    """How much the clips that match each pattern count. The others count 1."""
    grip_reward: float = within(0.0, 0, 10)
    """The weight of feet that do not slide."""
    retries: float = within(0.85, 0, 0.99)
    """The share of falls that are wound back and played again, late in training."""
    physics: str = one_of(*_PHYSICS)
    """`fine` has steps of 180 Hz and self-collision. `fast` has 60 Hz and none."""

    def clip_weights(self, motions: MotionLib) -> Tensor:
        return torch.tensor(clip_weights([clip.name for clip in motions.clips], self.weights))


@dataclass(frozen=True)
class AmpTaskSettings(StyleSettings):
    task: str = one_of("none", "heading", "location")
    """Only to imitate, to follow a heading and a speed, or to go to a place."""
    task_reward: float = within(0.6, 0, 10)
    """The weight of the task's reward."""


def style_task(prior: MotionPrior, settings: StyleSettings, rewind_after: int) -> CharacterTask:
    """The style reward is the learner's, which it computes from `amp_observations`."""
    motions = prior.motions
    lowest = _COLLAPSED * float(motions.qpos[:, 2].min())
    weights = (prior.weights / motions.lengths)[motions.clip]
    return CharacterTask(
        motions=motions,
        reference=partial(AmpReference, prior=prior),
        action=Action.of_joints(lambda env, offsets: prior.mean_pose + offsets, motions.character),
        observations=[observations.proprioception(motions)],
        rewards={"grip": Reward(rewards.foot_grip, settings.grip_reward)},
        terminations={
            "contact": Termination(terminations.illegal_contact, "fall"),
            "collapse": Termination(terminations.root_below, "fall", height=lowest),
            "time_limit": Termination(terminations.time_limit, "time_out"),
        },
        resets=partial(FailureRewind, weights=weights, share=settings.retries, after=rewind_after),
        events=settings.events,
        extras={"amp_observations": amp_observations},
        physics=_PHYSICS[settings.physics],
    )


def amp_observations(env: CharacterEnv) -> Tensor:
    reference = env.part(AmpReference)
    return reference.prior.amp_observations(reference.history)


class Velocities:
    """How the clips travel: each frame's mean velocity over the next stride. See `Travel`."""

    def __init__(self, motions: MotionLib) -> None:
        self.of_rows = motions.travel(2 * motions.character.fps // 3)
        self.speeds = self.of_rows.abs().numpy(force=True)
        if self.speeds.max() <= STANDING:
            raise InputError(
                f"A heading or a location needs a clip that travels, at over {STANDING} m/s. "
                "Choose walks or runs with --clips."
            )
        self.pace = float(np.median(self.speeds[self.speeds > STANDING]))

    def departure(self, course: Course) -> tuple[Ints, complex, float]:
        row = (self.of_rows - abs(course.departure)).abs().argmin()
        return row[None].numpy(force=True), course.start, float(np.angle(course.departure))


@dataclass(frozen=True, kw_only=True)
class AmpTask(CharacterTask):
    prior: MotionPrior
    velocities: Velocities | None = None
    """For a task with commands."""

    def reference_observations(self, count: int, generator: torch.Generator) -> Tensor:
        """What `amp_observations` would be for a perfect imitation."""
        return self.prior.amp_observations(self.prior.history(self.prior.draw(count, generator)))

    def expert_batch(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Observations near the reference, and the actions that aim at its next frame."""
        rows = self.prior.draw(count, generator)
        features, actions = self.prior.expert_batch(rows, generator)
        if not self.velocities:
            return features, actions
        noise = 0.5 * torch.randn(count, generator=generator, dtype=torch.complex64)
        commands = self.velocities.of_rows[rows] + noise
        commands = observations.command_features(self.motions, features, commands)
        return torch.cat([features, commands], dim=1), actions


def amp_task(motions: MotionLib, settings: AmpTaskSettings, rewind_after: int) -> AmpTask:
    prior, fps = MotionPrior(motions, settings.clip_weights(motions)), motions.character.fps
    task = AmpTask(**vars(style_task(prior, settings, rewind_after)), prior=prior)
    if settings.task == "none":
        return task
    velocities = Velocities(motions)
    command = HeadingCommand if settings.task == "heading" else LocationCommand
    return replace(
        task,
        velocities=velocities,
        commands={"command": lambda env: command(env.num_envs, fps, velocities.speeds)},
        observations=[*task.observations, observations.velocity_command(motions)],
        rewards={**task.rewards, "task": Reward(rewards.command_following, settings.task_reward)},
    )
