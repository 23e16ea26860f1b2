"""The trials of steered motion matching, which has no physics."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch

from mocaptk.character.performance import Performance
from mocaptk.character.reference import FPS
from mocaptk.envs.goals import Following, Targets
from mocaptk.envs.protocol import Policy
from mocaptk.envs.reaching import ReachingEnv
from mocaptk.matching.controller import INTERVAL
from mocaptk.matching.journey import watch
from mocaptk.trials.protocol import Figures, Order, Trials

TARGETS = 4
"""In each episode of an evaluation."""


def _assess_reaching(env: ReachingEnv, policy: Policy) -> dict[str, Any]:
    """The policy and the plain query, from the same starts to the same targets."""
    seeds = torch.randint(2**62, (TARGETS,), generator=env.generator).tolist()
    plain = _reach(env, lambda observations: torch.zeros(env.count, len(env.action_scale)), seeds)
    return _reach(env, policy, seeds) | {f"plain_{key}": value for key, value in plain.items()}


def _reach(env: ReachingEnv, policy: Policy, seeds: list[int]) -> dict[str, float]:
    goal, matcher = env.goal, env.matcher
    assert isinstance(goal, Targets)
    reached, totals = 0, np.zeros(5)
    for seed in seeds:
        env.generator.manual_seed(seed)
        env.reset(torch.arange(env.count))
        going, frames = np.ones(env.count, bool), _frames(env, policy)
        while going.any():
            place, row = matcher.place.copy(), matcher.row.copy()
            command = goal.command.numpy().copy()
            next(frames)
            velocity = FPS * (matcher.place - place)
            counts = [going, velocity - command, velocity, command, matcher.row != row + 1]
            totals += np.abs(counts) @ going
            reached += int(goal.reached.numpy()[going].sum())
            going &= ~(goal.reached | goal.missed).numpy()
    steps, error, speed, commanded, jumps = totals.tolist()
    return {
        "success": reached / (TARGETS * env.count),
        "seconds_a_target": steps / FPS / (TARGETS * env.count),
        "velocity_error": error / steps,
        "speed": speed / steps,
        "commanded_speed": commanded / steps,
        "jumps_a_second": FPS * jumps / steps,
    }


def _perform_reaching(env: ReachingEnv, policy: Policy, order: Order) -> Performance:
    steps = order.most_steps if order.course else order.steps
    if order.course:
        env.follow(order.course)
    frames = islice(_frames(env, policy), steps)
    return watch(env.matcher, frames, lambda: env.goal.marks()[0].numpy(), order.course)


def _frames(env: ReachingEnv, policy: Policy) -> Iterator[None]:
    """Plays one at a time, to the end of a course or else for ever."""
    while True:
        actions = policy(env.observe())
        for _ in range(INTERVAL):
            if isinstance(env.goal, Following) and env.goal.is_over:
                return
            env.play_frame(actions)
            yield


def _rank_reaching(figures: Figures) -> Sequence[float]:
    return figures["success"], -figures["velocity_error"]


REACHING = Trials(
    _assess_reaching,
    _perform_reaching,
    _rank_reaching,
    pace=lambda env: env.matcher.database.pace,
    has_physics=False,
)
