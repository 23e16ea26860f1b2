"""Measures a run's policy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mocaptk import files
from mocaptk.character.labels import recording_of
from mocaptk.envs.latent import LatentEnv
from mocaptk.envs.repertoire import Repertoire
from mocaptk.errors import InputError, MocaptkError, UsageError
from mocaptk.learn.threads import one_thread
from mocaptk.render.styles import plot_confusion, plot_latents
from mocaptk.sim.scene import FAST, STRICT
from mocaptk.stages import progress
from mocaptk.stages.kinds import CONFUSION, LATENTS, StrPath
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
    trials = opened.trials
    if strict and not trials.has_physics:
        raise InputError.at(run, "it has no physics of ours to make strict. Leave out --strict.")
    needed = trials.cases(opened.task(1, "evaluation", seed))
    needed = len(opened.material.clips) if trials.plays_clips else needed
    episodes = episodes or min(max(EPISODES, needed), MAX_EPISODES)
    if episodes < needed:
        what = "clips" if trials.plays_clips else "styles"
        progress.say(f"Only {episodes} of the {needed} {what} are played. Give more --episodes.")
    env = opened.task(episodes, "evaluation", seed, STRICT if strict else FAST)
    with one_thread():
        policy = opened.policy(env)
        figures = trials.assess(env, policy) | (trials.study(env, policy) if trials.study else {})
    if fault := figures.pop("faults", None):
        if len(fault) == episodes:
            raise MocaptkError(f"Every episode broke down, the first with {fault[0]} Correct that.")
        progress.say(f"warning: {len(fault)} episodes broke down, the first with {fault[0]}")
    seen = set(map(recording_of, opened.plan.clips))
    for row in figures.get("clips", ()):
        row["seen"] = recording_of(row["clip"]) in seen
    about = {"checkpoint_samples": opened.chosen["samples"], "episodes": episodes, "strict": strict}
    if isinstance(env, LatentEnv):
        figures["pictures"] = _draw_styles(opened.folder, env.windows, figures["styles"])
    return opened.totals() | about | figures


def _draw_styles(folder: Path, known: Repertoire, rows: list[dict[str, Any]]) -> list[str]:
    points = known.latents.numpy(), known.style.numpy(), known.is_recorded.numpy()
    pictures = {
        folder / CONFUSION: plot_confusion({row["style"]: row["seen_as"] for row in rows}),
        folder / LATENTS: plot_latents(*points, known.styles.names),
    }
    try:
        for path, picture in pictures.items():
            files.write(path, picture)
    except MocaptkError as error:
        progress.say(f"warning: no pictures were written. {error}")
        return []
    return list(map(str, pictures))
