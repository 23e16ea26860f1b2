"""A robot under --strict against plain MuJoCo, on the maker's file and with torque PD by hand."""

import mujoco
import numpy as np
import pytest
import robots
import torch
from legged import write_robot

from mocaptk.character.robot.importer import import_robot
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import COARSE, FAST, STRICT, Scene

FLOOR = "<worldbody>", '<worldbody><geom type="plane" size="0 0 1" friction="0.3" priority="2"/>'
TURNED = 'pos="0 0 0.4"', 'pos="0 0 0.4" euler="0 0 30"'
OWN_STEP = "<asset>", '<option timestep="0.004" cone="elliptic" impratio="10"/><asset>'
COMPILER = (
    "<asset>",
    '<compiler inertiafromgeom="true" fusestatic="true" discardvisual="true"/><asset>',
)
SCENE = [
    ("<worldbody>", '<worldbody><geom name="ground" type="plane" size="0 0 1"/>'),
    (
        'mass="6"/>',
        'mass="6"/><body pos=".2 0 .1"><geom name="nose" type="box" mesh="shell" mass="1"/></body>',
    ),
    ("<actuator>", '<sensor><distance geom1="ground" geom2="nose"/></sensor><actuator>'),
    ("<actuator>", '<contact><pair geom1="ground" geom2="nose" margin="0.3"/></contact><actuator>'),
]


def plain_model(path):
    spec = mujoco.MjSpec.from_file(str(path))
    if not spec.worldbody.geoms:
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    return spec.compile()


def compare(robot, model, physics, steps, swing, start=None):
    """The largest difference in `qpos`, and the share of steps in which a motor saturated."""
    pose = robot.robot.default_pose
    if start is None:
        start = np.append(robot.model.qpos0[:7], pose)
        start[2] -= robot.place(start).clearance.min()
    simulator, data = CpuSimulator(Scene(robot, physics), 1), mujoco.MjData(model)
    simulator.reset(torch.tensor([0]), torch.tensor(start[None]), torch.zeros(1, model.nv))
    data.qpos = robot.robot.to_file_axes(start[None])[0]
    hinges, (kp, kd) = model.actuator_trnid[:, 0] - 1, robot.gains
    errors, saturated = [], []
    for step in range(steps):
        targets = pose + swing * np.sin(step / 3 + np.arange(len(pose)))
        assert not simulator.step(torch.tensor(targets[None]))
        for _ in range(round(1 / (robot.fps * model.opt.timestep))):
            torques = kp * (targets - data.qpos[7:]) - kd * data.qvel[6:]
            data.ctrl = torques[hinges] / model.actuator_gear[:, 0]
            saturated.append((data.ctrl > model.actuator_ctrlrange[:, 1]).any())
            mujoco.mj_step(model, data)
        ours = robot.robot.to_file_axes(simulator.batch.qpos)[0]
        ours[3:7] *= np.sign(ours[3:7] @ data.qpos[3:7])  # q and -q are one orientation
        errors.append(np.abs(ours - data.qpos).max())
    assert data.ncon
    return max(errors), np.mean(saturated)


@pytest.mark.parametrize("changes", [(), (FLOOR, OWN_STEP), (TURNED, COMPILER), SCENE])
def test_strict_is_the_file_itself(tmp_path, changes):
    path = write_robot(tmp_path, 6, *changes)
    (robot, _), model = import_robot(path), plain_model(path)
    for file in tmp_path.iterdir():
        file.unlink()
    error, saturated = compare(robot, model, STRICT, 50, swing=0.6)
    assert error < 1e-6
    assert saturated > 0.02


def test_strict_collides_the_files_meshes(tmp_path):
    path = write_robot(tmp_path)
    robot, _ = import_robot(path)
    on_its_back = np.append([0, 0, 0.09, 0.05, 1, 0.02, 0], robot.robot.default_pose)
    assert compare(robot, plain_model(path), STRICT, 25, 0.2, on_its_back)[0] < 1e-4


def test_the_stand_in_stays_near_the_file(tmp_path):
    path = write_robot(tmp_path, 4, FLOOR)
    robot, _ = import_robot(path)
    assert Scene(robot, FAST).substeps == 4
    assert compare(robot, plain_model(path), FAST, 25, swing=0.2)[0] < 0.03


@pytest.mark.parametrize(
    ("changes", "substeps"),
    [
        ((), 5),  # a knee's kd of 2.5 would stop its 0.011 kg m² in 4.4 ms
        ([('size="0.02"/>', 'size="0.02" solref="0.005 1"/>')], 8),
        ([("<asset>", '<option timestep="0.01"/><asset>')], 2),
    ],
)
def test_training_takes_longer_steps_where_the_file_allows(tmp_path, changes, substeps):
    path = write_robot(tmp_path, 4, *changes)
    robot, _ = import_robot(path)
    assert Scene(robot, COARSE).substeps == substeps
    assert compare(robot, plain_model(path), COARSE, 25, swing=0.2)[0] < 0.02


def test_a_push_finds_the_chest_of_a_humanoid_that_was_given_hands(tmp_path):
    """The character then has bodies that the file lacks. This one also faces backwards."""
    path = tmp_path / "backwards.xml"
    path.write_text(robots.humanoid(robots.ARMS["ends at the forearm"], True, euler="0 0 180"))
    robot, _ = import_robot(path)
    simulator = CpuSimulator(Scene(robot, STRICT), 1)
    simulator.push(torch.tensor([5 + 0j]))
    model = simulator.batch.model
    assert model.nbody < robot.model.nbody
    assert simulator.batch.xfrc_applied[0, model.body("chest").id, 0] == 5

    qpos = np.random.default_rng(0).normal(size=model.nq)
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    shared = [robot.body_names.index(model.body(body).name) for body in range(1, model.nbody)]
    assert np.allclose(data.xpos[1:], robot.place(qpos).positions[shared], atol=1e-7)


@pytest.mark.parametrize("file", ["g1/scene_29dof.xml", "go2/go2.xml"])
def test_strict_is_unitrees_model(data, file):
    robot, _ = import_robot(path := data / "robots" / file)
    assert compare(robot, plain_model(path), STRICT, 25, swing=0.15)[0] < 1e-6
