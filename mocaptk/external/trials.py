"""The trials of external tasks."""

from statistics import fmean
from typing import Any

import numpy as np
import torch

from mocaptk.envs.protocol import Policy
from mocaptk.external.arena import Arena
from mocaptk.external.goals import GoalArena, is_goal_task
from mocaptk.external.making import SUCCESS_FLAGS
from mocaptk.external.players import Game
from mocaptk.trials.protocol import Trials


def _assess(arena: Arena, policy: Policy) -> dict[str, Any]:
    games = arena.games(lambda moment: policy(moment.observations))
    sound = [game for game in games if not game.fault] or games
    figures = {
        "return": fmean(sum(game.rewards) for game in sound),
        "episode_steps": fmean(len(game.rewards) for game in sound),
        "dropped": sum(game.fault is not None for game in games),
        "faults": [game.fault for game in games if game.fault],
    }
    flag = next((key for key in SUCCESS_FLAGS if any(key in game.info for game in sound)), None)
    if flag:
        results = [(game, bool(game.info.get(flag)), game.hit) for game in games if not game.fault]
    elif is_goal_task(arena.assignment) and not arena.spaces.is_discrete:
        goals = GoalArena(arena.assignment, 1, 0)
        results = [(game, *_by_goals(goals, game)) for game in games if not game.fault]
    else:
        return figures
    won = [game for game, success, _ in results if success]
    hits = [hit for *_, hit in results if hit]
    shares = {"success": len(won) / len(games), "hit": len(hits) / len(games)}
    if any(game.unsafe for game in games):
        shares["safe_success"] = sum(not any(game.unsafe) for game in won) / len(games)
    return shares | ({"hit_time": fmean(hits)} if hits else {}) | figures


def _by_goals(arena: GoalArena, game: Game) -> tuple[bool, int | None]:
    """Whether it ended at its goal, and how many steps it took to get there first."""
    seen = torch.from_numpy(np.stack(game.observations[1:]))
    there = arena.reached(seen[:, arena.achieved], seen[:, arena.desired]).tolist()
    return there[-1], there.index(True) + 1 if any(there) else None


def _rank(figures: dict[str, Any]) -> list[float]:
    safely = [figures["safe_success"]] if "safe_success" in figures else []
    return [*safely, figures.get("success", 0), -figures["dropped"], figures["return"]]


def _steps(arena: Arena) -> int:
    return arena.horizon


REWARDED = Trials(_assess, None, _rank, has_physics=False, episode_steps=_steps)
IMITATED = Trials(_assess, None, lambda figures: (), has_physics=False, episode_steps=_steps)
"""The latest policy is kept, since choosing by return would use the reward that is withheld."""
