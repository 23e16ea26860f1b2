"""Measures a run's policy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mocaptk.character.labels import recording_of
from mocaptk.errors import InputError, MocaptkError, UsageError
from mocaptk.learn.threads import one_thread
from mocaptk.sim.scene import FAST, STRICT
from mocaptk.stages import progress
from mocaptk.stages.devices import CPU, on_device
from mocaptk.stages.kinds import StrPath
from mocaptk.stages.pictures import draw
from mocaptk.stages.runs import Run
from mocaptk.trials.pushes import CASES, sweep

EPISODES = 64
MAX_EPISODES = 2048


def evaluate(
    run: StrPath,
    *,
    episodes: int | None = None,
    seed: int = 0,
    strict: bool = False,
    pushes: bool = False,
    store: StrPath | None = None,
    clips: str | Sequence[str] = (),
    device: str = CPU,
) -> dict[str, Any]:
    """Play the run's best policy without noise. docs/evaluation.md defines what is returned.

    There are 64 `episodes` by default, or one for each clip if that is more. `strict` uses 480 Hz
    physics, a converged solver and self-collision. `pushes` adds a sweep of their strength and
    direction. `store` and `clips` choose other clips than the run's own; the store is by default
    the one that it was trained from.
    """
    if episodes is not None and not 1 <= episodes <= MAX_EPISODES:
        raise UsageError(f"--episodes must be from 1 to {MAX_EPISODES}, not {episodes}.")
    opened = Run(Path(run), device)
    if store is not None or clips:
        patterns = [clips] if isinstance(clips, str) else clips
        opened.use_clips(Path(opened.plan.store if store is None else store), patterns)
    with on_device(device, opened.plan.method):
        return _measure(opened, episodes, seed, strict, pushes)


def _measure(
    opened: Run, episodes: int | None, seed: int, strict: bool, pushes: bool
) -> dict[str, Any]:
    trials, run = opened.trials, opened.folder
    if strict and not trials.has_physics:
        raise InputError.at(run, "it has no physics of ours to make strict. Leave out --strict.")
    if pushes and not trials.plays_clips:
        raise InputError.at(run, "--pushes is for `track`, `muscle` and plain `amp`. Leave it out.")
    needed = trials.cases(opened.task(1, "evaluation", seed))
    episodes = episodes or min(max(EPISODES, needed), MAX_EPISODES)
    if episodes < needed:
        what = "clips" if trials.plays_clips else "styles"
        progress.say(f"Only {episodes} of the {needed} {what} are played. Give more --episodes.")
    physics = STRICT if strict else FAST
    env = opened.task(episodes, "evaluation", seed, physics)
    with one_thread():
        policy = opened.policy(env)
        figures = trials.assess(env, policy) | (trials.study(env, policy) if trials.study else {})
        if pushes:
            count = CASES * min(max(episodes // 8, 1), MAX_EPISODES // CASES)
            pushed = opened.task(count, "evaluation", seed, physics)
            figures |= sweep(pushed, opened.policy(pushed))
    if fault := figures.pop("faults", None):
        if len(fault) == episodes:
            raise MocaptkError(f"Every episode broke down, the first with {fault[0]} Correct that.")
        progress.say(f"warning: {len(fault)} episodes broke down, the first with {fault[0]}")
    seen = set(map(recording_of, opened.plan.clips))
    for row in figures.get("clips", ()):
        row["seen"] = recording_of(row["clip"].partition(" stride=")[0]) in seen
    about = {"checkpoint_samples": opened.chosen["samples"], "episodes": episodes, "strict": strict}
    if pictures := draw(opened.folder, env, figures):
        figures["pictures"] = pictures
    return opened.totals() | about | figures
