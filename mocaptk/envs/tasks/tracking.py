"""Tracking, as in DeepMimic: follow a reference frame by frame, with or without variations."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from torch import Tensor

from mocaptk.envs import observations, rewards, terminations
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.events import PushSettings
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.references import TrackingReference
from mocaptk.envs.resets import ReferenceStateInit, VariedInit
from mocaptk.envs.task import Action, CharacterTask, Reward, Termination
from mocaptk.errors import InputError
from mocaptk.matching.database import STANDING
from mocaptk.retarget.edit.vary import varied
from mocaptk.settings import within

Gait = tuple[float, ...]
"""Stride, speed and crouch."""

_RECORDED: Gait = (1.0, 1.0, 0.0)
_LEVELS = 5
"""Gaits are made for so many values of each parameter that has a range."""


@dataclass(frozen=True)
class TrackingSettings(PushSettings):
    lookahead: float = within(0.0, 0, 2)
    """The policy sees the reference this many seconds ahead, and half as far."""
    adaptive_starts: float = within(0.0, 0, 1)
    """The share of episodes that start where others have been failing."""
    episode_seconds: float = within(10.0, 0.1, 1e4)
    """In training. Short episodes keep the samples near the starts that were chosen."""
    rehearsal: float = within(0.0, 0, 1)
    """The share of simulations that play their clips from the first frame instead, and to the end.
    They meet the states that errors build up to, which short episodes never do."""
    tolerance: float = within(1.0, 0.1, 10)
    """How large an error still earns a reward, and does not end the episode. A hard skill gets
    nowhere unless a poor attempt is told from a hopeless one."""
    joint_reward: float = within(0.3, 0, 10)
    """The weight of tracking the joints' angles."""
    body_reward: float = within(0.4, 0, 10)
    """The weight of tracking the bodies' positions and the root's height."""
    velocity_reward: float = within(0.3, 0, 10)
    """The weight of tracking the root's velocity."""

    @property
    def reset_options(self) -> dict[str, float]:
        """The arguments of `ReferenceStateInit`."""
        seconds, adaptive = self.episode_seconds, self.adaptive_starts
        return {"adaptive": adaptive, "rehearsal": self.rehearsal, "seconds": seconds}


def tracking_task(motions: MotionLib, settings: TrackingSettings) -> CharacterTask:
    tolerance = settings.tolerance
    return CharacterTask(
        motions=motions,
        reference=TrackingReference,
        heading=_heading,
        action=Action.of_joints(offset_from_reference, motions.character),
        observations=[
            observations.proprioception(motions),
            observations.reference_ahead(motions, settings.lookahead),
            observations.tracking_error(motions),
        ],
        rewards={
            "joint": Reward(rewards.joint_tracking, settings.joint_reward, tolerance),
            "body": Reward(rewards.body_tracking, settings.body_reward, tolerance),
            "velocity": Reward(rewards.velocity_tracking, settings.velocity_reward, tolerance),
        },
        terminations={
            "contact": Termination(terminations.illegal_contact, "fall"),
            "lost": Termination(terminations.body_error, "fall", limit=0.5),
            "body": Termination(terminations.body_error, "failure", limit=0.35 * tolerance),
            "height": Termination(terminations.root_height_error, "failure", limit=0.5),
            # Without this, a run is learned as a jog.
            "velocity": Termination(terminations.root_velocity_error, "failure", limit=tolerance),
            "time_limit": Termination(terminations.time_limit, "time_out"),
            "clip_end": Termination(terminations.clip_end, "time_out"),
        },
        resets=lambda env: ReferenceStateInit(env, None, **settings.reset_options),
        events=settings.events,
    )


def offset_from_reference(env: CharacterEnv, actions: Tensor) -> Tensor:
    """An action is an offset in radians from the reference's next pose."""
    return env.motions.targets.pd_targets(env.part(TrackingReference).targets) + actions


def _heading(env: CharacterEnv) -> Tensor:
    return env.motions.targets.heading(env.part(TrackingReference).targets, env.state.qpos)


@dataclass(frozen=True)
class VariedSettings(TrackingSettings):
    stride: tuple[float, ...] = within((1.0,), 0.4, 1.6)
    """A multiple of the clip's: one value, or the least and the most."""
    speed: tuple[float, ...] = within((1.0,), 0.4, 1.6)
    """A multiple of the clip's, given as `stride` is."""
    crouch: tuple[float, ...] = within((0.0,), 0, 0.3)
    """Metres by which the hips are lowered, given as `stride` is."""

    def __post_init__(self) -> None:
        for name in ("stride", "speed", "crouch"):
            if len(values := getattr(self, name)) > 2:
                raise InputError(f"{name} takes one number, or two for a range, not {values}.")

    @property
    def levels(self) -> list[list[float]]:
        """The values that each parameter of a gait takes."""
        ranges = self.stride, self.speed, self.crouch
        return [np.unique(np.linspace(min(r), max(r), _LEVELS).round(2)).tolist() for r in ranges]

    @property
    def gaits(self) -> tuple[Gait, ...]:
        """Empty if the clip is left as it is. The nearest to the recording comes first."""
        gaits = sorted(product(*self.levels), key=lambda g: np.abs(np.subtract(g, _RECORDED)).sum())
        return () if gaits == [_RECORDED] else tuple(gaits)

    @property
    def ranging(self) -> list[bool]:
        """Which of stride, speed, crouch and push differ from one episode to another."""
        return [len(values) > 1 for values in self.levels] + [self.push > 0]

    @property
    def varies(self) -> bool:
        return bool(self.gaits or self.push)


def varied_task(dataset: MotionDataset, settings: VariedSettings, loop: bool) -> CharacterTask:
    """Tracking, in which each episode may have a gait and a strength of push of its own."""
    gaits, grid = settings.gaits, None
    task = tracking_task(
        _variations(dataset, gaits) if gaits else dataset.motion_lib(loop), settings
    )
    # A character with muscles always draws parameters, so that its seeds keep their episodes.
    if not (settings.varies or dataset.character.muscle_names):
        return task
    if gaits:
        grid = torch.tensor([gaits.index(gait) for gait in product(*settings.levels)])
        grid = grid.view([len(values) for values in settings.levels])
    ranging = torch.tensor(settings.ranging)
    return replace(
        task,
        resets=lambda env: VariedInit(env, grid, ranging, **settings.reset_options),
        extras={"parameters": lambda env: env.part(VariedInit).parameters[:, ranging]},
    )


def _variations(dataset: MotionDataset, gaits: tuple[Gait, ...]) -> MotionLib:
    character, clips = dataset.character, dataset.clips
    if len(clips) != 1 or not clips[0].loop or clips[0].speed <= STANDING:
        raise InputError(
            "stride, speed and crouch vary one walk or run that loops. Choose one with --clips."
        )
    return MotionLib(character, [varied(character, clips[0], *gait) for gait in gaits])
