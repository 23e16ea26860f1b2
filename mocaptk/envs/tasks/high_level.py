"""CALM's high-level task: choose the latents of a frozen low-level controller, to go somewhere."""

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mocaptk.envs.base import Policy
from mocaptk.envs.character import CharacterEnv, Part, Start
from mocaptk.envs.commands import Command, HeadingCommand, LocationCommand, Targets
from mocaptk.envs.events import PushSettings
from mocaptk.envs.proprioception import on_floor
from mocaptk.envs.skills.library import SkillLibrary
from mocaptk.envs.task import Action, CharacterTask, Observation, Reward
from mocaptk.envs.tasks.amp import StyleSettings, style_task
from mocaptk.errors import InputError
from mocaptk.matching.database import STANDING
from mocaptk.settings import one_of, within
from mocaptk.sim.scene import Physics

ACTION_REPEAT = 5
TARGETS = Targets(seconds=(3.0, 6.0), spare_seconds=6.0, radius=0.5)
"""There is room for the wide turns that a style may need."""
HORIZON = 4.0
"""A target that is more metres away than this is only a heading."""

_BONUS = 20.0
"""The reward for reaching a target, in frames of going straight for it."""
_OBSERVED = ("root_height", "up_in_root", "hands_and_feet", "root_velocity", "root_spin")
_TURN_GAIN = 2.0
"""The rad/s at which the expert turns, for each radian that it is off course."""


@dataclass(frozen=True)
class HighLevelSettings(PushSettings):
    task: str = one_of("location", "heading")
    """To go to a place, or to follow a heading."""
    task_reward: float = within(0.5, 0, 10)
    """The weight of making progress."""
    style_reward: float = within(0.5, 0, 10)
    """The weight of the cosine to the nearest latent of the requested style."""


@dataclass(frozen=True, kw_only=True)
class LatentTask(CharacterTask):
    skills: SkillLibrary
    low_level: Policy

    @property
    def travelling(self) -> Tensor:
        """The styles that can be sent somewhere."""
        return (self.skills.speeds > STANDING).nonzero()[:, 0]

    def expert_batch(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Observations, and offsets to the windows of their style that turn towards the goal."""
        skills = self.skills
        styles = self.travelling[torch.randint(len(self.travelling), (count,), generator=generator)]
        typical = skills.typicals()[styles]
        way = HORIZON * torch.randn(count, generator=generator, dtype=torch.complex64)
        turning = _TURN_GAIN * (way / skills.velocity[typical]).angle()
        style = skills.latents[typical]
        costs = 2 * (turning[:, None] - skills.turning).abs() - style @ skills.latents.T
        best = costs.masked_fill_(styles[:, None] != skills.style, torch.inf).argmin(1)
        features = self.motions.proprioception.features[skills.of_styles(styles, generator)]
        return self.high_level_observations(features, style, way), skills.latents[best] - style

    def high_level_observations(self, features: Tensor, style: Tensor, way: Tensor) -> Tensor:
        """`way` is the complex metres that are left to go, in the character's heading."""
        own = [features[:, self.motions.sensors.span[name]] for name in _OBSERVED]
        polar = torch.stack([way.angle(), way.abs().clamp(max=HORIZON)], dim=1)
        return torch.cat([*own, torch.view_as_real(way.sgn()), polar, style], dim=1)


def latent_task(skills: SkillLibrary, low_level: Policy, physics: Physics) -> LatentTask:
    """An action is a latent, for the low-level controller to act on. There is no reward."""
    task, size = style_task(skills.prior, StyleSettings(retries=0), 0), skills.latents.shape[1]

    def pd_targets(env: CharacterEnv, latents: Tensor) -> Tensor:
        env.part(LowLevelController).latent = latents = normalize(latents, dim=1)
        observations = torch.cat([env.proprioception.features, latents], dim=1)
        return task.action.function(env, low_level.act(observations))

    action = Action(pd_targets, {"latent": size}, torch.ones(size))
    latents = replace(
        task, action=action, controller=LowLevelController, extras={}, physics=physics
    )
    return LatentTask(**vars(latents), skills=skills, low_level=low_level)


def high_level_task(latents: LatentTask, settings: HighLevelSettings) -> LatentTask:
    """An action is added to the typical latent of the episode's style."""
    if not len(latents.travelling):
        raise InputError(
            f"No style of this CALM run travels at over {STANDING} m/s, so there is nothing "
            "to direct. Train it with a walk or a run among its clips."
        )
    motions, size = latents.motions, latents.skills.latents.shape[1]
    kind = partial(LocationCommand, targets=TARGETS)
    command = kind if settings.task == "location" else partial(HeadingCommand)
    layout = {name: motions.sensors.layout[name] for name in _OBSERVED}
    layout |= {"direction": 2, "bearing": 1, "distance": 1, "style": size}

    def pd_targets(env: CharacterEnv, offsets: Tensor) -> Tensor:
        return latents.action.function(env, env.part(StyleCommand).latents + offsets)

    return replace(
        latents,
        action=Action(pd_targets, {"latent_offset": size}, torch.ones(size), 2.0, ACTION_REPEAT),
        commands={
            "style": partial(StyleCommand, task=latents),
            "command": lambda env: command(env.num_envs, env.character.fps, None, _style_speed),
        },
        observations=[Observation(partial(_observe, task=latents), layout)],
        rewards={
            "task": Reward(progress, settings.task_reward),
            "style": Reward(style_similarity, settings.style_reward),
        },
        events=settings.events,
    )


class LowLevelController(Part):
    def __init__(self, env: CharacterEnv) -> None:
        self.latent = torch.zeros(env.num_envs, 0)
        """What it was given at the last step."""


class StyleCommand(Part):
    """Gives each episode a random style that travels, or else its own one of `fixed`."""

    saved = ("style",)

    def __init__(self, env: CharacterEnv, task: LatentTask, fixed: Tensor | None = None) -> None:
        self.skills, self._choices, self._fixed = task.skills, task.travelling, fixed
        self._typical = task.skills.latents[task.skills.typicals()]
        self.style = torch.zeros_like(env.row)

    @property
    def latents(self) -> Tensor:
        return self._typical[self.style]

    def reset(self, env: CharacterEnv, start: Start) -> None:
        drawn = torch.randint(len(self._choices), start.ids.shape, generator=env.generator)
        fixed = self._fixed
        self.style[start.ids] = self._choices[drawn] if fixed is None else fixed[start.ids]


def progress(env: CharacterEnv) -> Tensor:
    """From 0 to 1 for the speed along the command, plus a bonus for reaching a target."""
    command = env.part(Command)
    along = (on_floor(env.state.qvel) / command.last_velocity).real.clamp(-1, 1)
    bonus = _BONUS * command.reached if isinstance(command, LocationCommand) else 0
    return (1 + along) / 2 + bonus


def style_similarity(env: CharacterEnv) -> Tensor:
    """The cosine to the nearest latent of the requested style."""
    command = env.part(StyleCommand)
    cosines = env.part(LowLevelController).latent @ command.skills.latents.T
    return cosines.masked_fill_(command.style[:, None] != command.skills.style, 0).amax(1)


def _style_speed(env: CharacterEnv, start: Start) -> Tensor:
    command = env.part(StyleCommand)
    return command.skills.speeds[command.style[start.ids]]


def _observe(env: CharacterEnv, task: LatentTask) -> Tensor:
    command, own = env.part(Command), env.proprioception
    is_target = isinstance(command, LocationCommand)
    way = command.offset if is_target else HORIZON * command.velocity.sgn()
    way = way * torch.exp(-1j * own.heading)
    return task.high_level_observations(own.features, env.part(StyleCommand).latents, way)
