import numpy as np
import pytest
from legged import write_robot

from helpers import standing
from mocaptk.character.animation import Animation, Props
from mocaptk.character.robot.importer import import_robot
from mocaptk.exports.video import video_of
from mocaptk.motion.resample import resampler
from mocaptk.render.scene.figures import character_figure, skeleton_figure


def test_a_skeleton_s_rods_join_its_joints_in_every_frame(walk):
    rods = skeleton_figure(walk, 30, "", slice(5, 25)).parts[0]
    halves = [mesh.vertices[:, 2].max() - mesh.vertices[:, 0].max() for mesh in rods.meshes]
    reach = rods.rotations[..., 2] * np.array(halves)[:, None]
    ends = np.hstack([rods.positions - reach, rods.positions + reach])[..., None, :2]
    joints = resampler(walk.frames, walk.fps, 30)(walk.with_tips().positions)[5:25, None, :, :2]
    assert np.linalg.norm(ends - joints, axis=-1).min(axis=-1).max() < 1e-5


def test_a_robot_is_drawn_with_its_makers_mesh_and_not_its_hull(tmp_path):
    path = write_robot(tmp_path, 4, ('mesh="shell" mass', 'mesh="shell" euler="0 0 90" mass'))
    sides = "f 2 6 9\nf 6 8 9\nf 8 4 9\nf 4 2 9"  # the lid is dented, down to a ninth vertex
    shell = tmp_path / "shell.obj"
    shell.write_text(
        shell.read_text().replace("f 2 6 8 4", sides).replace("f 1 2 4 3", "v 0.4 0 0\nf 1 2 4 3")
    )
    robot = import_robot(path)[0]
    body = character_figure(robot, robot.model.qpos0[None], "").parts[0]
    drawn = body.meshes[0].vertices @ body.rotations[0, 0].T + body.positions[0, 0]
    dent = robot.model.qpos0[:3] + np.array([0, 0.1, 0])
    at_dent = np.linalg.norm(drawn - dent, axis=1) < 1e-3
    assert (len(body.meshes[0].faces), at_dent[body.meshes[0].faces].sum()) == (14, 4)


@pytest.mark.parametrize("extra", ["pushes", "props", "marks"])
def test_a_push_a_box_and_a_mark_show_only_when_they_are_there(character, extra):
    qpos, _ = standing(character, 2)
    poses = np.array([[[99, 0, 0.2, 1, 0, 0, 0]], [[0.6, 0, 0.2, 1, 0, 0, 0]]])
    value = {
        "pushes": np.array([0, 50j]),
        "props": Props("box", poses, np.full((1, 1, 3), 0.2), np.array([[[0.0, 1, 0]]])),
        "marks": np.array([[999 + 0j], [0.6]]),
    }[extra]
    plain, shown = (
        list(video_of(Animation(character, "", qpos, qpos, **more)).pictures([0, 1], (320, 240)))
        for more in ({}, {extra: value})
    )
    assert np.array_equal(plain[0], shown[0])
    assert (np.abs(plain[1].astype(int) - shown[1]).max(axis=-1) > 40).sum() > 5
