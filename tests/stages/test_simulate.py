import csv
import json
import shutil

import mujoco
import numpy as np
import pybvh
import pytest
from typer.testing import CliRunner

import mocaptk
from mocaptk.cli.main import app
from mocaptk.formats.motion.bvh.writer import write_bvh
from mocaptk.formats.motion.gltf.writer import write_glb


@pytest.fixture(scope="module")
def floating_file(walk, tmp_path_factory):
    """The walk, but after 1.5 s it rises into the air and stays there."""
    moves = walk.translations.copy()
    moves[:, 0, 2] += 0.8 * (np.arange(walk.frames) / walk.fps - 1.5).clip(0, 1)
    path = tmp_path_factory.mktemp("floating") / "floating.bvh"
    path.write_bytes(write_bvh(type(walk)(walk.skeleton, walk.fps, moves, walk.rotations)))
    return path


@pytest.mark.parametrize("strict", [False, True])
def test_a_walk_and_a_run_that_it_never_saw_need_no_training(walk_file, tmp_path, strict):
    result = mocaptk.simulate(walk_file.parent, tmp_path, strict=strict)
    assert [row["clip"] for row in result["clips"]] == ["synthetic_run", "synthetic_walk"]
    for row in result["clips"]:
        assert (row["completed"], row["failed_at"], row["samples"]) == (True, None, 0)
        assert 1 < row["pose_error_mm"] < 30
        assert row["out"] == str(tmp_path / f"{row['clip']}.bvh")


def test_the_motion_comes_back_on_its_own_skeleton(walk_file, tmp_path):
    mocaptk.simulate(walk_file, tmp_path / "out.bvh")
    before, after = (pybvh.read_bvh_file(path) for path in (walk_file, tmp_path / "out.bvh"))
    assert (after.joint_names, after.frame_count) == (before.joint_names, before.frame_count)
    centimetres = np.linalg.norm(after.node_positions() - before.node_positions(), axis=-1)
    assert 0.1 < centimetres.mean() < 6


def test_plain_mujoco_replays_it_from_the_first_state_alone(walk_file, tmp_path):
    mocaptk.simulate(walk_file, tmp_path / "out.npz")
    saved = np.load(tmp_path / "out.npz")
    model = mujoco.MjModel.from_xml_string(str(saved["mjcf"]))
    data = mujoco.MjData(model)
    mujoco.mj_setState(model, data, saved["state"][0], mujoco.mjtState.mjSTATE_INTEGRATION)
    for controls, qpos in zip(saved["ctrl"], saved["qpos"][1:], strict=True):
        for data.ctrl[:] in controls:
            mujoco.mj_step(model, data)
        np.testing.assert_allclose(data.qpos, qpos, atol=1e-6)


def test_its_forces_carry_the_body(walk_file, character, tmp_path):
    mocaptk.simulate(walk_file, tmp_path, table="forces")
    with (tmp_path / "synthetic_walk.csv").open() as table:
        rows = list(csv.DictReader(table))
    upwards = [sum(float(row[f"{s}_foot_force_z_N"]) for s in ("left", "right")) for row in rows]
    assert np.mean(upwards) == pytest.approx(9.81 * character.model.body_mass.sum(), rel=0.02)


def test_a_clip_that_falls_is_written_up_to_its_fall(floating_file, tmp_path):
    words = ["simulate", floating_file, "--out", tmp_path / "out.bvh", "--minutes", 0, "--json"]
    result = CliRunner().invoke(app, list(map(str, words)))
    (row,) = json.loads(result.stdout)["clips"]
    assert (result.exit_code, row["completed"], row["samples"]) == (1, False, 0)
    assert row["cause"] in result.stderr
    written = mocaptk.read_motion(row["out"])
    assert (written.frames - 1) / written.fps == pytest.approx(row["failed_at"], abs=0.02)


def test_fine_tuning_stops_when_its_time_is_spent(floating_file, tmp_path):
    (row,) = mocaptk.simulate(floating_file, tmp_path / "out.bvh", minutes=0.02)["clips"]
    assert not row["completed"]
    assert row["samples"]


def test_a_folder_gets_a_file_for_each_recording_and_a_bad_one_stops_nothing(
    walk, walk_file, tmp_path
):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        shutil.copy(walk_file, tmp_path / name / "walk.bvh")
    (tmp_path / "mesh.glb").write_bytes(write_glb(walk))
    (tmp_path / "notes.txt").write_text("Recorded on a Monday.")
    (tmp_path / "short.bvh").write_bytes(write_bvh(walk.take(slice(2))))
    for _ in range(2):  # the second time, it must not take its own results for recordings
        result = mocaptk.simulate(tmp_path, tmp_path / "out")
        written = sorted(path.name for path in (tmp_path / "out").glob("[!.]*"))
        assert written == ["b_walk.bvh", "mesh.glb", "walk.bvh"]
        (refusal,) = result["refused"]
        assert "short.bvh: it lasts 0.02 s" in refusal["message"]
        assert any("passed over" in warning["message"] for warning in result["warnings"])


def test_a_folder_of_recordings_is_never_taken_for_earlier_results(walk_file, tmp_path):
    for day in ("monday", "tuesday"):
        (tmp_path / day).mkdir()
        shutil.copy(walk_file, tmp_path / day / "walk.bvh")
    with pytest.raises(mocaptk.InputError, match="an input of the command"):
        mocaptk.simulate(tmp_path, tmp_path / "tuesday")
    assert (tmp_path / "tuesday" / "walk.bvh").read_bytes() == walk_file.read_bytes()
    mocaptk.simulate([tmp_path / "monday"], tmp_path / "results.v2")
    assert [path.name for path in (tmp_path / "results.v2").iterdir()] == ["walk.bvh"]


def test_a_simulation_gives_up_on_what_it_cannot_play(floating_file):
    simulation = mocaptk.load_simulation(floating_file)
    assert not all(simulation.step() for _ in range(900))
    assert len(simulation.falls) >= 2


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("walk.bvh", {}, "an input of the command"),
        (".", {}, "an input of the command"),
        ("out.fbx", {}, "cannot write this format"),
        ("out.npz", {"skeleton": "source"}, "is for .bvh and .glb"),
        ("out.bvh", {"table": "forces"}, "--table is for a .csv"),
        ("out.csv", {"table": "activations"}, "has no muscles"),
        ("out.bvh", {"minutes": float("nan")}, "--minutes must be"),
    ],
)
def test_what_cannot_be_done_is_refused(walk_file, tmp_path, out, options, message):
    own = shutil.copy(walk_file, tmp_path / "walk.bvh")
    with pytest.raises(mocaptk.InputError, match=message):
        mocaptk.simulate(own, tmp_path / out, **options)
    assert [*tmp_path.iterdir()] == [own]
    assert own.read_bytes() == walk_file.read_bytes()
