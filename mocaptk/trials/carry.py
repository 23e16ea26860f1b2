"""Whether the box is delivered. docs/carrying.md defines the figures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from mocaptk.character.performance import Performance, Props
from mocaptk.envs.carrying import GENTLE, CarryingEnv
from mocaptk.envs.goals import ring
from mocaptk.envs.protocol import Policy
from mocaptk.motion.rotations import length, to_matrix
from mocaptk.trials.episodes import Episodes, record
from mocaptk.trials.imitation import simulated
from mocaptk.trials.metrics import Samples, gait, lasted, means, tracking_errors
from mocaptk.trials.protocol import Figures, Order, Trials

MARK = 0.3
"""Metres."""
_LIFTED, _ON_FLOOR = 0.3, 0.01  # metres
_AT_REST = 0.1  # m/s
_UPRIGHT = np.cos(np.radians(10))
_COLOURS = np.array([(0.78, 0.6, 0.36), (0.45, 0.48, 0.55)])


def _play(env: CarryingEnv, policy: Policy, most_steps: int = 10**6) -> Episodes:
    steps = env.start_trials(torch.zeros(env.count, dtype=torch.long), 0).clamp(max=most_steps)
    return record(env, policy, lambda taken: taken >= steps)


def _delivery(env: CarryingEnv, played: Episodes, episode: int) -> Samples:
    frames, job = played.steps[episode] + 1, env.job
    box, velocity = (played.notes[key][episode, :frames] for key in ("box", "box_velocity"))
    half = job.scales[played.clips[episode]] * job.furniture.size / 2
    ups = to_matrix(box[:, 3:].astype(float))[:, 2]
    clearance, miss = box[:, 2] - np.abs(ups) @ half, length(box[:, :2] - job.handling.base[-1, :2])
    aloft = np.flatnonzero(clearance > clearance[0] + _LIFTED)
    down = aloft[0] + np.flatnonzero(clearance[aloft[0] :] < _ON_FLOOR) if len(aloft) else aloft
    is_set = len(down) > 0 and miss[down[0]] < MARK and -velocity[down[0] - 1, 2] < GENTLE
    rests = clearance[-1] < _ON_FLOOR and length(velocity[-1]) < _AT_REST and ups[-1, 2] > _UPRIGHT
    return {
        "success": played.survived[episode] and is_set and rests and miss[-1] < MARK,
        "lifted": len(aloft) > 0,
        "carried": length(box[-1, :2] - box[0, :2]),
        "mark_error": miss[-1],
        "landing_speed": -velocity[down[:1] - 1, 2],
        "landing_tilt_deg": np.degrees(np.arccos(ups[down[:1], 2].clip(max=1))),
    }


def _assess(env: CarryingEnv, policy: Policy) -> Figures:
    env.use_usual_box()
    played, character, results = _play(env, policy), env.sim.character, []
    wanted = env.library.clips[0].reference.qpos
    for episode in range(env.count):
        qpos, qvel = played.motion(episode)
        samples = _delivery(env, played, episode) | lasted(played, episode)
        errors = tracking_errors(character, qpos[1:], wanted[1 : len(qpos)])
        results.append(samples | errors | {"foot_slide": gait(character, qpos, qvel)["foot_slide"]})
    return means(results)


def _study(env: CarryingEnv, policy: Policy) -> dict[str, Any]:
    env.vary_boxes()
    played = _play(env, policy)
    results = [_delivery(env, played, episode) for episode in range(env.count)]
    return {"varied_box_success": means(results)["success"]}


def _perform(env: CarryingEnv, policy: Policy, order: Order) -> Performance:
    played, things = _play(env, policy, order.most_steps), env.job.furniture
    box = played.notes["box"][0].astype(float)
    shown = simulated(env, played, None, None)
    poses = np.stack([box, np.broadcast_to(things.place, box.shape)], axis=1)
    count = 1 + bool(things.platform[2])
    sizes = np.array([things.size, things.platform]) / 2
    props = Props("box", poses[:, :count], sizes[None, :count], _COLOURS[None, :count])
    mark = ring(torch.tensor([complex(*env.job.handling.base[-1, :2])]), MARK).numpy()
    figures = shown.figures | {"success": bool(_delivery(env, played, 0)["success"])}
    return replace(shown, props=props, marks=mark, figures=figures)


def _rank(figures: Figures) -> Sequence[float]:
    return figures["success"], figures["survival"], -figures["mark_error"]


CARRYING = Trials(
    _assess, _perform, _rank, study=_study, episode_steps=lambda env: len(env.job.handling.base)
)
