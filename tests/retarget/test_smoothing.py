"""A reference has no jerk that its recording lacks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import onto, standing
from mocaptk.motion.resample import resampler
from mocaptk.retarget.smoothing import limit_accelerations


def peak(values):
    return np.linalg.norm(np.diff(values, 2, axis=0), axis=-1).max() * 30**2


def column(character, hinge):
    return 7 + character.hinge_names.index(hinge)


@given(st.integers(0, 1000))
def test_steps_are_spread_until_they_are_within_their_bounds(character, seed):
    rng, (qpos, _) = np.random.default_rng(seed), standing(character, 120)
    qpos[60:, :3] += rng.uniform(-0.2, 0.2, 3)
    qpos[60:, 7:] = (qpos[60:, 7:] + rng.normal(size=28)).clip(*character.limits.T)
    bounds = np.tile(np.append(0.01, rng.uniform(0.05, 0.2, 28)), (120, 1))
    smooth = limit_accelerations(character, qpos, bounds)
    assert peak(smooth[:, :3]) <= 0.01 * 30**2
    assert (np.abs(np.diff(smooth[:, 7:], 2, axis=0)) <= bounds[2:, 1:]).all()
    assert (smooth[:, 7:] == smooth[:, 7:].clip(*character.limits.T)).all()
    np.testing.assert_array_equal(smooth[np.r_[:45, 75:120]], qpos[np.r_[:45, 75:120]])


def test_a_slight_excess_in_finished_poses_hardly_moves_the_feet(character):
    qpos, _ = standing(character, 20)
    qpos[10, column(character, "right_hip_lift")] = 0.2525
    smooth = limit_accelerations(character, qpos, np.full((20, 29), 0.5), above_floor=True)
    assert np.abs(np.diff(smooth[:, 7:], 2, axis=0)).max() <= 0.5
    moves = character.place(smooth).positions - character.place(qpos).positions
    assert np.abs(moves[..., :2]).max() < 0.004


def test_feet_that_creep_between_quick_taps_do_not_jerk_the_root(character):
    """Each stance needs a large correction, and the next one starts three frames later."""
    qpos, times = standing(character, 150)
    qpos[:, 0] = 0.25 * times
    for side, lag in (("left", 0), ("right", 3)):
        tap = np.exp(-((((np.arange(150) + lag) % 50 - 25) / 2) ** 2))
        qpos[:, column(character, f"{side}_hip_swing")] = 0.4 * tap
        qpos[:, column(character, f"{side}_knee")] = 0.8 * tap
    reference = onto(character, character.motion(qpos, 30))
    assert reference.contacts.mean() > 0.7
    assert peak(reference.qpos[:, :3]) < 10
    assert reference.quality["foot_slide"] < 0.01
    assert reference.quality["limb_error_deg"] < 3


def test_a_crouch_from_locked_knees_is_followed_at_once(character):
    qpos, times = standing(character, 60)
    bend = np.clip(2 * times - 1, 0, 1)
    bend = bend**2 * (3 - 2 * bend) * 0.9 - 0.025
    for side in ("left", "right"):
        for hinge, share in (("hip_swing", 1), ("knee", 2), ("ankle_swing", -1)):
            qpos[:, column(character, f"{side}_{hinge}")] = share * bend
    qpos[:, 2] -= 0.84 * (1 - np.cos(bend))
    reference = onto(character, character.motion(qpos, 30))
    np.testing.assert_allclose(reference.qpos[:, 2], qpos[:, 2], atol=0.01)


@pytest.mark.parametrize("hinge", ["left_ankle_twist", "left_hip_twist", "right_shoulder_twist"])
def test_a_limb_that_spins_round_its_bone_jerks_nothing_and_comes_back(character, walk, hinge):
    clean = onto(character, walk).qpos
    qpos = clean.copy()
    qpos[:, column(character, hinge)] += 2 * np.pi * np.clip((np.arange(99) - 30) / 30, 0, 1)
    reference = onto(character, character.motion(qpos, 30))
    assert peak(reference.qpos[:, :3]) < 25
    assert peak(reference.qpos[:, 7:, None]) < 2 * peak(qpos[:, 7:, None])
    assert np.abs(reference.qpos - clean)[75:, 7:].mean() < 0.02


def test_real_clips_get_no_jerks(cmu):
    for name in cmu.names:
        motion, qpos = cmu.motion(name), cmu.reference(name).qpos
        recorded = peak(resampler(motion.frames, motion.fps, 30)(motion.positions[:, 0]))
        assert peak(qpos[:, :3]) < max(2 * recorded, 40), name
