"""The trials of a policy that plays clips."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.performance import Performance
from mocaptk.character.reference import FPS
from mocaptk.envs.imitation import ImitationEnv
from mocaptk.envs.protocol import Policy
from mocaptk.envs.pushes import series
from mocaptk.envs.varied import VariedEnv
from mocaptk.matching.courses import Course
from mocaptk.trials.episodes import Episodes, play, record
from mocaptk.trials.metrics import measure
from mocaptk.trials.protocol import Figures, Order, Trials


def _assess_imitation(env: ImitationEnv, policy: Policy) -> dict[str, Any]:
    return measure(env, play(env, policy))


def _assess_pushed(env: VariedEnv, policy: Policy) -> dict[str, Any]:
    env.pushes_trials = True
    pushed = float(play(env, policy).survived.mean())
    env.pushes_trials = False
    return _assess_imitation(env, policy) | {"pushed_survival": pushed}


def _perform_imitation(env: ImitationEnv, policy: Policy, order: Order) -> Performance:
    goal = env.start_trials(torch.tensor([order.clip]), order.steps).clamp(max=order.most_steps)
    pushes = series(order.push, int(goal) + 1, env.generator)

    def push(taken: Tensor) -> Tensor:
        env.sim.push(pushes[taken])
        return taken >= goal

    episode = record(env, policy, push)
    wanted = env.library.clips[order.clip].play(episode.first_frames[0], episode.steps[0] + 1)
    shown = pushes[: wanted.frames].numpy() if order.push else None
    return replace(simulated(env, episode, wanted.qpos, None), pushes=shown)


def simulated(
    env: ImitationEnv, episode: Episodes, reference: Floats | None, course: Course | None
) -> Performance:
    character, (nq, nv) = env.sim.character, env.sim.sizes
    # The state starts with the time, the positions and the velocities, in double precision.
    qpos, qvel = np.split(episode.replay["state"][:, 1 : 1 + nq + nv], [nq], axis=1)
    replay = episode.replay | {"mjcf": env.sim.mjcf, "qpos": qpos, "qvel": qvel}
    qpos, qvel = qpos[:, : character.model.nq], qvel[:, : character.model.nv]
    marks = episode.notes.get("marks", np.zeros((1, 1, 0), complex))[0]
    figures = course.figures(qpos[:, :2] @ (1, 1j), FPS) if course else {}
    figures["fell"] = not episode.survived[0]
    shown = Performance(character, "simulated", qpos, qvel, reference, marks, replay, figures)
    return replace(
        shown, signals=episode.signals, activations=episode.notes.get("activations", [None])[0]
    )


def _rank_imitation(figures: Figures) -> Sequence[float]:
    merits = (
        figures.get(key, 0) for key in ("learned", "completed", "survival", "episode_seconds")
    )
    return *merits, -figures["pose_error_mm"] - figures["coverage_error_mm"]


def _rank_pushed(figures: Figures) -> Sequence[float]:
    return figures["survival"] + figures["pushed_survival"], *_rank_imitation(figures)


IMITATION = Trials(
    _assess_imitation,
    _perform_imitation,
    _rank_imitation,
    plays_clips=True,
    cases=lambda env: len(env.library.clips),
)
PUSHED = replace(IMITATION, assess=_assess_pushed, rank=_rank_pushed)
