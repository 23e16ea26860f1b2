"""A Gymnasium environment as a task."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mocaptk.envs.base import EnvConfig, Layout
from mocaptk.envs.gym.adapter import GymAdapter
from mocaptk.envs.gym.registry import Gym, make, physics_of
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.errors import InputError, require_extra


@dataclass(frozen=True)
class GymTask:
    spec: GymSpec
    fixed_horizon: bool = False
    history: int = 0
    """If this is not 0, the reward is withheld, and a discriminator sees this many steps."""
    wrappers: Sequence[Callable[[Gym], Gym]] = ()
    """For every copy of the environment. They leave its spaces as they are."""

    @property
    def observation_layout(self) -> Layout:
        return self.spec.spaces.observation_layout

    @property
    def action_layout(self) -> Layout:
        return self.spec.spaces.action_layout

    def make(self, config: EnvConfig) -> GymAdapter:
        return GymAdapter(self.spec, config, self.copy, self.history)

    def copy(self, **options: str) -> Gym:
        """One copy of the environment, as it is played here."""
        env = make(self.spec.name, self.fixed_horizon, **options)
        for wrapper in self.wrappers:
            env = wrapper(env)
        return env

    def drawable_copy(self) -> Gym:
        """We draw a MuJoCo scene ourselves. Any other environment is asked to draw itself."""
        probe = self.spec.probe
        if physics_of(probe):
            return self.copy()
        if "rgb_array" not in probe.metadata.get("render_modes", ()):
            raise InputError(
                f"{self.spec.name} cannot be filmed. Give it the render mode rgb_array."
            )
        if type(probe.unwrapped).__module__.startswith("gymnasium."):
            require_extra("robotics", "pygame-ce", "pygame")
        headless = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
        os.environ |= headless | {"PYGAME_HIDE_SUPPORT_PROMPT": "1"} | dict(os.environ)
        return self.copy(render_mode="rgb_array")
