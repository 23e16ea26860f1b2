import io
from dataclasses import replace

import numpy as np
import pytest
from formats.support import assert_same_motion, place, refusal, swaying_tree
from scipy.spatial.transform import Rotation

from mocaptk.formats import read_motion
from mocaptk.formats.motion.poselib_writer import write_poselib

QUARTER = Rotation.from_euler("z", 90, degrees=True).as_quat()


def tensor(values):
    return {"arr": np.array(values), "context": {"dtype": np.array(values).dtype.name}}


def load(content):
    return np.load(io.BytesIO(content), allow_pickle=True).item()


@pytest.fixture
def write(tmp_path):
    def write(parents=(-1, 0, 1), **fields):
        tree = {"node_names": ["a", "b", "c"], "parent_indices": tensor(parents)}
        clip = {
            "rotation": tensor([[QUARTER] * 3] * 2),
            "root_translation": tensor([[0, 0, 1.0]] * 2),
            "skeleton_tree": tree
            | {"local_translation": tensor([[9, 9, 9], [1, 0, 0], [1, 0, 0]])},
            "is_local": True,
            "fps": np.array(60),
            "__name__": "SkeletonMotion",
        }
        np.save(tmp_path / "clip.npy", {k: v for k, v in (clip | fields).items() if v is not None})
        return tmp_path / "clip.npy"

    return write


@pytest.mark.parametrize(("is_local", "end"), [(True, [-1, 1, 1]), (False, [0, 2, 1])])
def test_local_and_global_rotations(write, is_local, end):
    motion = read_motion(write(is_local=is_local), unit="m", up="z")
    assert motion.fps == 60
    np.testing.assert_allclose(place(motion, "c"), [end] * 2, atol=1e-6)


def test_a_state_is_one_frame(write):
    pose = {"rotation": tensor([QUARTER] * 3), "root_translation": tensor([0, 0, 1])}
    assert read_motion(write(**pose, fps=None, __name__="SkeletonState")).frames == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"parents": (-1, 2, 1)}, "cycle"),
        ({"parents": (-1, 0, 7)}, "does not exist"),
        ({"parents": (-1, -1, 0)}, "second root"),
        ({"rotation": None}, "'rotation' is missing"),
        ({"rotation": 3}, "does not hold"),
        ({"rotation": tensor(np.zeros((2, 3, 4)))}, "is zero"),
        ({"rotation": tensor(np.zeros((0, 3, 4)))}, "no frames"),
        ({"root_translation": tensor([[0, np.nan, 0]] * 2)}, "nan"),
        ({"fps": None}, "--fps"),
    ],
)
def test_refuses_bad_fields(write, fields, cause):
    refusal(write(**fields), cause)


@pytest.mark.parametrize("options", [{}, {"frames": 1}, {"fps": 29.97}, {"sliding": True}])
def test_reads_back_what_was_written(tmp_path, options):
    motion = swaying_tree(**options)
    (tmp_path / "out.npy").write_bytes(write_poselib(motion))
    assert_same_motion(read_motion(tmp_path / "out.npy"), motion)


def test_writes_what_poselib_loads_under_numpy_1():
    motion = swaying_tree()
    turn = Rotation.from_rotvec(np.arange(20)[:, None] / 30 * [0, 0, 2]).as_quat(scalar_first=True)
    rotations = np.tile(motion.rotations[0], (20, 1, 1))
    rotations[:, 0] = turn
    content = write_poselib(replace(motion, rotations=rotations))
    assert b"numpy._core" not in content
    clip = load(content)
    assert (clip["__name__"], clip["is_local"], clip["fps"]) == ("SkeletonMotion", True, 30)
    assert clip["rotation"]["context"] == {"dtype": "float32"}
    assert clip["skeleton_tree"]["parent_indices"]["context"] == {"dtype": "int64"}
    np.testing.assert_allclose(clip["rotation"]["arr"][0, 0], [0, 0, 0, 1])
    np.testing.assert_allclose(clip["global_velocity"]["arr"][:, 0], [[1, 0.2, 0]] * 20, atol=1e-4)
    spin = clip["global_angular_velocity"]["arr"]
    np.testing.assert_allclose(spin, np.broadcast_to([0, 0, 2], spin.shape), atol=1e-4)


@pytest.mark.parametrize("field", ["global_velocity", "global_angular_velocity"])
def test_velocities_agree_with_those_that_poselib_saved(data, field):
    path = data / "motion_formats" / "poselib_isaacgymenvs" / "amp_humanoid_walk.npy"
    ours, theirs = load(write_poselib(read_motion(path))), load(path.read_bytes())
    # poselib smooths them, so they are alike and not equal.
    error = np.linalg.norm(ours[field]["arr"] - theirs[field]["arr"], axis=-1)
    assert np.median(error) < 0.25 * np.median(np.linalg.norm(theirs[field]["arr"], axis=-1))
