"""Plays one episode of any Gymnasium environment, and keeps all of it as it was given."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mocaptk.errors import MocaptkError
from mocaptk.external.making import Gym, check_stable, described, physics_of
from mocaptk.external.spaces import leaves
from mocaptk.motion.episode import Episode


class Breakdown(MocaptkError):  # noqa: N818
    """The environment raised an error, or gave a number that is not finite."""


def record_episode(
    env: Gym,
    policy: Callable[[Any], Any],
    seed: int,
    watch: Callable[[], None] = lambda: None,
    most_steps: float = np.inf,
) -> Episode:
    """`watch` is called at every observation."""
    try:
        return _record(env, policy, seed, watch, most_steps)
    except MocaptkError:
        raise
    except Exception as error:  # it runs the user's code
        raise Breakdown(
            f"The environment broke down with {described(error)} Correct it, or try another --seed."
        ) from None


def _record(
    env: Gym, policy: Callable[[Any], Any], seed: int, watch: Callable[[], None], most_steps: float
) -> Episode:
    observation, _ = env.reset(seed=seed)
    seen, actions, rewards, infos = [], [], [], []
    terminated, truncated, physics = False, False, physics_of(env)
    while True:
        if physics:
            check_stable(physics[1])
        seen.append({key: np.array(value) for key, value in leaves(observation)})
        watch()
        if terminated or truncated:
            break
        actions.append(policy(observation))
        observation, reward, terminated, truncated, info = env.step(actions[-1])
        truncated = truncated or len(actions) >= most_steps
        rewards.append(float(reward))
        infos.append({key: np.array(value) for key, value in info.items() if _is_number(value)})
    taken = np.stack(actions)
    shared = [key for key in infos[0] if all(key in info for info in infos)]
    return Episode(
        {key: np.stack([each[key] for each in seen]) for key in seen[0]},
        taken
        if taken.dtype.kind in "iu" and taken.ndim == 1
        else taken.reshape(len(taken), -1) + 0.0,
        np.array(rewards),
        bool(terminated),
        bool(truncated and not terminated),
        {key: np.stack([info[key] for info in infos]) for key in shared},
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, bool | int | float | np.number | np.bool_)
