"""`mimic` on a robot, and its ONNX model, against plain MuJoCo on the maker's file."""

import io
import json
import subprocess
import sys
from dataclasses import replace

import mujoco
import numpy as np
import onnxruntime
import pytest
import torch
from legged import SPEED, gait, write_robot
from scipy.spatial.transform import Rotation

import mocaptk
from helpers import tiny_settings
from mocaptk import progress
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.tasks.robot import Randomisation
from mocaptk.evaluation.rollouts import start_clips
from mocaptk.learn.algorithms import onboard_tracking, supertrack
from mocaptk.runs.run import Run
from mocaptk.stages.inspect import inspect

# Neither the root's frame nor the anchor's is along the world's axes, and the servos are soft.
TURNED = 'pos="0 0 0.4"', 'pos="0 0 0.4" euler="0 0 30"'
SETTINGS = 'model = "beetle.xml"\nanchor = "shin1"\nkp = 15\nkd = 0.6\n[speed_limit]\n"knee*" = 0.5'
SMALL = {"simulations": 32, "hidden": [48], "horizon": 0.3}
SAMPLES = 8000


@pytest.fixture(scope="module")
def folder(shared):
    with shared("beetle") as path:
        if not path.exists():
            path.mkdir()
            write_robot(path, 4, TURNED)
            (path / "beetle.toml").write_text(SETTINGS)
            for name, seconds, yaw in ("trot", 2.4, 0.5), ("turned", 1.2, 2):
                np.savetxt(path / f"{name}.csv", gait(seconds=seconds, yaw=yaw), delimiter=",")
            mocaptk.ingest(path, path / "store", robot=path / "beetle.toml", workers=1)
            mocaptk.build_index(path / "store", workers=1)
            for name, samples in ("untrained", 1), ("trained", SAMPLES):
                train(path, path / name, samples)
                mocaptk.export(path / name, path / f"{name}.onnx")
    return path


@pytest.fixture
def said(monkeypatch):
    monkeypatch.setattr(progress, "say", (lines := []).append)
    return lines


def train(folder, run, samples):
    return mocaptk.train("mimic", run, store=folder / "store", samples=samples, settings=SMALL)


class Deployed:
    """Runs an ONNX model on the maker's file, knowing only what the model's outputs tell it."""

    def __init__(self, folder, policy):
        self.session = onnxruntime.InferenceSession(str(policy))
        self.texts = self.session.get_modelmeta().custom_metadata_map
        keys = "joint_stiffness", "joint_damping", "default_joint_pos", "action_scale"
        self.kp, self.kd, self.default, self.scale = (
            np.array(self.texts[key].split(","), float) for key in keys
        )
        spec = mujoco.MjSpec.from_file(str(folder / "beetle.xml"))
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.anchor = self.texts["body_names"].split(",").index(self.texts["anchor_body_name"])

    def run(self, frame, observation=None):
        observation = np.zeros(49) if observation is None else observation
        given = {"obs": np.float32([observation]), "time_step": np.float32([[frame]])}
        names = [each.name for each in self.session.get_outputs()]
        return {k: v[0] for k, v in zip(names, self.session.run(None, given), strict=True)}

    def place(self, frame):
        due, data = self.run(frame), self.data
        data.qpos = np.r_[due["body_pos_w"][0], due["body_quat_w"][0], due["joint_pos"]]
        root = Rotation.from_quat(due["body_quat_w"][0], scalar_first=True)
        spin = root.inv().apply(due["body_ang_vel_w"][0])
        data.qvel = np.r_[due["body_lin_vel_w"][0], spin, due["joint_vel"]]
        mujoco.mj_forward(self.model, data)

    def observe(self, frame, action):
        due, data = self.run(frame), self.data
        mujoco.mj_kinematics(self.model, data)
        wanted = Rotation.from_quat(due["body_quat_w"][self.anchor], scalar_first=True)
        turn = data.xmat[1 + self.anchor].reshape(3, 3).T @ wanted.as_matrix()
        own = turn[:, :2].ravel(), data.qvel[3:6], data.qpos[7:] - self.default, data.qvel[6:]
        return np.r_[due["joint_pos"], due["joint_vel"], *own, action]

    def step(self, action):
        """The peak torques. The file's motors are listed backwards, and geared."""
        data, torques = self.data, []
        for _ in range(10):
            error = self.default + self.scale * action - data.qpos[7:]
            data.ctrl = (self.kp * error - self.kd * data.qvel[6:])[::-1] / 10
            mujoco.mj_step(self.model, data)
            torques.append(np.abs(data.qfrc_actuator[6:]))
        return np.max(torques, axis=0)

    def play(self, frames):
        """The mean error of the joints' angles, and the speed along the clip's way."""
        self.place(0)
        action, errors = np.zeros(8), []
        for frame in range(frames):
            action = self.run(frame, self.observe(frame, action))["actions"]
            self.step(action)
            errors.append(np.abs(self.data.qpos[7:] - self.run(frame + 1)["joint_pos"]).mean())
        return np.mean(errors), self.data.qpos[:2] @ (np.cos(0.5), np.sin(0.5)) * 50 / frames


def nominal_env(run, count=1):
    env = replace(run.task, events={}).make(EnvConfig(count, 0))
    start_clips(env, torch.zeros(count, dtype=torch.long), 0)
    return env


def test_it_learns_to_trot_on_the_makers_file(folder):
    before, after = (
        Deployed(folder, folder / f"{name}.onnx").play(120) for name in ("untrained", "trained")
    )
    assert after[0] < 0.8 * before[0]
    assert before[1] < 0.4 * SPEED < after[1]


def test_the_environment_shows_what_the_robot_would_measure(folder):
    run, deployed = Run(folder / "trained"), Deployed(folder, folder / "trained.onnx")
    env, action, robot = nominal_env(run), np.zeros(8), run.character.robot
    deployed.place(0)
    spin = env.sim.batch.qvel[0, 3:6] @ robot.root_axes
    deployed.data.qvel[3:] = np.r_[spin, env.sim.batch.qvel[0, 6:]]  # it starts with some noise
    for frame in range(12):
        own, due = env.observe(), deployed.observe(frame, action)
        assert own[0].tolist() == pytest.approx([*due, frame], abs=2e-3)
        action = deployed.run(frame, due)["actions"]
        assert run.policy.act(own)[0].tolist() == pytest.approx(action, abs=2e-3)
        env.step(torch.tensor(action)[None])
        assert env.record()["peaks"][0, 0].tolist() == pytest.approx(
            deployed.step(action), abs=0.01
        )


def test_it_cannot_sense_its_place_or_its_speed_and_is_not_failed_for_straying(folder):
    env = nominal_env(Run(folder / "untrained"))
    before = env.observe()
    env.sim.batch.qpos[0, :3] += (3, 1, 0.01)
    env.sim.batch.qvel[0, :3] += 0.3
    torch.testing.assert_close(env.observe(), before)
    assert not env.step(torch.zeros(1, 8)).terminated


def test_the_model_holds_the_clip_in_the_makers_frames(folder, tmp_path):
    result = mocaptk.export(folder / "trained", tmp_path / "a.onnx", clip="turned")
    assert (result["clip"], result["completed"]) == ("turned", 1)
    deployed, rows, velocity = Deployed(folder, tmp_path / "a.onnx"), gait(yaw=2), np.zeros(6)
    assert deployed.texts["joint_names"].split(",")[:3] == ["hip0", "knee0", "hip1"]
    for frame in (0, 25, 60):
        deployed.place(frame)
        due, data = deployed.run(frame), deployed.data
        assert np.allclose(
            np.delete(data.qpos, np.s_[3:7]), np.delete(rows[frame * 3 // 5], np.s_[3:7]), atol=1e-5
        )
        assert np.allclose(due["body_pos_w"], data.xpos[1:], atol=1e-5)
        assert np.allclose(np.abs(np.vecdot(due["body_quat_w"], data.xquat[1:])), 1, atol=1e-5)
        mujoco.mj_objectVelocity(deployed.model, data, mujoco.mjtObj.mjOBJ_XBODY, 5, velocity, 0)
        assert np.allclose(
            np.r_[due["body_ang_vel_w"][4], due["body_lin_vel_w"][4]], velocity, atol=1e-4
        )
    for beyond, end in (-3, 0), (1e6, 60):
        assert np.array_equal(*(deployed.run(frame)["actions"] for frame in (beyond, end)))
    with pytest.raises(mocaptk.InputError, match="Choose one of: trot"):
        mocaptk.export(folder / "trained", tmp_path / "b.onnx", clip="trod")


def test_no_two_robots_in_training_are_alike(folder):
    env = Run(folder / "untrained").task.make(EnvConfig(64, 0))
    models, own = [env.sim.batch.get_model(n) for n in range(64)], env.sim.batch.model

    def spread(read):
        values = [read(model) for model in models]
        return min(values), max(values)

    assert spread(lambda m: m.geom_friction[:, 0].max()) == pytest.approx((0.3, 1.2), abs=0.06)
    masses = spread(lambda m: m.body_subtreemass[1] / own.body_subtreemass[1])
    assert masses == pytest.approx((0.9, 1.1), abs=0.02)
    assert spread(lambda m: -m.actuator_biasprm[0, 1] / 15) == pytest.approx((0.85, 1.15), abs=0.03)
    assert spread(lambda m: -m.actuator_biasprm[0, 2] / 0.6) == pytest.approx(
        (0.85, 1.15), abs=0.03
    )
    assert 0.02 < np.ptp(spread(lambda m: m.body_ipos[1, 0])) < 0.04

    env.step(torch.zeros(64, 8))
    before = env.sim.batch.ctrl.copy()
    assert 0.009 < np.abs(before - env.character.robot.default_pose).max() < 0.0101
    env.step(torch.ones(64, 8))
    late = (env.sim.applied == before[:, None]).all(axis=2).sum(axis=1) * own.opt.timestep
    assert (late.min(), late.max()) == pytest.approx((0, 0.02))
    noisy, span = env.observe(), env.task.states.onboard.span["joint_vel"]
    errors = (noisy[:, span] - env.sim.state().qvel[:, 6:]).abs()
    assert 0.45 < errors.max() < 0.501
    env.part(Randomisation).step(env)
    assert (env.observe() != noisy)[:, span].all()


def test_the_policy_gradient_is_autograds(folder):
    onboard, generator = Run(folder / "untrained").task.states.onboard, torch.Generator()
    table, space, (steps, batch) = onboard.table, onboard.table.space, (4, 6)
    torch.manual_seed(0)
    model = supertrack.world_model(space, (9, 8), generator)
    policy = onboard_tracking.onboard_actor(onboard, (10, 6), generator)
    with torch.no_grad():
        for weight in (*model.parameters(), *policy.parameters()):
            weight += 0.02 * torch.randn(weight.shape)
    rows = torch.randint(100, (batch,))
    states = onboard.present(rows) + 0.02 * torch.randn(batch, space.size)
    offsets = [0.1 * torch.randn(batch, 8)]
    gaps = 0.01 * torch.randn(200, 2), 0.1 * torch.randn(200, 2, 8)
    loss = onboard_tracking.OnboardLoss(
        onboard,
        gaps,
        model,
        policy,
        (steps, batch),
        torch.float32,
        generator.manual_seed(1),
        torch.inf,
    )
    _, gradients = loss(torch.cat([states, offsets[0]], dim=1), rows + 1)

    delays = onboard.delays(batch, generator.manual_seed(1))[:, None]
    zeros, noise = onboard.zero_errors(batch, generator), onboard.noise((steps, batch), generator)
    aims, reached = rows + torch.arange(steps + 1)[:, None], []
    targets = [table.pd_targets[rows] + offsets[0]]
    for step in range(steps):  # as the environment and the exported model take a step
        now, pose, scale = aims[step], onboard.default_pose, onboard.action_scale
        readings = onboard.read(states, onboard.anchors(onboard.present(now))[..., :2])
        readings = readings + noise[step]
        readings[:, onboard.angles] -= pose + zeros
        seen = torch.cat([torch.zeros(batch, 16), readings, (targets[-1] - pose) / scale], dim=1)
        targets.append(pose + scale * onboard.act(policy, seen, onboard.cues(now)))
        offsets.append(targets[-1] - table.pd_targets[now + 1])
        errors = space.pd_errors(states, targets[-1].lerp(targets[-2], delays) + zeros)
        reached.append(states + model(torch.cat([states, space.contacts(states), errors], dim=1)))
        basis = space.move_(
            torch.eye(space.size + 1)[:, None, 1:].repeat(1, batch, 1), table.moves[now + 1]
        )
        states = basis[0] + torch.einsum("bi,ibj->bj", reached[-1], basis[1:] - basis[0])
    costs = loss.cost(torch.stack(reached), torch.stack(offsets), aims, aims[1:] > 0)
    expected = torch.autograd.grad(costs.sum(), list(policy.parameters()))
    for own, due in zip(gradients, expected, strict=True):
        assert (own - due).norm() < 1e-3 * due.norm()


def test_the_motors_are_reported_against_their_limits(folder, said):
    report = mocaptk.evaluate(folder / "trained", episodes=2, strict=True)
    hip, knee = report["joints"][:2]
    assert (hip["torque_limit"], hip["speed_limit"], knee["speed_limit"]) == (12, None, 0.5)
    assert report["peak_torque"] == max(row["peak_torque"] for row in report["joints"])
    assert report["peak_torque_share"] == pytest.approx(report["peak_torque"] / 12)
    fastest = max(row["peak_joint_speed"] for row in report["joints"][1::2])
    assert report["peak_joint_speed_share"] == pytest.approx(fastest / 0.5)
    assert "speed limit is exceeded by knee" in " ".join(said)
    assert inspect(folder / "trained")["robot"]["joints"][1]["speed_limit"] == 0.5


def test_a_resumed_run_matches_an_unbroken_one(folder):
    run = Run(folder / "untrained")
    unbroken, resumed = run.learner(), run.learner()
    unbroken.iterate()
    saved = io.BytesIO()
    torch.save(unbroken.state_dict(), saved)
    saved.seek(0)
    resumed.load_state_dict(torch.load(saved))
    assert resumed.iterate() == unbroken.iterate()


def test_amp_trains_it_too_but_its_policy_cannot_be_deployed(folder, tmp_path, said):
    run = tmp_path / "amp"
    mocaptk.train("amp", run, store=folder / "store", samples=1, settings=tiny_settings("amp"))
    assert mocaptk.evaluate(run, episodes=1, strict=True)["episode_seconds"] > 0.2
    mocaptk.export(run, tmp_path / "amp.onnx")
    assert "more than a real robot can measure" in " ".join(said)


def test_a_g1s_model_plays_in_an_independent_program(data, tmp_path):
    if not (player := data.parent / "tools/play_g1.py").exists():
        pytest.skip(f"there is no {player}")
    rows = np.loadtxt(data / "robots/motions/g1_dance1_subject2.csv", delimiter=",", max_rows=13)
    np.savetxt(clip := tmp_path / "dance.csv", rows, delimiter=",")
    mocaptk.ingest(clip, store := tmp_path / "store", robot=data / "robots/g1/g1_capsules.xml")
    mocaptk.build_index(store, workers=1)
    mocaptk.train("mimic", tmp_path / "run", store=store, samples=1, settings=SMALL)
    own = mocaptk.export(tmp_path / "run", policy := tmp_path / "policy.onnx")
    words = sys.executable, player, policy, clip, "--episodes", "1"
    played = json.loads(subprocess.check_output(words))
    assert played["survival"] == own["survival"] == 1
    assert played["pose_error_mm"] == pytest.approx(own["pose_error_mm"], abs=25)
