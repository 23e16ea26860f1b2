"""The trials of external tasks."""

from statistics import fmean
from typing import Any

import torch

from mocaptk.envs.protocol import Policy
from mocaptk.envs.trials import Trials
from mocaptk.external.arena import Arena
from mocaptk.external.goals import GoalArena, is_goal_task
from mocaptk.external.players import Game

SUCCESS_FLAGS = ("is_success", "success")


def _assess(arena: Arena, policy: Policy) -> dict[str, Any]:
    games = arena.games(policy)
    sound = [game for game in games if not game.fault] or games
    figures = {
        "return": fmean(sum(game.rewards) for game in sound),
        "episode_steps": fmean(len(game.rewards) for game in sound),
        "dropped": sum(game.fault is not None for game in games),
        "faults": [game.fault for game in games if game.fault],
    }
    flag = next((key for key in SUCCESS_FLAGS if any(key in game.info for game in sound)), None)
    if flag:
        ends = [not game.fault and bool(game.info.get(flag)) for game in games]
    elif is_goal_task(arena.assignment) and not arena.spaces.is_discrete:
        goals = GoalArena(arena.assignment, 1, 0)
        ends = [not game.fault and _is_at_goal(goals, game) for game in games]
    else:
        return figures
    return {"success": fmean(ends)} | figures


def _is_at_goal(arena: GoalArena, game: Game) -> bool:
    """Its last state earns as much as the goal itself would."""
    last = torch.from_numpy(game.observations[-1])[None]
    achieved, desired = last[:, arena.achieved], last[:, arena.desired]
    return bool(arena.rewards(achieved, desired) >= arena.rewards(desired, desired))


def _steps(arena: Arena) -> int:
    return arena.assignment.horizon


REWARDED = Trials(
    _assess,
    None,
    lambda figures: (figures.get("success", 0), -figures["dropped"], figures["return"]),
    has_physics=False,
    episode_steps=_steps,
)
IMITATED = Trials(_assess, None, lambda figures: (), has_physics=False, episode_steps=_steps)
"""The latest policy is kept, since choosing by return would use the reward that is withheld."""
