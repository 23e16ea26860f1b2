"""Measures a run's policy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mocaptk.errors import InputError, UsageError
from mocaptk.learn.threads import one_thread
from mocaptk.sim.scene import FAST, STRICT
from mocaptk.stages import progress
from mocaptk.stages.clips import recording_of
from mocaptk.stages.kinds import StrPath
from mocaptk.stages.runs import Run

EPISODES = 64
MAX_EPISODES = 2048


def evaluate(
    run: StrPath,
    *,
    episodes: int | None = None,
    seed: int = 0,
    strict: bool = False,
    store: StrPath | None = None,
    clips: str | Sequence[str] = (),
) -> dict[str, Any]:
    """Play the run's best policy without noise. docs/evaluation.md defines what is returned.

    There are 64 `episodes` by default, or one for each clip if that is more. `strict` uses 480 Hz
    physics, a converged solver and self-collision. `store` and `clips` choose other clips than
    the run's own; the store is by default the one that it was trained from.
    """
    if episodes is not None and not 1 <= episodes <= MAX_EPISODES:
        raise UsageError(f"--episodes must be from 1 to {MAX_EPISODES}, not {episodes}.")
    opened = Run(Path(run))
    if store is not None or clips:
        patterns = [clips] if isinstance(clips, str) else clips
        opened.use_clips(Path(opened.plan.store if store is None else store), patterns)
    trials = opened.method.trials
    if strict and not trials.has_physics:
        raise InputError.at(run, "it has no physics to make strict. Leave out --strict.")
    needed = 0 if trials.pace else len(opened.material.clips)
    episodes = episodes or min(max(EPISODES, needed), MAX_EPISODES)
    if episodes < needed:
        progress.say(f"Only {episodes} of the {needed} clips are played. Give more --episodes.")
    env = opened.task(episodes, "evaluation", seed, STRICT if strict else FAST)
    with one_thread():
        figures = trials.assess(env, opened.trained(env).ppo.policy)
    seen = set(map(recording_of, opened.plan.clips))
    for row in figures.get("clips", ()):
        row["seen"] = recording_of(row["clip"]) in seen
    about = {"checkpoint_samples": opened.chosen["samples"], "episodes": episodes, "strict": strict}
    return opened.totals() | about | figures
