import re
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
import torch

from helpers import ROBOT
from mocaptk import InputError
from mocaptk.character.importer import import_character
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import FAST, STRICT, Scene

GYMNASIUM = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
KNEE = '<motor joint="left_knee" gear="130"/>'
ELBOW = '<motor joint="left_elbow" gear="25"/>'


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
        data = mujoco.MjData(model)
        data.qpos, data.qvel = qpos, qpos[1:]
        mujoco.mj_forward(model, data)
        passive = data.qfrc_passive[6:], model.dof_armature[6:]
        results.append((data.subtree_com[1], data.qfrc_bias, model.jnt_range[1:], *passive))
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
    assert robot.model.actuator("left_knee").biasprm[2] == -9
    assert robot.model.joint("left_knee").damping[0] == 0.5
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
    assert robot.model.actuator("left_knee").biasprm[1:3].tolist() == [-500, -50]
    assert not knee.stiffness.any()
    assert not knee.damping.any()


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


def test_missing_materials_and_textures_are_passed_over(tmp_path):
    assets = '<texture name="t" type="2d" file="gone.png"/><material name="m" texture="t"/>'
    path = variant(
        tmp_path,
        ('name="floor"', 'name="floor" material="grid"'),
        ("<worldbody>", f"<asset>{assets}</asset><worldbody>"),
    )
    robot, warnings = import_character(path)
    assert (robot.mjcf, warnings) == (import_character(ROBOT)[0].mjcf, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_includes_and_assets_never_come_from_the_working_directory(tmp_path, monkeypatch, encoding):
    for folder, size in ((tmp_path, 0.1), (tmp_path / "model", 0.2)):
        folder.mkdir(exist_ok=True)
        corners = f"v 0 0 0\nv {size} 0 0\nv 0 {size} 0\nv 0 0 {size}\n"
        (folder / "part.obj").write_text(corners + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
        (folder / "part.xml").write_text(
            f'<mujoco><geom type="sphere" size="0.01" mass="{size}"/></mujoco>'
        )
    path = variant(
        tmp_path / "model",
        ("<freejoint/>", '<freejoint/><include file="part.xml"/><geom type="mesh" mesh="part"/>'),
        ("<worldbody>", '<asset><mesh file="part.obj"/></asset><worldbody>'),
    )
    path.write_text(path.read_text(), encoding)
    monkeypatch.chdir(tmp_path)
    robot, _ = import_character(Path("model/mine.xml"))
    assert robot.model.body_mass.sum() == pytest.approx(31 + 0.2 + 1000 * 0.2**3 / 6)
    for name in ("part.obj", "part.xml"):
        (tmp_path / "model" / name).unlink()
        with pytest.raises(InputError, match=name):
            import_character(Path("model/mine.xml"))


@pytest.mark.parametrize("physics", [FAST, STRICT])
def test_the_torque_limit_covers_the_servo_s_damping(tmp_path, physics):
    """So a saturated servo speeds up until the joint's own damping takes its whole torque."""
    path = variant(
        tmp_path,
        ('<joint name="waist" axis="0 0 1" range="-90 90"', '<joint name="waist" axis="0 0 1"'),
        ('joint="waist" gear="80"', 'joint="waist" gear="10"'),
    )
    model = mujoco.MjModel.from_xml_string(Scene(import_character(path)[0], physics).mjcf)
    model.opt.gravity, model.opt.disableflags = 0, mujoco.mjtDisableBit.mjDSBL_CONTACT
    data = mujoco.MjData(model)
    data.actuator("waist").ctrl = 1e4
    mujoco.mj_step(model, data, round(6 / model.opt.timestep))
    assert data.joint("waist").qvel[0] == pytest.approx(10 / 0.5, rel=0.05)


def test_saturated_servos_settle_at_the_coarse_step(tmp_path):
    robot, _ = import_character(variant(tmp_path, ('armature="0.01" damping="0.5"', "")))
    sim, rng = CpuSimulator(Scene(robot), 4), np.random.default_rng(0)
    for step in range(120):
        targets = rng.normal(0, 1, (4, robot.model.nu)) * (step < 30)
        assert not sim.step(torch.from_numpy(targets)).any()
    assert sim.state().qvel[:, 6:].abs().max() < 1


@pytest.mark.parametrize(
    ("actuators", "kp", "kd", "limits"),
    [
        ('<motor gear="100"/><motor gear="-30" ctrlrange="0 1"/>', None, None, [-130, 100]),
        (
            '<position kp="60" forcerange="-40 40"/><velocity kv="5" forcerange="-9 9"/>',
            60,
            5,
            [-49, 49],
        ),
        ('<pid kp="20" kv="1" gear="2" forcerange="-40 40"/>', 80, 4, [-80, 80]),
        ('<motor gear="100"/><position kp="900" group="2"/>', None, None, [-100, 100]),
    ],
)
def test_the_actuators_of_one_joint_add_up(tmp_path, actuators, kp, kd, limits):
    path = variant(
        tmp_path,
        (KNEE, actuators.replace("/>", ' joint="left_knee"/>')),
        ('<motor ctrlrange="-1 1"/>', ""),
        ('" gear="25"', '" gear="25" ctrlrange="-1 1"'),
        ("<worldbody>", '<option actuatorgroupdisable="2"/><worldbody>'),
    )
    path.write_text(path.read_text().replace('gear="100" j', 'gear="100" ctrlrange="-1 1" j'))
    model = import_character(path)[0].model
    knee, motor = model.actuator("left_knee"), model.actuator("right_knee")
    assert knee.forcerange.tolist() == limits
    assert knee.biasprm[1:3].tolist() == ([-kp, -kd] if kp else motor.biasprm[1:3].tolist())


def test_actuators_with_several_controls_do_not_shift_the_others(tmp_path):
    servo = '<orientation joint="waist" kp="90" kv="6" forcerange="0 70"/>'
    ball = 'axis="0 0 1" range="-90 90"', 'type="ball"'
    robot, _ = import_character(
        variant(tmp_path, ball, ('<motor joint="waist" gear="80"/>', servo))
    )
    for axis in "xyz":
        waist = robot.model.actuator(f"waist_{axis}")
        assert [*waist.biasprm[1:3], *waist.forcerange] == [-90, -6, -70, 70]
    assert robot.model.actuator("left_knee").forcerange.tolist() == [-130, 130]


def test_actuator_inertia_and_damping_springs_and_gravcomp_act_as_in_the_file(tmp_path):
    path = variant(
        tmp_path,
        (ELBOW, ELBOW.replace("/>", ' armature="1e-4" damping="1e-3 1e-4 0"/>')),
        ('name="left_elbow" axis', 'name="left_elbow" stiffness="2 1" springref="30" axis'),
        ('<body name="right_forearm"', '<body name="right_forearm" gravcomp="0.7"'),
    )
    robot, warnings = import_character(path)
    results = []
    for model in (mujoco.MjModel.from_xml_path(str(path)), robot.model):
        model.opt.disableflags = int(mujoco.mjtDisableBit.mjDSBL_ACTUATION) * (model is robot.model)
        data = mujoco.MjData(model)
        data.qpos[2], data.qpos[7:], data.qvel[6:] = 2, 0.3, -2
        mujoco.mj_forward(model, data)
        results.append(data.qacc)
    np.testing.assert_allclose(*results, rtol=1e-4, atol=1e-4)
    assert not warnings


def test_contact_pairs_collide_and_add_no_other_contacts(tmp_path):
    arm = '<geom fromto="0 0 0 0 0.17 0"'
    path = variant(
        tmp_path,
        (arm, arm + ' name="arm" contype="0"'),
        ('<geom type="box" size="0.06 0.08 0.045"', '<geom name="base" size="0.4" type="sphere"'),
        ('<geom class="motor" type="sphere"', '<geom conaffinity="1" type="sphere" class="motor"'),
        ('size="0.075"', 'size="0.2"'),
        (
            "<actuator>",
            '<contact><pair geom1="arm" geom2="base" friction="0.3 0.3"/></contact><actuator>',
        ),
    )
    robot, _ = import_character(path)
    found = []
    for text in (path.read_text(), Scene(robot, STRICT).mjcf):
        model = mujoco.MjModel.from_xml_string(text)
        data = mujoco.MjData(model)
        data.qpos[2] = 2
        data.joint("left_shoulder_roll").qpos = 0.1
        mujoco.mj_forward(model, data)
        bodies = np.sort(model.geom_bodyid[data.contact.geom]).tolist()
        found.append(sorted(zip(bodies, data.contact.friction[:, 0], strict=True)))
    assert ([1, 3], 0.3) in found[0]
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ((KNEE, '<motor joint="left_knee"/>'), "too weak to stand on.* left_knee is at most 1.0"),
        (
            (KNEE, '<position joint="left_knee" kp="300" ctrlrange="0 2"/>'),
            "left_knee have kd under",
        ),
        ((KNEE, '<general joint="left_knee" gear="99" dyntype="filter"/>'), "actuators' dynamics"),
        (
            ("<freejoint/>", '<freejoint/><geom type="sphere" size="0.01" adhesion="3"/>'),
            "adhesion",
        ),
        (("<worldbody>", '<option viscosity="0.1"/><worldbody>'), "fluid forces"),
        (("<worldbody>", '<option gravity="0 0 -1.62"/><worldbody>'), "gravity is 1.62"),
        (("<worldbody>", '<option><flag limit="disable"/></option><worldbody>'), "disables limit"),
    ],
)
def test_what_differs_from_the_file_is_named(tmp_path, change, message):
    (warning,) = import_character(variant(tmp_path, change))[1]
    assert re.search(message, warning)
