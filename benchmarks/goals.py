"""The options of `her`, each beside plain HER at equal samples.

    python benchmarks/goals.py [maze] [far] [reach] [--keep FOLDER] [--seeds N]

With `--keep`, a repeated command resumes.
"""

from pathlib import Path

import gymnasium
from common import SEEDS, run_groups, show

import mocaptk
from mocaptk.learn.threads import one_thread
from mocaptk.runs.run import Run
from mocaptk.settings import updated

FAR = "PointMaze_FarEnd-v0"
SMALL = {"hidden": [64, 64], "minibatch": 128}
ROLLING = SMALL | {"updates": 0.05, "discount": 0.99, "action_penalty": 0.05}
"""For a maze, whose steps last only 10 ms."""
WALLS = {"force_limit.particle": 1150}
"""The floor always presses on the ball with 838 N, so this leaves about 300 for the walls."""


def prepare(store: Path) -> None:
    """The U maze, always from one end to the other, so that it has to be explored."""
    cells = [[1] * 5, [1, "r", 0, 0, 1], [1, 1, 1, 0, 1], [1, "g", 0, 0, 1], [1] * 5]
    entry = "gymnasium_robotics.envs.maze.point_maze:PointMazeEnv"
    gymnasium.register(FAR, entry, max_episode_steps=300, kwargs={"maze_map": cells})


def measured(folder: Path, episodes: int, limits: dict) -> dict:
    """What `evaluate` gives, with force limits that the run may not have been trained under."""
    run = Run(folder)
    run.settings = updated(run.settings, limits)
    config = run.config(episodes, "evaluation", 0)
    with one_thread():
        return run.totals() | run.evaluator.evaluate(run.policy, config).metrics


def compare(
    folder: Path,
    env: str,
    samples: int,
    shared: dict,
    rows: dict[str, dict],
    episodes: int,
    limits: dict,
) -> None:
    for label, options in ({"plain": {}} | rows).items():
        results = []
        for seed in SEEDS:
            run, settings = folder / env / f"{label}-{seed}", shared | options
            mocaptk.train("her", run, env=env, samples=samples, seed=seed, settings=settings)
            results.append(measured(run, episodes, limits))
        show(f"{env}, {label}", results, "success", *["safe_success"] * bool(limits), "hit")
        if hitting := [result for result in results if result["hit"]]:
            show("  of the seeds that hit", hitting, "hit_time")


def maze(store: Path, folder: Path) -> None:
    rows = {
        "subgoals": {"subgoal_steps": 25},
        "force_limit": WALLS,
        "kaleidoscope": {"kaleidoscope": True},
        "explore": {"explore_steps": 100},
    }
    compare(folder, "PointMaze_UMaze-v3", 60_000, ROLLING, rows, 40, WALLS)


def far(store: Path, folder: Path) -> None:
    rows = {
        "counts": {"count_cell": 0.25},
        "counts_explore": {"count_cell": 0.25, "explore_steps": 100},
        "waypoints": {"waypoints.corner": [1, 1], "waypoints.turn": [1, -1]},
    }
    compare(folder, FAR, 60_000, ROLLING, rows, 16, {})


def reach(store: Path, folder: Path) -> None:
    axes = {f"curriculum.{axis}": f"achieved_goal[{n}:{n + 1}]" for n, axis in enumerate("xyz")}
    rows = {
        "kaleidoscope": {"kaleidoscope": True},
        "expert": {"expert_samples": 1200},
        "curriculum": axes,
    }
    compare(folder, "FetchReach-v4", 2400, SMALL, rows, 40, {})


if __name__ == "__main__":
    run_groups(__doc__, prepare, maze, far, reach)
