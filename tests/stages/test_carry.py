import csv
from dataclasses import replace
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
import torch

import mocaptk
from helpers import replay_error
from mocaptk import InputError
from mocaptk.character.soles import feet
from mocaptk.sim.boxes import BoxSimulator, Furniture
from mocaptk.sim.scene import FAST
from mocaptk.runs.run import Run
from mocaptk.evaluation.carry import _delivery


@pytest.fixture(scope="module")
def run(cmu, tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "carry"
    quick = {"simulations": 125, "minibatch": 250, "hidden": [64, 32], "adaptive_starts": 0}
    mocaptk.train("carry", path, store=cmu.path, clips="Male1_*", samples=70_000, settings=quick)
    return Run(path)


def test_it_learns_to_keep_hold_and_to_keep_its_feet(run):
    rows = list(csv.DictReader((run.folder / "metrics.csv").read_text().splitlines()))
    early, late = (
        np.mean([int(row["failures"]) for row in part]) for part in (rows[4:10], rows[-6:])
    )
    assert late < 0.85 * early


@pytest.mark.parametrize("changes", [{}, {"distance": 4, "box_size": (0.3, 0.45, 0.3)}])
def test_the_spliced_reference_is_one_that_could_happen(run, changes):
    settings, character = replace(run.settings, **changes), run.character
    job = run.dataset.job(settings)
    plan, model = job.handling, BoxSimulator(character, 1, FAST, job.furniture).batch.model
    assert 0 <= np.linalg.norm((plan.base[-1] - plan.base[0])[:2]) - settings.distance < 1.3
    assert plan.base[[0, -1], 2] == pytest.approx([0.1, 0], abs=1e-3)
    reference, data = plan.references[0], mujoco.MjData(model)
    assert feet(character, reference.qpos, reference.qvel)[1][reference.contacts].mean() < 0.03
    assert np.abs(np.diff(reference.qpos[:, :3], 2, axis=0)).max() * 30**2 < 10
    hands = [f"solid_{geom}" for geom, body in character.solids.items() if body in character.hands]
    for frame, qpos in enumerate(reference.qpos):
        data.qpos = np.append(qpos, job.poses[frame])
        mujoco.mj_forward(model, data)
        assert data.contact.dist.min(initial=0) > -0.02
        for hand in hands if plan.taken <= frame <= plan.released else ():
            pair = model.geom(hand).id, model.geom("box").id
            assert mujoco.mj_geomDistance(model, data, *pair, 1, None) < 0.01


def test_only_friction_holds_the_box(run):
    def drop(friction):
        job = run.dataset.job(run.settings)
        sim = BoxSimulator(run.character, 1, FAST, replace(job.furniture, friction=friction))
        assert (sim.batch.model.neq, sim.batch.model.nu) == (0, 28)
        env = type(run.task(1, "evaluation", 0))(sim, job, run.settings, 0)
        env.start_at(torch.arange(1), torch.tensor([job.handling.taken + 20]))
        for _ in range(14):
            env.step(torch.zeros(1, 28))
        hands = run.character.place(sim.batch.qpos[0, :35]).positions[run.character.hands]
        return float(hands[:, 2].mean() - sim.box()[0][0, 2])

    assert drop(1.0) < 0.15 < 0.25 < drop(0.05)


def test_each_simulation_has_a_box_of_its_own_size_and_mass(character):
    size, place = np.array([0.2, 0.3, 0.2]), np.array([2, 0, 0.05, 1, 0, 0, 0])
    sim = BoxSimulator(character, 2, FAST, Furniture(size, 3, 1, np.full(3, 0.1), place))
    sim.resize(np.array([1, 1.2]), np.array([1, 2.0]))
    poses = torch.tensor([[2, 0, 0.23, 1, 0, 0, 0]] * 2)
    sim.put_box(torch.arange(2), poses, torch.zeros(2, 6))
    for _ in range(15):
        sim.step(torch.zeros(2, 28))
    assert sim.box()[0][:, 2].tolist() == pytest.approx([0.2, 0.22], abs=0.003)
    assert [sim.batch.get_model(n).body("box").mass[0] for n in range(2)] == pytest.approx([3, 6])


@pytest.mark.parametrize("fault", [None, "wide", "dropped", "dragged", "fell", "tipped"])
def test_success_is_a_box_lifted_and_set_down_gently_on_its_mark(run, fault):
    env = run.task(1, "evaluation", 0)
    frames = len(env.job.handling.base)
    box, velocity = env.job.poses[:frames].numpy().copy(), env.job.velocities[:frames, :3].numpy()
    box[-60:, 1] += 0.35 * (fault == "wide")
    box[:, 2] = box[:, 2].clip(max=0.3 if fault == "dragged" else 9)
    box[-1, 3:] = (0.707, 0, 0.707, 0) if fault == "tipped" else box[-1, 3:]
    notes = {"box": box[None], "box_velocity": velocity[None] * (20 if fault == "dropped" else 1)}
    played = SimpleNamespace(steps=[frames - 1], clips=[0], survived=[fault != "fell"], notes=notes)
    assert _delivery(env, played, 0)["success"] == (fault is None)


def test_an_export_holds_the_box_and_replays(run, tmp_path):
    mocaptk.export(run.folder, tmp_path / "a.npz")
    saved = np.load(tmp_path / "a.npz")
    assert (saved["qpos"].shape[1], replay_error(saved) < 1e-6) == (35 + 7, True)
    assert not mocaptk.export_video(run.folder, tmp_path / "a.png", seconds=0.2)["success"]


def test_clips_that_lack_a_part_of_the_job_are_refused_by_that_part(cmu, tmp_path):
    with pytest.raises(InputError, match="no clip that puts a box down"):
        mocaptk.train("carry", tmp_path / "run", store=cmu.path, clips=["*B19*", "*B20*"])
    with pytest.raises(InputError, match="nor one that walks straight with a box"):
        mocaptk.train("carry", tmp_path / "run", store=cmu.path, clips=["35_01", "*B3_*"])
