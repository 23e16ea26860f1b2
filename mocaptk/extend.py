"""All that a user's own method needs. docs/extending.md has an example."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.gym.registry import described
from mocaptk.envs.task import CharacterTask, Reward, Termination
from mocaptk.errors import InputError
from mocaptk.methods import AnyMethod, method_named
from mocaptk.settings import refuse_unknown

__all__ = ["CharacterEnv", "Reward", "Termination", "body_position", "derive", "reference_angles"]

_Term = TypeVar("_Term", Reward, Termination)


def derive(
    method: str,
    *,
    rewards: Mapping[str, Reward | None] | None = None,
    terminations: Mapping[str, Termination | None] | None = None,
) -> AnyMethod:
    """A built-in method of a simulated character, with further terms in its task.

    A term that has the name of one of the task's own replaces it, and None removes that one.
    """
    base, rewards, terminations = method_named(method), rewards or {}, terminations or {}
    for kind, terms in ((Reward, rewards), (Termination, terminations)):
        for name, term in terms.items():
            if not isinstance(term, kind | None):
                raise InputError(f"Write the term {name} as {kind.__name__}(function, ...).")
    if "contact" in terminations:
        raise InputError("The term contact defines a fall, so it must stay. Choose another name.")
    if "discriminator_hidden" in vars(base.defaults) and rewards.keys() & {"style", "plain"}:
        raise InputError("The rewards style and plain are a discriminator's. Choose another name.")

    def task(source: Any, settings: Any) -> CharacterTask:
        own = base.task(source, settings)
        if not isinstance(own, CharacterTask):
            raise InputError(f"`{method}` simulates no character. Derive from a method that does.")
        ends = _merged(own.terminations, terminations)
        return replace(own, rewards=_merged(own.rewards, rewards), terminations=ends)

    # A new term may well work against the tracking error.
    return replace(base, task=task, ranks_by_error=False)


def body_position(env: CharacterEnv, body: str) -> Tensor:
    """Where the body of this name is in the world, as (num_envs, 3) metres with Z up."""
    refuse_unknown([body], env.character.body_names, "body of this character")
    return env.state.qpos[:, :3] + env.state.positions[..., env.character.body_names.index(body)]


def reference_angles(env: CharacterEnv) -> Tensor:
    """For a tracker, the joint angles of the reference's present frame, as (num_envs, hinges)."""
    return env.motions.qpos[env.row, 7:].float()


def _merged(own: Mapping[str, _Term], given: Mapping[str, _Term | None]) -> dict[str, _Term]:
    refuse_unknown([name for name in given if given[name] is None], own, "term to remove")
    kept = {name: term for name, term in own.items() if name not in given}
    return kept | {name: _checked(name, term) for name, term in given.items() if term}


def _checked(name: str, term: _Term) -> _Term:
    """A copy that names the term if it fails, or gives what could not be learned from."""

    def function(env: CharacterEnv) -> Tensor:
        try:
            values = torch.as_tensor(term.function(env))
            if values.shape != (env.num_envs,) or not values.isfinite().all():
                raise ValueError(f"it gave NaN, infinity or the shape {tuple(values.shape)}")
        except Exception as error:  # it runs the user's code
            raise InputError(
                f"The term {name} fails with {described(error)} It must return a tensor with one "
                "finite value for each environment."
            ) from None
        return values.bool() if isinstance(term, Termination) else values

    checked = copy.copy(term)
    checked.function = function
    return checked
