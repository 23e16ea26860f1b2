"""The diagnostics of a character with muscles."""

from types import SimpleNamespace

import numpy as np
import pytest

import mocaptk
from mocaptk.evaluation.muscle import _cycles, least_squares
from mocaptk.render.plots.gait import plot_activations
from mocaptk.sim.hill import EFFORT_WEIGHT, TORQUE_SCALE


def test_the_least_squares_solve_is_the_minimum_of_the_network_s_loss():
    random = np.random.default_rng(0)
    peak_torques, torques = 40 * random.normal(size=(20, 4)), 150 * random.normal(size=4)
    best = least_squares(peak_torques, torques)
    slope = (
        peak_torques @ (best @ peak_torques - torques) / TORQUE_SCALE**2 / 4
        + EFFORT_WEIGHT * best / 20
    )
    np.testing.assert_allclose((best - slope).clip(0, 1), best, atol=1e-9)


def test_each_muscle_is_timed_from_its_own_foot_s_landing(muscle_store, legs):
    reference = mocaptk.open_store(muscle_store).reference("synthetic_walk")
    sides = [int(name.endswith("_r")) for name in legs.muscle_names]
    rollouts = SimpleNamespace(
        survived=np.ones(1, bool),
        records={"activations": 1.0 * ~reference.contacts[None, :, sides].reshape(1, -1, 80)},
        motion=lambda episode: (reference.qpos, reference.qvel),
    )
    result = _cycles(legs, rollouts)
    stance, muscles = result.metrics["stance"], result.tables["muscles"]
    # Within three frames of the cycle, since a heel counts as planted a few millimetres up.
    assert stance == pytest.approx(reference.contacts.mean(), abs=3 / 33)
    for row in muscles:  # active in swing alone
        assert (max(row["activation"][5:20]), min(row["activation"][36:46])) == (0, 1)
    assert plot_activations(muscles[:2], stance).startswith(b"\x89PNG")
