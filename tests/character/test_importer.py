from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest

from helpers import ROBOT
from mocaptk import InputError
from mocaptk.character.importer import import_character

GYMNASIUM = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"


def variant(tmp_path, *changes):
    text = ROBOT.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (tmp_path / "mine.xml").write_text(text)
    return tmp_path / "mine.xml"


@pytest.mark.parametrize("path", [ROBOT, GYMNASIUM / "humanoid.xml"])
def test_it_is_the_same_mechanism(path):
    models = mujoco.MjModel.from_xml_path(str(path)), import_character(path)[0].model
    qpos, results = np.random.default_rng(0).uniform(-0.3, 0.3, models[0].nq), []
    for model in models:
        model.dof_armature[:] = 0
        data = mujoco.MjData(model)
        data.qpos = qpos
        mujoco.mj_forward(model, data)
        results.append((data.subtree_com[1], data.qfrc_bias, model.jnt_range[1:]))
    for theirs, ours in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_joints_that_span_several_bodies_are_found_and_motors_keep_their_strength():
    robot, warnings = import_character(ROBOT)
    parts = robot.anatomy.describe(robot.body_names)
    assert parts["left_leg"] == ["left_hip_pitch", "left_calf", "left_sole"]
    assert parts["right_arm"] == ["right_arm", "right_forearm", "right_forearm_end"]
    assert robot.model.actuator("left_knee").forcerange.tolist() == [-130, 130]
    assert robot.rest.clearance.min() == pytest.approx(0, abs=1e-6)
    assert not warnings


def test_a_model_that_lies_on_its_side_is_stood_up(tmp_path):
    path = variant(tmp_path, ('name="base"', 'name="base" euler="90 0 90"'))
    np.testing.assert_allclose(
        import_character(path)[0].rest.positions,
        import_character(ROBOT)[0].rest.positions,
        atol=1e-6,
    )


def test_balls_servos_meshes_and_odd_names(tmp_path):
    mesh = '<asset><mesh name="m" vertex="-.1 -.1 0 .1 -.1 0 0 .1 0 0 0 .1"/></asset>'
    path = variant(
        tmp_path,
        ('axis="0 0 1" range="-90 90"', 'type="ball" range="0 60"'),
        ('<motor joint="left_knee" gear="130"/>', '<position joint="left_knee" kp="77" kv="9"/>'),
        ('<motor joint="left_elbow" gear="25"/>', ""),
        ("<worldbody>", mesh + "<worldbody>"),
        ('type="box" size="0.06 0.08 0.045"', 'type="mesh" mesh="m"'),
        ('name="trunk"', 'name="a &quot;&lt;trunk&gt;&quot; &amp; é"'),
    )
    robot, _ = import_character(path)
    assert robot.hinge_names[:3] == ["waist_y", "waist_x", "waist_z"]
    assert robot.body_names[robot.anatomy.chest] == 'a "<trunk>" & é'
    assert robot.model.actuator("left_knee").gainprm[0] == 77
    assert robot.model.joint("left_knee").damping[0] == 9.5
    assert robot.model.actuator("left_elbow").forcerange[1] < 1e-6
    assert robot.model.body_mass.sum() == pytest.approx(31)


def test_a_body_map_overrides_detection():
    robot, _ = import_character(ROBOT, {"left_leg": ["left_thigh", "left_calf", "left_ankle"]})
    parts = robot.anatomy.describe(robot.body_names)
    assert parts["left_leg"] == ["left_thigh", "left_calf", "left_ankle"]
    assert parts["right_leg"] == ["right_hip_pitch", "right_calf", "right_sole"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("</mujoco>", ""), "MuJoCo cannot load it"),
        (('name="waist" axis', 'name="waist" type="slide" axis'), "waist slides"),
        (('contype="1"', 'contype="0"'), "no geom that collides"),
    ],
)
def test_what_cannot_be_a_character_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=rf"mine\.xml: .*{message}"):
        import_character(variant(tmp_path, change))


def test_an_animal_is_pointed_to_the_body_map():
    with pytest.raises(InputError, match="--body-map"):
        import_character(GYMNASIUM / "half_cheetah.xml")


def test_each_axis_of_a_ball_joint_keeps_its_own_motor(tmp_path):
    motors = "".join(
        f'<motor joint="waist" gear="{gear}"/>' for gear in ("20 0 0", "0 200 0", "0 0 60")
    )
    ball = 'axis="0 0 1" range="-90 90"', 'type="ball"'
    robot, _ = import_character(
        variant(tmp_path, ball, ('<motor joint="waist" gear="80"/>', motors))
    )
    assert [robot.model.actuator(f"waist_{a}").forcerange[1] for a in "xyz"] == [20, 200, 60]


def test_isaac_gym_s_stiffness_and_damping_become_the_servo_s(tmp_path):
    robot, _ = import_character(
        variant(tmp_path, ('damping="0.5"', 'damping="50" stiffness="500"'))
    )
    knee = robot.model.joint("left_knee")
    assert (robot.model.actuator("left_knee").gainprm[0], knee.damping[0]) == (500, 50)
    assert not knee.stiffness.any()


def test_a_sole_in_a_fixed_child_and_a_flat_decal(tmp_path):
    sole = '<geom class="motor" type="box" pos="0.035 0 -0.03" size="0.09 0.038 0.012" mass="0.5"/>'
    flat = '<mesh name="logo" inertia="shell" vertex="0 0 0 1 0 0 0 1 0 1 1 0" face="0 1 2 2 1 3"/>'
    path = variant(
        tmp_path,
        (sole, f'<geom type="mesh" mesh="logo" contype="0" mass="0"/><body>{sole}</body>'),
        ("<worldbody>", f"<asset>{flat}</asset><worldbody>"),
    )
    robot, _ = import_character(path)
    np.testing.assert_allclose(robot.rest.clearance[robot.feet], 0, atol=1e-6)
