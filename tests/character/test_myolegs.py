"""The rebuilt model against myo-sim's own, and what is retargeted onto it."""

import warnings

import mujoco
import numpy as np
import pytest

import mocaptk
from mocaptk.motion.rotations import about_z
from mocaptk.stages.match import match


def posed(character, seed):
    qpos = np.tile(character.model.qpos0, (5, 1))
    low, high = character.limits[character.driven].T
    qpos[:, 7 + character.driven] = np.random.default_rng(seed).uniform(low, high, (5, len(low)))
    return character.coupled(qpos, np.zeros((5, character.model.nv)))[0]


def test_it_has_the_bodies_and_the_muscles_of_the_original(legs):
    with warnings.catch_warnings(action="ignore"):
        theirs = pytest.importorskip("myo_sim").load_model("myolegs")
    ours = legs.model
    assert (len(legs.muscle_names), ours.nu, len(legs.driven)) == (80, 80, 14)
    for qpos in posed(legs, 0):
        mine, other = mujoco.MjData(ours), mujoco.MjData(theirs)
        for model, data in ((ours, mine), (theirs, other)):
            data.qpos[2], data.qpos[7:], data.qvel[6:], data.act = 3, qpos[7:], 0.5, 0.3
            mujoco.mj_forward(model, data)
        np.testing.assert_allclose(mine.actuator_length, other.actuator_length, atol=1e-6)
        np.testing.assert_allclose(mine.qfrc_actuator[6:], other.qfrc_actuator[6:], atol=0.05)
        np.testing.assert_allclose(mine.qfrc_bias[6:], other.qfrc_bias[6:], atol=1e-4)
        centre = about_z(np.pi / 2) @ other.subtree_com[1]
        np.testing.assert_allclose(mine.subtree_com[1], centre, atol=1e-6)


def test_sliding_and_coupled_joints_are_placed_as_mujoco_places_them(legs):
    data = mujoco.MjData(legs.model)
    for qpos in posed(legs, 1):
        data.qpos = qpos
        mujoco.mj_forward(legs.model, data)
        np.testing.assert_allclose(legs.place(qpos).positions, data.xpos[1:], atol=1e-9)
        np.testing.assert_allclose(data.efc_pos[: data.ne], np.zeros(14), atol=1e-9)


def test_a_walk_is_retargeted_with_its_knees_coupled(muscle_store, legs):
    store = mocaptk.open_store(muscle_store)
    row, data = store.clips.iloc[0], mujoco.MjData(legs.model)
    assert (row.limb_error_deg < 6, row.foot_slide < 0.02, row.penetration_mm < 1) == (True,) * 3
    assert store.index.clips["synthetic_walk"].loop
    qpos = store.reference("synthetic_walk").qpos
    assert qpos[:, 7 + legs.hinge_names.index("knee_angle_l")].max() > 0.8
    for pose in qpos:
        data.qpos = pose
        mujoco.mj_forward(legs.model, data)
        assert np.abs(data.efc_pos[: data.ne]).max() < 1e-5


def test_without_the_extra_it_says_what_to_install(walk_file, tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(mocaptk.MocaptkError, match=r"pip install myo-sim==0\.2\.3"):
        mocaptk.ingest(walk_file, tmp_path / "s", character="myolegs")


def test_motion_matching_plays_a_character_with_no_arms(muscle_store, tmp_path):
    assert match(muscle_store, "line", tmp_path / "a.bvh")["path_error"] < 0.3
