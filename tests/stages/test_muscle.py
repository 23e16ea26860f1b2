import csv

import mujoco
import numpy as np
import pytest
import torch

import mocaptk
from helpers import TINY, replay_error
from mocaptk import InputError
from mocaptk.envs.base import EFFORT, TORQUE
from mocaptk.render.plots.gait import plot_activations
from mocaptk.sim.muscles import MuscleSimulator
from mocaptk.sim.scene import FAST, STRICT
from mocaptk.exports.episodes import Choices, perform
from mocaptk.runs.run import Run
from mocaptk.stages.export_video import video_of
from mocaptk.evaluation.muscle import _cycles, least_squares


@pytest.fixture(scope="module")
def run(muscle_store, tmp_path_factory):
    path, quick = tmp_path_factory.mktemp("runs") / "muscle", {"steps": 8, "minibatch": 250}
    mocaptk.train("muscle", path, store=muscle_store, samples=30_000, settings=quick)
    return path


def test_both_levels_learn(run):
    rows = list(csv.DictReader((run / "metrics.csv").read_text().splitlines()))
    early, late = (
        np.mean([int(row["failures"]) for row in part]) for part in (rows[2:7], rows[-5:])
    )
    assert late < 0.75 * early
    figures = mocaptk.evaluate(run, episodes=16)
    assert figures["least_squares_torque_error"] < figures["torque_error"]
    assert figures["torque_error"] < 0.55 * figures["wanted_torque"]


def test_levers_give_mujoco_s_own_torques_on_the_driven_joints(muscle_store, legs):
    reference, model = mocaptk.open_store(muscle_store).reference("synthetic_walk"), legs.model
    sim, random = MuscleSimulator(legs, 12), np.random.default_rng(0)
    qvel = reference.qvel[:36:3] * np.linspace(0, 8, 12)[:, None]
    sim.reset(torch.arange(12), torch.tensor(reference.qpos[:36:3]), torch.tensor(qvel))
    sim.batch.forward()
    at_rest = sim.batch.qpos[:, 7 + legs.driven] + 0.05 * sim.batch.qvel[:, 6 + legs.driven]
    demand, data = sim.demand(at_rest), mujoco.MjData(model)
    for n in range(12):
        data.qpos, data.qvel, data.act = sim.batch.qpos[n], sim.batch.qvel[n], random.random(80)
        mujoco.mj_forward(model, data)
        # By virtual work: the torque is the power at a unit speed of that joint alone.
        speeds = np.eye(model.nv)[6 + legs.driven]
        due = legs.coupled(np.tile(data.qpos, (14, 1)), speeds)[1] @ data.qfrc_actuator
        ours = data.act @ demand.levers[n].numpy() - demand.torques[n].numpy()
        np.testing.assert_allclose(ours, due, atol=1e-2)


def test_activation_lags_alike_at_the_coarse_step_and_at_the_fine_one(legs):
    sims, generator = [MuscleSimulator(legs, 1, each) for each in (FAST, STRICT)], torch.Generator()
    for _ in range(5):
        excitations = (2 * torch.rand(1, 80, generator=generator) - 0.5).clamp(0, 1)
        for sim in sims:
            sim.coordinator = lambda demand, given=excitations: given
            sim.step(torch.zeros(1, 14))
        torch.testing.assert_close(sims[0].activations, sims[1].activations)
        assert (sims[0].activations - excitations).abs().max() > 0.05


def test_the_least_squares_solve_is_the_minimum_of_the_network_s_loss():
    random = np.random.default_rng(0)
    levers, torques = 40 * random.normal(size=(20, 4)), 150 * random.normal(size=4)
    best = least_squares(levers, torques)
    slope = levers @ (best @ levers - torques) / TORQUE**2 / 4 + EFFORT * best / 20
    np.testing.assert_allclose((best - slope).clip(0, 1), best, atol=1e-9)


def test_only_muscles_move_it_and_their_activations_are_written(run, tmp_path):
    for suffix in (".npz", ".csv", ".glb"):
        mocaptk.export(run, tmp_path / f"a{suffix}")
    saved = np.load(tmp_path / "a.npz")
    model = mujoco.MjModel.from_xml_string(str(saved["mjcf"]))
    assert set(model.actuator_dyntype.tolist()) == {int(mujoco.mjtDyn.mjDYN_MUSCLE)}
    assert replay_error(saved) < 1e-6
    table, data = np.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True), mujoco.MjData(model)
    for row, state in zip(table, saved["state"], strict=True):
        mujoco.mj_setState(model, data, state, mujoco.mjtState.mjSTATE_INTEGRATION)
        assert not np.append(data.xfrc_applied, data.qfrc_applied).any()
        assert 0 <= data.act.min() <= data.act.max() <= 1
        assert row["time"] == pytest.approx(data.time, abs=1e-4)
        assert row["soleus_l"] == pytest.approx(data.act[model.actuator("soleus_l").id], abs=1e-4)


def test_a_video_is_redder_the_more_active_the_muscles_are(run):
    animation = perform(Run(run), Choices(), 0.1, 0.1)
    reds = []
    for level in (0, 0.5):
        animation.activations[:] = level
        picture = next(video_of(animation).pictures([1], (200, 150))).astype(int)
        reds.append((picture[..., 0] > picture[..., 1] + 80).sum())
    assert reds[0] == 0 < reds[1] - 100


def test_each_muscle_is_timed_from_its_own_foot_s_landing(muscle_store, legs):
    reference = mocaptk.open_store(muscle_store).reference("synthetic_walk")

    class Played:
        survived, notes = np.ones(1, bool), {}

        def motion(self, episode):
            return reference.qpos, reference.qvel

    sides = [int(name.endswith("_r")) for name in legs.muscle_names]
    Played.notes["activations"] = 1.0 * ~reference.contacts[None, :, sides].reshape(1, -1, 80)
    figures = _cycles(legs, Played())
    assert figures["stance"] == pytest.approx(reference.contacts.mean(), abs=0.08)
    for row in figures["muscles"]:  # active in swing alone
        assert (max(row["activation"][5:20]), min(row["activation"][36:46])) == (0, 1)
    assert plot_activations(figures["muscles"][:2], figures["stance"]).startswith(b"\x89PNG")


def test_a_character_and_a_method_that_do_not_fit_are_refused(
    store, muscle_store, walker, tmp_path
):
    with pytest.raises(InputError, match="--character myolegs"):
        mocaptk.train("muscle", tmp_path / "run", store=store, settings=TINY)
    for method in ("track", "amp", "steer", "carry"):
        with pytest.raises(InputError, match="Use `muscle`"):
            mocaptk.train(method, tmp_path / "run", store=muscle_store)
    with pytest.raises(InputError, match="only a run of `muscle`"):
        mocaptk.export(walker, tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())
