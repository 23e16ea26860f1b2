"""The rows of motion_cases/cases.csv that are about reading a file."""

import numpy as np
import pytest
from formats.support import refusal

import mocaptk


@pytest.mark.parametrize(
    ("name", "height", "speed"),
    [
        ("smplx_y_up_standing.npz", 0.92, 0),
        ("smpl_y_up.npz", 0.92, 1.24),
        ("smpl_split_fields.npz", 0.92, 1.24),
        ("pelvis_axes_turned.glb", 0.93, 1.18),
        ("z_up.glb", 0.93, 1.18),
        ("walk.vrma", 0.93, 1.18),
        ("joint_positions.npy", 0.93, 1.18),
    ],
)
def test_it_is_stored_upright_and_at_its_true_speed(data, tmp_path, name, height, speed):
    path, store = data / "motion_cases" / name, tmp_path / "s.zarr"
    mocaptk.ingest(path, store, fps=30 if path.suffix == ".npy" else None)
    qpos = mocaptk.open_store(store).reference(path.stem).qpos
    tilt = np.degrees(np.arccos(1 - 2 * (qpos[:, 4] ** 2 + qpos[:, 5] ** 2)))
    assert len(qpos) == 61
    assert tilt.mean() < 12
    assert qpos[:, 2].mean() == pytest.approx(height, abs=0.02)
    assert np.linalg.norm(qpos[-1, :2] - qpos[0, :2]) / 2 == pytest.approx(speed, abs=0.05)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("saved_by_torch.npy", "torch.save"),
        ("saved_by_joblib.pkl", "Load it with joblib, and save it with pickle"),
        ("keys_days_apart.gltf", "the limit is 2 hours"),
        ("one_frame_a_second.npz", "the limit is 2 hours"),
    ],
)
def test_it_is_refused_with_a_cure_that_fits(data, name, cause):
    refusal(data / "motion_cases" / name, cause)


def test_every_animation_can_be_stored(data, tmp_path):
    mocaptk.ingest(data / "motion_cases" / "three_animations.glb", tmp_path / "s", all_takes=True)
    frames = mocaptk.open_store(tmp_path / "s").clips.set_index("name").frames
    assert (frames["three_animations_Run"], frames["three_animations_Walk"]) == (31, 61)


def test_every_real_fbx_take_is_a_humanoid(data, tmp_path):
    report = mocaptk.ingest(data / "motion_formats" / "fbx", tmp_path / "s", all_takes=True)
    assert (len(report["stored"]), report["refused"]) == (6, [])
    assert mocaptk.open_store(tmp_path / "s").clips.retargeted.all()
