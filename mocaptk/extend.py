"""All that a user's own method needs. docs/extending.md has an example."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch import Tensor

from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.task import CharacterTask, Reward, Termination
from mocaptk.errors import InputError
from mocaptk.methods import AnyMethod, method_named
from mocaptk.settings import refuse_unknown

__all__ = ["CharacterEnv", "Reward", "Termination", "body_position", "derive"]


def derive(
    method: str,
    *,
    rewards: Mapping[str, Reward] | None = None,
    terminations: Mapping[str, Termination] | None = None,
) -> AnyMethod:
    """A built-in method of a simulated character, with further terms in its task.

    A term that has the name of one of the task's own replaces it.
    """
    base = method_named(method)

    def task(source: Any, settings: Any) -> CharacterTask:
        own = base.task(source, settings)
        if not isinstance(own, CharacterTask):
            raise InputError(f"`{method}` simulates no character. Derive from a method that does.")
        return replace(
            own,
            rewards={**own.rewards, **(rewards or {})},
            terminations={**own.terminations, **(terminations or {})},
        )

    return replace(base, task=task)


def body_position(env: CharacterEnv, body: str) -> Tensor:
    """Where the body of this name is in the world, as (num_envs, 3) metres with Z up."""
    refuse_unknown([body], env.character.body_names, "body of this character")
    return env.state.qpos[:, :3] + env.state.positions[..., env.character.body_names.index(body)]
