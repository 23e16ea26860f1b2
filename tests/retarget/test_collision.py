"""Self-collision, judged by MuJoCo's own collision detection."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mocaptk
from helpers import ROBOT, onto, standing
from mocaptk.character.character import Character
from mocaptk.character.importer import import_character
from mocaptk.retarget.collision import NEAR, collide, no_contacts, shapes_of


def depths(character, poses):
    data, found = mujoco.MjData(character.model), []
    for data.qpos in poses:
        mujoco.mj_kinematics(character.model, data)
        mujoco.mj_collision(character.model, data)
        found.append(-data.contact.dist.min(initial=0))
    return np.array(found)


def two_shapes(first, second, rng):
    """One on the root, and one at the end of a chain that can bring it into the first."""
    vertices = " ".join(map(str, rng.uniform(-0.1, 0.1, 90)))
    geoms = [
        f'<geom type="{kind}" ' + ('mesh="m"/>' if kind == "mesh" else 'size="0.05 0.08 0.06"/>')
        for kind in (first, second)
    ]
    hinges = "".join(f'<joint axis="{axis}"/>' for axis in ("1 0 0", "0 1 0", "0 0 1"))
    return Character(
        "pair",
        f"""<mujoco><asset><mesh name="m" vertex="{vertices}"/></asset><worldbody>
        <body><freejoint/>{geoms[0]}<body pos="0.25 0 0"><joint axis="0 0 1"/>
        <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
        <body pos="0.25 0 0">{hinges}{geoms[1]}</body></body></body></worldbody></mujoco>""",
    )


@pytest.mark.parametrize("first", ["sphere", "capsule", "box", "mesh"])
@pytest.mark.parametrize("second", ["capsule", "box", "cylinder", "ellipsoid", "mesh"])
def test_gaps_near_contact_are_mujoco_s(first, second):
    rng = np.random.default_rng(0)
    character = two_shapes(first, second, rng)
    shapes, data = shapes_of(character), mujoco.MjData(character.model)
    contacts, compared = no_contacts(shapes), 0
    for _ in range(150):
        root = Rotation.random(rng=rng).as_quat()
        data.qpos = *rng.normal(size=3), *root, rng.uniform(2.3, 2.8), *rng.uniform(-3, 3, 3)
        mujoco.mj_kinematics(character.model, data)
        due = mujoco.mj_geomDistance(character.model, data, 0, 1, 1, None)
        bodies = character.place(data.qpos)
        gap = collide(shapes, bodies.positions, bodies.orientations, contacts)
        if due > -0.02:
            assert -0.01 < gap - min(due, NEAR) < 0.005
            compared += due < NEAR
    assert compared > 10


def cramped_walk(character, walk):
    """With the arms pressed into the trunk, and the feet on one line."""
    qpos = onto(character, walk).qpos.copy()
    for side in ("left", "right"):
        qpos[:, 7 + character.hinge_names.index(f"{side}_shoulder_lift")] -= 0.45
        qpos[:, 7 + character.hinge_names.index(f"{side}_hip_lift")] -= 0.06
    return qpos


@pytest.mark.parametrize("robot", [False, True])
def test_limbs_that_are_recorded_inside_each_other_are_kept_apart(character, walk, robot):
    qpos = cramped_walk(character, walk)
    assert np.mean(depths(character, qpos) > 0.01) > 0.1
    target = import_character(ROBOT)[0] if robot else character
    reference = onto(target, character.motion(qpos, 30))
    assert depths(target, reference.qpos).max() < 0.01
    assert reference.quality["foot_slide"] < 0.03
    assert reference.quality["limb_error_deg"] < 8


def test_feet_that_overlap_stand_side_by_side(character):
    qpos, _ = standing(character, 30)
    for side in ("left", "right"):
        qpos[:, 7 + character.hinge_names.index(f"{side}_hip_lift")] = -0.085
        qpos[:, 7 + character.hinge_names.index(f"{side}_ankle_roll")] = 0.085
    assert depths(character, qpos).min() > 0.02
    reference = onto(character, character.motion(qpos, 30))
    assert depths(character, reference.qpos).max() < 0.005
    assert character.place(reference.qpos).clearance[:, character.feet].max() < 0.005
    assert reference.quality["foot_slide"] < 0.005


@pytest.mark.parametrize("model", ["g1_29dof.xml", "g1_capsules.xml"])
def test_the_g1_does_not_walk_through_itself(data, model):
    robot, _ = import_character(data / "robots" / "g1" / model)
    reference = onto(robot, mocaptk.read_motion(data / "cmu" / "35_01.bvh"))
    assert depths(robot, reference.qpos).max() < 0.01


def test_real_clips_do_not_pass_through_themselves(cmu):
    for name in cmu.names:
        assert np.mean(depths(cmu.character, cmu.reference(name).qpos) > 0.01) < 0.01, name
