import numpy as np
import pytest
from formats.support import refusal, smpl_walk
from scipy.spatial.transform import Rotation

from mocaptk import read_motion
from mocaptk.formats import NotMotionError, ReadOptions, decode_take, list_takes


@pytest.fixture
def truth(tmp_path):
    np.savez(tmp_path / "truth.npz", **smpl_walk())
    return read_motion(tmp_path / "truth.npz")


def y_up(motion):
    return motion.positions[..., [1, 2, 0]].astype("f4")


@pytest.mark.parametrize(
    "layout",
    [lambda p: p, lambda p: p[None], lambda p: np.hstack([p, p[:, -2:]]), lambda p: p * 1000],
    ids=["HumanML3D", "a batch of one", "SMPL's 24 joints", "millimetres"],
)
def test_positions_are_kept_and_rotations_are_recovered(truth, tmp_path, layout):
    np.save(tmp_path / "a.npy", layout(y_up(truth)))
    motion = read_motion(tmp_path / "a.npy")
    assert motion.fps == 20
    assert "--fps" in motion.warnings[1]
    np.testing.assert_allclose(motion.positions, truth.positions, atol=1e-5)
    found, true = (Rotation.from_quat(m.orientations, scalar_first=True) for m in (motion, truth))
    assert np.degrees((found.inv() * true).magnitude()).max() < 10


def test_z_up_positions_are_detected(truth, tmp_path):
    np.save(tmp_path / "a.npy", truth.positions)
    heights = read_motion(tmp_path / "a.npy").positions[..., 2]
    np.testing.assert_allclose(heights, truth.positions[..., 2], atol=1e-5)


def test_each_sample_of_mdm_is_a_take_of_its_own_length(truth, tmp_path):
    path = tmp_path / "results.npy"
    samples = np.moveaxis([y_up(truth)] * 2, 1, 3)
    np.save(path, {"motion": samples, "text": ["walks", "walks"], "lengths": np.array([10, 25])})
    takes = list_takes(path, path.read_bytes(), ReadOptions())
    assert [take.name for take in takes] == ["0 walks", "1 walks"]
    short = decode_take(path, takes[0], ReadOptions())[0]
    np.testing.assert_allclose(short.positions, truth.positions[:10], atol=1e-5)
    assert read_motion(path).frames == 25


@pytest.mark.parametrize(
    ("shape", "cure"), [((9, 263), "recover_from_ric"), ((9, 21, 3), "SMPL's first 22 joints")]
)
def test_similar_arrays_get_a_way_to_convert_them(tmp_path, shape, cure):
    np.save(tmp_path / "a.npy", np.ones(shape))
    assert isinstance(refusal(tmp_path / "a.npy", cure), NotMotionError)


def test_nan_is_refused_with_its_frame(truth, tmp_path):
    positions = y_up(truth)
    positions[7, 3, 1] = np.nan
    np.save(tmp_path / "a.npy", positions)
    refusal(tmp_path / "a.npy", "positions[7, 3, 1] is nan")
