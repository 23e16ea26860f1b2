"""The tables of angles and forces, as a user reads them."""

import mujoco
import numpy as np
import pandas as pd
import pytest
from episodes import simulated
from numpy.testing import assert_allclose
from quadruped import quadruped, trot
from released.support import command
from scipy.spatial.transform import Rotation

import mocaptk
from helpers import somersault
from mocaptk import InputError
from mocaptk.character.animation import Animation
from mocaptk.character.character import Character
from mocaptk.character.reference import Reference
from mocaptk.exports.tables import write_table
from mocaptk.sim.scene import Scene

FEET = "left_foot", "right_foot"


def exported(source, folder, **options):
    return pd.read_csv(mocaptk.export(source, folder / "a.csv", **options)["out"])


def written(animation, folder, table=None):
    return pd.read_csv(write_table(animation, folder / "a.csv", table)[0])


def vectors(table, pattern, axes="xyz"):
    return table[[pattern.format(axis) for axis in axes]].to_numpy()


def test_the_mean_vertical_force_of_a_walk_is_the_body_s_weight(walker, character, tmp_path):
    table = exported(walker, tmp_path, table="forces")
    weight = 9.81 * character.model.body_mass.sum()
    loads = vectors(table, "{}_force_z_N", FEET)
    assert_allclose(table.time, np.arange(300) / 30, atol=1e-5)
    assert loads.sum(axis=1).mean() == pytest.approx(weight, rel=0.02)
    assert 0.2 < np.mean(loads == 0) < 0.5
    assert (np.isnan(vectors(table, "{}_cop_x_m", FEET)) <= (loads == 0)).all()
    assert np.isnan(table.left_foot_cop_x_m).any()


def test_the_forces_of_a_pushed_walk_account_for_its_momentum(walker, character, tmp_path):
    options = {"push": 15, "seconds": 3}
    table = exported(walker, tmp_path, table="forces", **options).fillna(0)
    saved = np.load(mocaptk.export(walker, tmp_path / "a.npz", **options)["out"])
    model, data, rows = character.model, mujoco.MjData(character.model), []
    for data.qpos, data.qvel in zip(saved["qpos"], saved["qvel"], strict=True):
        mujoco.mj_forward(model, data)
        mujoco.mj_subtreeVel(model, data)
        whole = data.subtree_com[1], data.subtree_linvel[1], data.subtree_angmom[1]
        rows.append(np.array([*whole, data.xipos[1 + character.trunk]]))
    _, velocity, spin, _ = np.diff(rows, axis=0).swapaxes(0, 1) * 30
    centre, _, _, chest = (rows[:-1] + np.diff(rows, axis=0) / 4).swapaxes(0, 1)  # of two substeps

    push, mass = vectors(table, "push_{}_N"), model.body_mass.sum()
    assert np.linalg.norm(push.sum(axis=0)) / 30 == pytest.approx(15)
    force, moment = push + vectors(table, "other_floor_{}_N"), np.cross(chest - centre, push)
    for foot in FEET:
        own = vectors(table, foot + "_force_{}_N")
        place = np.pad(vectors(table, foot + "_cop_{}_m", "xy"), ((0, 0), (0, 1)))
        force, moment = force + own, moment + np.cross(place - centre, own)
        moment[:, 2] += table[f"{foot}_free_moment_Nm"]
    for due, found in (mass * velocity, force - (0, 0, 9.81 * mass)), (spin, moment):
        assert np.linalg.norm(found - due) < 0.15 * np.linalg.norm(due)  # 0.03 and 0.08


def test_a_run_s_angles_are_its_episode_s(walker, tmp_path):
    table = exported(walker, tmp_path, seconds=1)
    saved = np.load(mocaptk.export(walker, tmp_path / "a.npz", seconds=1)["out"])
    model = mujoco.MjModel.from_xml_string(str(saved["mjcf"]))
    for joint in map(model.joint, range(1, model.njnt)):
        found = np.radians(table[[f"{joint.name}_angle_deg", f"{joint.name}_speed_deg_s"]])
        due = saved["qpos"][:, joint.qposadr], saved["qvel"][:, joint.dofadr]
        assert_allclose(found, np.hstack(due), atol=1e-6)
    turns = vectors(table, "root_{}_deg", ("yaw", "roll", "pitch"))
    turns = Rotation.from_euler("ZXY", turns, degrees=True).inv()
    misses = turns * Rotation.from_quat(saved["qpos"][:, 3:7], scalar_first=True)
    assert misses.magnitude().max() < 1e-6
    assert_allclose(vectors(table, "root_{}_m"), saved["qpos"][:, :3], atol=1e-5)


def test_a_clip_s_speeds_are_the_rates_of_its_angles(store, tmp_path):
    out = tmp_path / "a.csv"
    options = "--clip", "synthetic_walk", "--out", out, "--table", "angles"
    assert command("export", store, *options)[0] == 0
    table = pd.read_csv(out)
    assert table.left_knee_angle_deg.max() > 40
    for place, speed in (
        ("left_knee_angle_deg", "left_knee_speed_deg_s"),
        ("root_x_m", "root_velocity_x_m_s"),
    ):
        assert_allclose(np.gradient(table[place], 1 / 30)[1:-1], table[speed][1:-1], atol=0.01)


def test_a_backflip_s_pitch_runs_on_through_a_whole_turn(character, tmp_path):
    flip = Reference.from_poses(30, somersault(character, 9.81), np.zeros((60, 2), bool))
    table = written(Animation(character, "", flip.qpos, flip.qvel), tmp_path)
    assert table.root_pitch_deg.iloc[-1] == pytest.approx(-360)
    assert table.root_spin_y_deg_s.min() == pytest.approx(-360 * 9.81 / 8)
    assert_allclose(table[["root_yaw_deg", "root_roll_deg"]], 0, atol=1e-4)


def test_a_muscle_model_s_clip_has_the_joints_that_follow_no_other(muscle_store, tmp_path):
    table = exported(muscle_store, tmp_path)
    assert sum(name.endswith("_angle_deg") for name in table) == 14
    assert table.knee_angle_l_angle_deg.max() > 40
    with pytest.raises(InputError, match="a clip has no activations"):
        exported(muscle_store, tmp_path, table="activations")


def episode(character, steps):
    mjcf, states, controls = simulated(Scene(character), np.zeros((steps, 8)))
    qpos, qvel, _ = np.split(states[:, 1:], [15, 29], axis=1)
    replay = {"mjcf": mjcf, "state": states, "ctrl": controls}
    return Animation(character, "", qpos, qvel, replay=replay)


def test_every_foot_has_its_columns_at_the_character_s_own_rate(tmp_path):
    dog = quadruped()
    table = written(episode(dog, 25), tmp_path, "forces")
    assert_allclose(table.time, np.arange(25) / 50)
    loads = vectors(table, "{}_force_z_N", [dog.body_names[foot] for foot in dog.feet])
    assert_allclose(loads[-1], [9.81 * dog.model.body_mass.sum() / 4] * 4, rtol=0.01)


@pytest.mark.parametrize("steps", [1, 3])
def test_a_step_that_diverged_is_left_out(tmp_path, steps):
    animation = episode(quadruped(), steps)
    animation.replay["state"][-1] = animation.replay["state"][0]  # as a simulator resets it
    assert len(written(animation, tmp_path, "angles")) == steps
    assert len(written(animation, tmp_path, "forces")) == steps - 1


def test_a_joint_s_name_stays_text(tmp_path):
    mjcf = quadruped().mjcf.replace("front_left_hip", "=SUM(1,&quot;é{}&quot;)")
    reference = trot()
    table = written(Animation(Character("odd", mjcf), "", reference.qpos, reference.qvel), tmp_path)
    assert table.columns[1] == '\'=SUM(1,"é{}")_angle_deg'
    assert_allclose(table.iloc[:, 1], np.degrees(reference.qpos[:, 7]), atol=1e-5)


@pytest.mark.parametrize(
    ("out", "table", "status", "message"),
    [
        ("a.csv", "forces", 1, "was not simulated"),
        ("a.csv", "activations", 1, "has no muscles"),
        ("a.csv", "torques", 2, "one of angles, forces, activations"),
        ("a.bvh", "angles", 2, "--table is for a .csv"),
    ],
)
def test_a_table_that_cannot_be_made_is_refused(store, tmp_path, out, table, status, message):
    options = "--clip", "synthetic_walk", "--out", tmp_path / out, "--table", table
    ended, _, error = command("export", store, *options)
    assert (ended, message in " ".join(error.split())) == (status, True)
    assert not list(tmp_path.iterdir())
