import mujoco
import numpy as np
import pytest

from helpers import ROBOT
from mocaptk.character.character import default_character
from mocaptk.character.importer import import_character
from mocaptk.sim.scene import FAST, Scene


@pytest.mark.parametrize("which", ["default", "robot"])
def test_bodies_and_clearance_match_mujoco(which):
    character = default_character() if which == "default" else import_character(ROBOT)[0]
    model = mujoco.MjModel.from_xml_string(Scene(character, FAST).mjcf)
    data, random = mujoco.MjData(model), np.random.default_rng(0)
    for _ in range(20):
        data.qpos = random.normal(size=model.nq)
        data.qpos[2] = 3
        bodies = character.place(data.qpos)
        mujoco.mj_kinematics(model, data)
        np.testing.assert_allclose(bodies.positions, data.xpos[1:], atol=1e-9)
        np.testing.assert_allclose(bodies.orientations.reshape(-1, 9), data.xmat[1:], atol=1e-9)
        lowest = np.full(model.nbody, np.inf)
        for pair in zip(model.pair_geom1, model.pair_geom2, strict=True):
            distance = mujoco.mj_geomDistance(model, data, *pair, 10, None)
            np.minimum.at(lowest, model.geom_bodyid[max(pair)], distance)
        np.testing.assert_allclose(bodies.clearance, lowest[1:], atol=2e-3)


def test_a_pose_survives_becoming_a_motion(character):
    qpos = np.random.default_rng(1).normal(size=(5, character.model.nq))
    np.testing.assert_allclose(
        character.motion(qpos, 30).positions, character.place(qpos).positions, atol=1e-5
    )


def test_the_default_character_is_a_person_with_no_help_at_the_root(character):
    model = character.model
    parts = ["upper_arm", "lower_arm", "hand", "thigh", "shin", "foot"]
    sided = {f"{side}_{part}" for side in ("left", "right") for part in parts}
    assert set(character.body_names) == {"pelvis", "torso", "head"} | sided
    assert 45 < model.body_mass.sum() < 70
    assert model.actuator_trnid[:, 0].tolist() == list(range(1, 29))
    assert model.actuator_forcelimited.all()
    assert not model.dof_damping[:6].any()
    assert not model.dof_armature[:6].any()


@pytest.mark.parametrize("arm", [(0, 0, -1), (1, 0, 0), (0, 1, 0), (0, 0, 1)])
def test_usual_arm_directions_are_far_from_gimbal_lock(character, arm):
    first_axis = character.model.joint("left_shoulder_swing").axis
    assert np.degrees(np.arccos(abs(first_axis @ arm))) > 40
