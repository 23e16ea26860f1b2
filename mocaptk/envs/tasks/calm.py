"""CALM's task: move like whichever window of reference a latent stands for."""

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from mocaptk.envs.base import Networks
from mocaptk.envs.character import CharacterEnv, Part, Start
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.references import AmpReference
from mocaptk.envs.rewards import velocity_kernel
from mocaptk.envs.skills.library import SkillLibrary
from mocaptk.envs.skills.styles import Styles
from mocaptk.envs.task import CharacterTask, Observation, Reward
from mocaptk.envs.tasks.amp import StyleSettings, amp_observations, style_task
from mocaptk.settings import table, within

_HOLD_SECONDS = (1 / 3, 5)
"""How long a simulation keeps a window before it draws another."""
_FOREIGN_STARTS = 0.5
"""The share of episodes whose first window is not the one that they start in."""
_TURN_RADIUS = 0.3  # metres: turns an error in rad/s into one in m/s
_POSE_COSTS = {"root_height": 20.0, "up_in_root": 3.0, "joint_angles": 0.5, "hands_and_feet": 3.0}
"""The cost of a squared error in each of the first features of the proprioception."""


@dataclass(frozen=True)
class CalmTaskSettings(StyleSettings):
    styles: dict[str, tuple[str, ...]] = table(("",))
    """The patterns of each style's clips."""
    window: float = within(2.0, 0.3, 10)
    """Seconds of reference that one latent stands for."""
    centred: bool = True
    """Whether a frame's window lies round it, which covers a clip evenly, or starts at it."""
    latent_size: int = within(16, 4, 512)
    """The dimension of the latent that encodes a style."""
    turning: float = within(1.2, 0, 3)
    """Copies of each clip that travels are bent to turn at up to so many rad/s."""
    pace_reward: float = within(0.4, 0, 10)
    """The weight of keeping the window's mean velocity and turn."""
    speed_reward: float = within(0.0, 0, 10)
    """The weight of moving as briskly as the window does, whichever way."""
    guide_reward: float = within(0.4, 0, 10)
    """With no teacher, the weight at first of being near any one pose of the window."""
    aid_samples: int = within(5_000_000, 0, 1e12)
    """Over these samples the guide reward fades out, and changes of window fade in."""


@dataclass(frozen=True, kw_only=True)
class CalmTask(CharacterTask):
    skills: SkillLibrary


def calm_task(
    dataset: MotionDataset, settings: CalmTaskSettings, loop: bool, rewind_after: int
) -> CalmTask:
    motions = dataset.motion_lib(loop, settings.turning)
    styles = Styles.of([clip.name for clip in motions.clips], settings.styles)
    weights = settings.clip_weights(motions)
    skills = SkillLibrary(motions, settings.window, styles, weights, settings.centred)
    layout = motions.sensors.layout
    costs = torch.cat([torch.full((layout[name],), cost) for name, cost in _POSE_COSTS.items()])
    task = CalmTask(**vars(style_task(skills.prior, settings, rewind_after)), skills=skills)
    return replace(
        task,
        commands={"latent": partial(LatentCommand, skills=skills, settings=settings)},
        observations=[*task.observations, Observation(_latent, {"latent": settings.latent_size})],
        rewards={
            **task.rewards,
            "pace": Reward(window_pace, settings.pace_reward),
            "speed": Reward(window_speed, settings.speed_reward),
            "guide": Reward(window_pose, settings.guide_reward, costs),
        },
        extras={
            "amp_observations": _conditioned_observations,
            "window": lambda env: env.last_row,
            "switched": lambda env: env.row != env.last_row,
        },
    )


class LatentCommand(Part):
    """Gives each episode a window to imitate, as its `env.row`, and another from time to time."""

    saved = ("frames_left",)

    def __init__(self, env: CharacterEnv, skills: SkillLibrary, settings: CalmTaskSettings) -> None:
        self.skills = skills.encoded(lambda _: torch.zeros(len(skills.style), settings.latent_size))
        self.frames_left = torch.zeros_like(env.row)
        self.guidance, self._guided_samples = 0.0, settings.aid_samples
        """Falls from 1 to 0 in early training, and is 0 outside training."""

    def prepare(self, env: CharacterEnv, networks: Networks, samples: int | None) -> None:
        self.skills = self.skills.encoded(networks["encoder"])
        if samples is not None and self._guided_samples:
            self.guidance = max(1 - samples / self._guided_samples, 0)

    def reset(self, env: CharacterEnv, start: Start) -> None:
        self._redraw(env, start.ids, _FOREIGN_STARTS)

    def step(self, env: CharacterEnv) -> None:
        if len(ids := (self.frames_left.sub_(1) == 0).nonzero()[:, 0]):
            self._redraw(env, ids, 1)

    def give(self, env: CharacterEnv, windows: Tensor, for_good: bool) -> None:
        """Give every episode one of these: to its end, or until it is due to draw another."""
        env.row = windows.clone()
        if for_good:
            self.frames_left.fill_(-1)

    def reference_observations(self, count: int, generator: torch.Generator) -> Tensor:
        """What `amp_observations` would be for a perfect imitation."""
        skills, prior = self.skills, self.skills.prior
        windows = skills.draw(count, generator)
        history = prior.history(skills.inside(windows, generator, prior.lags[-1]))
        return torch.cat([prior.amp_observations(history), skills.latents[windows]], dim=1)

    def expert_batch(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Observations near the reference, and the actions that aim at its next frame."""
        skills, windows = self.skills, self.skills.draw(count, generator)
        features, actions = skills.prior.expert_batch(skills.inside(windows, generator), generator)
        return torch.cat([features, skills.latents[windows]], dim=1), actions

    def _redraw(self, env: CharacterEnv, ids: Tensor, share: float) -> None:
        low, high = (round(seconds * env.character.fps) for seconds in _HOLD_SECONDS)
        changes = torch.rand(len(ids), generator=env.generator) < share * (1 - self.guidance)
        env.row[ids] = self.skills.draw(len(ids), env.generator).where(changes, env.row[ids])
        self.frames_left[ids] = torch.randint(low, high + 1, ids.shape, generator=env.generator)


def window_pace(env: CharacterEnv) -> Tensor:
    """For keeping the window's mean velocity and turn."""
    skills, window = env.part(LatentCommand).skills, env.last_row
    velocity = env.motions.sensors.velocity(env.proprioception.features)
    turning = env.character.fps * env.part(AmpReference).history[..., -1].mean(1)
    error = (velocity - skills.velocity[window]).abs()
    return velocity_kernel(error + _TURN_RADIUS * (turning - skills.turning[window]).abs())


def window_speed(env: CharacterEnv) -> Tensor:
    """For having kept the window's mean speed, over the last few frames."""
    history = env.part(AmpReference).history
    speed = env.motions.sensors.velocity(history.flatten(0, 1)).abs().view(env.num_envs, -1).mean(1)
    return velocity_kernel((speed - env.part(LatentCommand).skills.speed[env.last_row]).abs())


def window_pose(env: CharacterEnv, costs: Tensor) -> Tensor:
    """For being near any one pose of the window, in early training."""
    command, size = env.part(LatentCommand), len(costs)
    if not command.guidance:
        return torch.zeros(env.num_envs)
    poses = env.motions.proprioception.features[:, :size][command.skills.rows[env.last_row, ::2]]
    errors = poses.sub_(env.proprioception.features[:, None, :size]).square_() @ costs
    return command.guidance * torch.exp(-errors.amin(1))


def _latent(env: CharacterEnv) -> Tensor:
    return env.part(LatentCommand).skills.latents[env.row]


def _conditioned_observations(env: CharacterEnv) -> Tensor:
    latents = env.part(LatentCommand).skills.latents[env.last_row]
    return torch.cat([amp_observations(env), latents], dim=1)
