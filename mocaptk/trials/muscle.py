"""What the muscles do over a gait cycle, and how well their network meets its torques."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy.optimize import lsq_linear
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.envs.muscle import MuscleEnv
from mocaptk.envs.protocol import EFFORT, TORQUE, Policy
from mocaptk.sim.muscles import Demand
from mocaptk.trials.episodes import Episodes, play
from mocaptk.trials.metrics import footfalls
from mocaptk.trials.protocol import Trials

_POINTS = 50
"""In a cycle."""
_STEPS = 150


def with_muscles(trials: Trials) -> Trials:
    return replace(trials, study=_study)


def least_squares(levers: Floats, torques: Floats) -> Floats:
    """The activations (muscles,) that minimise the muscle network's own loss."""
    muscles, joints = levers.shape
    matrix = np.vstack([levers.T, TORQUE * np.sqrt(EFFORT * joints / muscles) * np.eye(muscles)])
    return np.asarray(lsq_linear(matrix, np.pad(torques, (0, muscles)), (0, 1), "bvls").x)


def _study(env: MuscleEnv, policy: Policy) -> dict[str, Any]:
    met: list[tuple[Tensor, Tensor]] = []

    def watched(observations: Tensor) -> Tensor:
        """Keeps one demand a step, from each episode and each moment of a step in turn."""
        demand, row = env.sim.demands[len(met) % len(env.sim.demands)], len(met) % env.count
        met.append((demand.levers[row].clone(), demand.torques[row].clone()))
        return policy(observations)

    played = play(env, watched, _STEPS)
    steps = np.arange(len(met))
    kept = np.flatnonzero((steps > 0) & (steps < played.steps[steps % env.count]))
    levers, torques = (torch.stack(column)[kept] for column in zip(*met, strict=True))
    learned = env.sim.coordinator(Demand(levers, torques)).numpy()
    solved = np.array(list(map(least_squares, levers.double().numpy(), torques.double().numpy())))
    figures = {}
    for key, activations in {
        "wanted_torque": 0 * learned,
        "torque_error": learned,
        "least_squares_torque_error": solved,
    }.items():
        errors = np.einsum("nm,nmj->nj", activations, levers.numpy()) - torques.numpy()
        figures[key] = float(np.sqrt(np.mean(errors**2)))
    return figures | _cycles(env.sim.character, played)


def _cycles(character: Character, played: Episodes) -> dict[str, Any]:
    """Each muscle's mean activation from a landing of its own foot to the next."""
    names, shares = character.muscle_names, np.arange(_POINTS) / _POINTS
    cycles: list[list[Floats]] = [[], []]
    stances = []
    for episode in np.flatnonzero(played.survived).tolist():
        touching, landings = footfalls(character, *played.motion(episode))
        for side, frames in enumerate(landings):
            for start, stop in pairwise(frames):
                nearest = (start + shares * (stop - start)).round().astype(int)
                cycles[side].append(played.notes["activations"][episode, nearest])
                stances.append(touching[start:stop, side].mean())
    if not all(cycles):
        return {}
    left, right = (np.mean(each, axis=0).T for each in cycles)
    curves = [(left if name.endswith("_l") else right)[n] for n, name in enumerate(names)]
    rows = [
        {"muscle": name, "peak": float(curve.max()), "peak_at": float(shares[curve.argmax()])}
        | {"activation": curve.astype(float).round(4).tolist()}
        for name, curve in zip(names, curves, strict=True)
    ]
    return {
        "activation": float(np.mean(curves)),
        "stance": float(np.mean(stances)),
        "muscles": rows,
    }
