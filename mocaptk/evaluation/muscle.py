"""Evaluates what the muscles do over a gait cycle, and how well their network meets its torques."""

from itertools import pairwise

import numpy as np
import torch
from scipy.optimize import lsq_linear
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.tasks.muscle import MuscleControl
from mocaptk.evaluation.base import Evaluation, Metrics, Row
from mocaptk.evaluation.imitation import ImitationEvaluator
from mocaptk.evaluation.metric import SHARE, Metric
from mocaptk.evaluation.motion_metrics import footfalls
from mocaptk.evaluation.rollouts import Rollouts, env_for, play_clips
from mocaptk.render.plots.gait import plot_activations
from mocaptk.sim.hill import EFFORT_WEIGHT, TORQUE_SCALE

_POINTS = 50
"""The samples in a gait cycle."""
_SECONDS = 5


class MuscleEvaluator(ImitationEvaluator):
    metrics = (
        *ImitationEvaluator.metrics,
        *(Metric("wanted_torque", "N m"), Metric("torque_error", "N m", "lower", "curves")),
        Metric("least_squares_torque_error", "N m"),
        *(Metric("activation", SHARE, "lower"), Metric("stance", SHARE)),
    )

    def diagnose(self, policy: Policy, config: EnvConfig, measured: Evaluation) -> Evaluation:
        env = env_for(self.task, policy, config)
        sim, demands = env.part(MuscleControl).sim, list[tuple[Tensor, Tensor]]()

        def act(observations: Tensor) -> Tensor:
            """Keeps one demand a step, from each episode and each moment of a step in turn."""
            demand, row = sim.demands[len(demands) % len(sim.demands)], len(demands) % env.num_envs
            demands.append((demand.peak_torques[row].clone(), demand.torques[row].clone()))
            return policy.act(observations)

        rollouts = play_clips(env, act, _SECONDS)
        steps = np.arange(len(demands))
        kept = np.flatnonzero((steps > 0) & (steps < rollouts.steps[steps % env.num_envs]))
        peaks, torques = (torch.stack(column)[kept] for column in zip(*demands, strict=True))
        learned = sim.network(peaks, torques).numpy()
        solved = list(map(least_squares, peaks.double().numpy(), torques.double().numpy()))
        metrics: Metrics = {}
        for name, activations in {
            "wanted_torque": 0 * learned,
            "torque_error": learned,
            "least_squares_torque_error": np.reshape(solved, learned.shape),
        }.items():
            errors = np.einsum("nm,nmj->nj", activations, peaks.numpy()) - torques.numpy()
            metrics[name] = float(np.sqrt(np.mean(errors**2))) if len(kept) else None
        return Evaluation(metrics) | _cycles(self.character, rollouts)


def least_squares(peak_torques: Floats, torques: Floats) -> Floats:
    """The activations that minimise the muscle network's own loss."""
    muscles, joints = peak_torques.shape
    effort = TORQUE_SCALE * np.sqrt(EFFORT_WEIGHT * joints / muscles) * np.eye(muscles)
    matrix, wanted = np.vstack([peak_torques.T, effort]), np.pad(torques, (0, muscles))
    return np.asarray(lsq_linear(matrix, wanted, (0, 1), "bvls").x)


def _cycles(character: Character, rollouts: Rollouts) -> Evaluation:
    """Each muscle's mean activation from a landing of its own foot to the next."""
    names, shares = character.muscle_names, np.arange(_POINTS) / _POINTS
    cycles: list[list[Floats]] = [[], []]
    stances = []
    for episode in np.flatnonzero(rollouts.survived).tolist():
        touching, landings = footfalls(character, *rollouts.motion(episode))
        for side, frames in enumerate(landings):
            for start, stop in pairwise(frames):
                nearest = (start + shares * (stop - start)).round().astype(int)
                cycles[side].append(rollouts.records["activations"][episode, nearest])
                stances.append(touching[start:stop, side].mean())
    if not all(cycles):
        return Evaluation({"activation": None, "stance": None})
    left, right = (np.mean(each, axis=0).T for each in cycles)
    curves = [(left if name.endswith("_l") else right)[n] for n, name in enumerate(names)]
    rows: list[Row] = [
        {"muscle": name, "peak": float(curve.max()), "peak_at": float(shares[curve.argmax()])}
        | {"activation": curve.astype(float).round(4).tolist()}
        for name, curve in zip(names, curves, strict=True)
    ]
    stance = float(np.mean(stances))
    metrics: Metrics = {"activation": float(np.mean(curves)), "stance": stance}
    return Evaluation(
        metrics, {"muscles": rows}, {"activations.png": plot_activations(rows, stance)}
    )
