"""There is no AMASS recording here: these files follow its published layout."""

import pickle

import numpy as np
import pytest
from formats.support import assert_same_motion, place, refusal, smpl_walk
from scipy.spatial.transform import Rotation

from mocaptk.formats import read_motion
from mocaptk.motion.anatomy import find_anatomy


@pytest.fixture
def write(tmp_path):
    def write(width=156, **fields):
        """Upright, which for a Y-up model is a quarter turn about X, and so facing -Y."""
        poses = np.zeros((4, width))
        poses[:, 0] = poses[:, 12] = np.pi / 2  # the second is the left knee
        trans = np.arange(4)[:, None] * [0, -0.1, 0] + [1, 0, 0.95]
        clip = {"poses": poses, "trans": trans, "mocap_framerate": 120.0, "gender": "male"} | fields
        np.savez_compressed(tmp_path / "a.npz", **{k: v for k, v in clip.items() if v is not None})
        return tmp_path / "a.npz"

    return write


@pytest.mark.parametrize("width", [72, 156, 165])
def test_stands_in_the_files_world(write, width):
    motion = read_motion(write(width))
    assert (len(motion.joint_names), motion.fps) == (22, 120)
    assert "average skeleton" in motion.warnings[0]
    np.testing.assert_allclose(
        np.diff(place(motion, "pelvis"), axis=0), [[0, -0.1, 0]] * 3, 0, 1e-6
    )
    assert abs(place(motion, "right_foot tip")[0, 2]) < 0.03
    assert 1.65 < place(motion, "head tip")[0, 2] < 1.8
    assert place(motion, "left_wrist")[0, 0] > 1.6
    shin = place(motion, "left_ankle")[0] - place(motion, "left_knee")[0]
    np.testing.assert_allclose(shin, [0, 0.4, 0], atol=0.05)


def test_rests_upright_and_facing_x(write):
    root = Rotation.from_quat(read_motion(write()).rotations[0, 0], scalar_first=True)
    np.testing.assert_allclose(root.as_rotvec(), [0, 0, -np.pi / 2], atol=1e-6)


def test_its_limbs_are_found(write):
    motion = read_motion(write()).with_tips()
    parts = find_anatomy(motion).describe(motion.joint_names)
    assert parts["left_leg"][:3] == ["left_hip", "left_knee", "left_ankle"]
    assert parts["right_arm"][:3] == ["right_shoulder", "right_elbow", "right_wrist"]


def test_the_rate_has_two_names_and_other_fields_are_not_opened(write):
    path = write(mocap_framerate=None, mocap_frame_rate=np.array([60]), markers=np.array({1, 2}))
    assert read_motion(path).fps == 60


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"width": 99}, "156 (SMPL-H)"),
        ({"mocap_framerate": None}, "--fps"),
        ({"trans": None}, "'trans' is missing"),
        ({"trans": np.zeros((3, 3))}, "shape"),
        ({"poses": np.full((4, 72), np.inf)}, "inf"),
        ({"poses": np.zeros((0, 72))}, "no frames"),
    ],
)
def test_refuses_bad_fields(write, fields, cause):
    refusal(write(**fields), cause)


def test_refuses_a_cut_file(write):
    path = write()
    path.write_bytes(path.read_bytes()[:-40])
    refusal(path, "cut short")


def split(clip, root, body, trans):
    poses = clip["poses"]
    return {root: poses[:, :3], body: poses[:, 3:], trans: clip["trans"], "fps": 30}


def matrices(clip):
    return clip | {"poses": Rotation.from_rotvec(clip["poses"].reshape(-1, 24, 3)).as_matrix()}


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".pkl"])
@pytest.mark.parametrize(
    "layout",
    [
        lambda clip: split(clip, "root_orient", "pose_body", "trans"),
        lambda clip: split(clip, "global_orient", "body_pose", "transl"),
        matrices,
    ],
)
def test_every_layout_of_the_fields_reads_the_same(tmp_path, layout, suffix):
    np.savez(tmp_path / "plain.npz", **smpl_walk())
    path, fields = tmp_path / f"a{suffix}", layout(smpl_walk())
    if suffix == ".pkl":
        path.write_bytes(pickle.dumps({"walk": fields}))
    else:
        np.save(path, fields) if suffix == ".npy" else np.savez(path, **fields)
    assert_same_motion(read_motion(path), read_motion(tmp_path / "plain.npz"))


@pytest.mark.parametrize(("degrees", "up", "shift"), [(-90, "y", 0), (90, "-y", [0, 1.3, 5])])
def test_a_world_that_is_y_up_or_a_cameras_is_detected(tmp_path, degrees, up, shift):
    clip = smpl_walk(Rotation.from_euler("x", degrees, degrees=True))
    np.savez(tmp_path / "a.npz", **clip | {"trans": clip["trans"] + shift})
    motion = read_motion(tmp_path / "a.npz")
    assert_same_motion(motion, read_motion(tmp_path / "a.npz", up=up))
    assert (place(motion, "head") - place(motion, "pelvis"))[:, 2].min() > 0.5
    assert f"--up {up}" in motion.warnings[-1]


def test_someone_lying_on_the_floor_is_left_lying(write):
    path = write(poses=np.zeros((4, 72)), trans=np.tile([0, 0.4, 0.12], (4, 1)))
    assert_same_motion(read_motion(path), read_motion(path, up="z"))
