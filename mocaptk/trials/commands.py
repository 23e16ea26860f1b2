"""The trials of a simulated character that is told where to go."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mocaptk.character.performance import Performance
from mocaptk.envs.errands import ErrandEnv
from mocaptk.envs.protocol import Policy
from mocaptk.envs.steering import SteeringEnv
from mocaptk.trials.episodes import journey, record, roam
from mocaptk.trials.imitation import simulated
from mocaptk.trials.metrics import commanded, means, tracking_errors
from mocaptk.trials.protocol import Figures, Order, Trials


def _assess_steering(env: SteeringEnv, policy: Policy) -> dict[str, Any]:
    played, character, results = roam(env, policy), env.sim.character, []
    for episode, steps in enumerate(played.steps):
        qpos, wanted = played.motion(episode)[0][1:], played.notes["ahead"][episode, :steps]
        errors = tracking_errors(character, qpos, wanted)
        results.append(commanded(character, played, episode) | errors)
    return means(results)


def _assess_errands(env: ErrandEnv, policy: Policy) -> dict[str, Any]:
    played = journey(env, policy)
    return means([commanded(env.sim.character, played, n) for n in range(env.count)])


def _perform_commands(env: SteeringEnv | ErrandEnv, policy: Policy, order: Order) -> Performance:
    if order.course:
        goal = env.follow(order.course)
        episode = record(env, policy, lambda taken: (taken >= order.most_steps) | goal.is_over)
    else:
        episode = roam(env, policy, order.steps)
    ahead = episode.notes.get("ahead")
    wanted = None if ahead is None else np.vstack([episode.qpos[0, :1], ahead[0, :-1]])
    return simulated(env, episode, wanted, order.course)


def _rank_commands(figures: Figures) -> Sequence[float]:
    """A check has too few episodes for one more fall to outweigh all else."""
    merit = figures["survival"] + figures.get("success", 0) - figures["velocity_error"]
    return merit - figures["foot_slide"], figures["episode_seconds"]


ERRANDS = Trials(_assess_errands, _perform_commands, _rank_commands, pace=lambda env: env.pace)
STEERING = Trials(
    _assess_steering, _perform_commands, _rank_commands, pace=lambda env: env.matcher.database.pace
)
