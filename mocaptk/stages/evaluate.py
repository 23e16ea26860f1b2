"""Measures a run's policy."""

from pathlib import Path
from typing import Any

import torch

from mocaptk.character.reference import FPS
from mocaptk.envs.episodes import Episodes, play
from mocaptk.envs.imitation import EPISODE_STEPS
from mocaptk.envs.library import Clip
from mocaptk.envs.metrics import measure
from mocaptk.errors import UsageError
from mocaptk.learn.threads import one_thread
from mocaptk.settings import refuse_unknown
from mocaptk.sim.scene import FAST, STRICT
from mocaptk.stages import progress
from mocaptk.stages.kinds import StrPath
from mocaptk.stages.runs import Run

MAX_EPISODES = 2048


def evaluate(
    run: StrPath, *, episodes: int = 64, seed: int = 0, strict: bool = False
) -> dict[str, Any]:
    """Play the run's best policy without noise. docs/evaluation.md defines what is returned.

    `strict` uses 480 Hz physics, a converged solver and self-collision.
    """
    if not 1 <= episodes <= MAX_EPISODES:
        raise UsageError(f"--episodes must be from 1 to {MAX_EPISODES}, not {episodes}.")
    opened = Run(Path(run))
    env = opened.task(episodes, "evaluation", seed, STRICT if strict else FAST)
    with one_thread():
        played = play(env, opened.trained(env).ppo.policy)
    about = {"checkpoint_samples": opened.chosen["samples"], "episodes": episodes, "strict": strict}
    return opened.totals() | about | measure(env, played)


def one_episode(
    run: Run, clip: str | None, seed: int, steps: int = EPISODE_STEPS
) -> tuple[Episodes, Clip]:
    """An evaluation episode on the named clip, or else on the run's first."""
    library = run.library
    names = [each.name for each in library.clips]
    refuse_unknown([clip] if clip else [], names, "clip of this run")
    number = names.index(clip) if clip else 0
    env = run.task(1, "evaluation", seed)
    with one_thread():
        played = play(env, run.trained(env).ppo.policy, torch.tensor([number]), steps)
    if not played.survived[0]:
        progress.say(
            f"The character falls after {played.steps[0] / FPS:.1f} s, which ends the episode."
        )
    return played, library.clips[number]
