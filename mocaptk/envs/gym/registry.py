"""Makes a Gymnasium environment from its ID, or says why it cannot."""

import importlib
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium
import mujoco

from mocaptk.character.character import silence_mujoco
from mocaptk.errors import InputError, MocaptkError, require_extra

HORIZON = 1000
"""Steps, for an environment that has no time limit of its own."""
ABSORBED = "absorbed"
"""In the info of an episode that has ended, and is being held to a fixed horizon."""
UNSAFE = "over_force_limit"
"""In the info of every step under a force limit: whether it was over."""
SUCCESS_FLAGS = ("is_success", "success")
UNSTABLE = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)
"""Those of MuJoCo's warnings that mean divergence."""

_ROBOTICS = re.compile(r"Fetch|Hand(Reach|Manipulate)|(Point|Ant)Maze|AdroitHand|FrankaKitchen")

Gym = gymnasium.Env[Any, Any]


def make(name: str, fixed_horizon: bool = False, **options: Any) -> Gym:
    """`name` may be `module:ID`, for a module that registers it when it is imported."""
    module, _, bare = name.rpartition(":")
    silence_mujoco()
    cure = (
        "Give a registered ID with its version, or module:ID for a module in this folder that "
        "registers it."
    )
    with users_code(f"The environment {name} cannot be made:", cure):
        if module:
            if (here := str(Path.cwd())) not in sys.path:
                sys.path.append(here)
            importlib.import_module(module.removesuffix(".py"))
        if _ROBOTICS.match(bare) or "gymnasium_robotics" in sys.modules:
            _prepare_robotics()
        limit = gymnasium.spec(bare).max_episode_steps or HORIZON
        env = gymnasium.make(bare, limit, disable_env_checker=True, **options)
    return FixedHorizon(env, limit) if fixed_horizon else env


@contextmanager
def users_code(problem: str, cure: str, kind: type[MocaptkError] = InputError) -> Iterator[None]:
    """Turn any error that the user's code raises into a message."""
    try:
        yield
    except MocaptkError:
        raise
    except Exception as error:
        raise kind(f"{problem} {described(error)} {cure}") from None


def described(error: Exception) -> str:
    """An exception's type and message, as a sentence."""
    return f"{type(error).__name__}: {str(error).strip().rstrip('.')}."


def physics_of(env: Gym) -> tuple[mujoco.MjModel, mujoco.MjData] | None:
    """The model and state of an environment that runs on MuJoCo. A maze keeps them in its agent."""
    for holder in (env.unwrapped, *vars(env.unwrapped).values()):
        if isinstance(data := getattr(holder, "data", None), mujoco.MjData):
            return data.model, data
    return None


def check_stable(data: mujoco.MjData) -> None:
    """MuJoCo puts an unstable simulation back to its start, which looks healthy."""
    counts = data.warning.number[UNSTABLE]
    if counts.any():
        counts[:] = 0  # an environment's reset may not clear them
        raise FloatingPointError("the simulation became unstable")


class FixedHorizon(gymnasium.Wrapper[Any, Any, Any, Any]):
    """An episode that ends early stays on its last observation, with no reward, to the time limit.

    So no reward can teach a policy to survive, or to finish, merely by its sign.
    """

    def __init__(self, env: Gym, steps: int) -> None:
        super().__init__(env)
        self._steps, self._taken = steps, 0
        self._last: tuple[Any, dict[str, Any]] | None = None

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._taken, self._last = 0, None
        return self.env.reset(**options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._taken += 1
        if self._last:
            return self._last[0], 0.0, False, self._taken >= self._steps, self._last[1]
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._last = (observation, info | {ABSORBED: True}) if terminated else None
        return observation, reward, False, truncated, self._last[1] if self._last else info


def _prepare_robotics() -> None:
    """gymnasium-robotics 1.4 looks for a NumPy integer among MuJoCo's enums, and never finds it."""
    require_extra("robotics", "gymnasium-robotics")
    with redirect_stderr(io.StringIO()):  # it prints its release notes
        from gymnasium_robotics.utils import mujoco_utils
    kinds = SimpleNamespace(**{key: int(kind) for key, kind in mujoco.mjtJoint.__members__.items()})
    mujoco_utils.mujoco = SimpleNamespace(**vars(mujoco) | {"mjtJoint": kinds})
