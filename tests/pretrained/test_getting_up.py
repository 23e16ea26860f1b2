import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mocaptk
from mocaptk.character.reference import loop_of, unroll
from mocaptk.formats.motion.bvh.writer import write_bvh
from mocaptk.retarget.edit.get_up import get_up, lying_angles


def six_seconds_of(clip, store, character, folder):
    reference = mocaptk.open_store(store).reference(clip)
    qpos = unroll(reference, loop_of(character, reference), 0, 6 * character.fps).qpos
    (folder / "long.bvh").write_bytes(write_bvh(character.motion(qpos, character.fps)))
    return folder / "long.bvh"


@pytest.fixture(scope="module")
def long_walk(store, character, tmp_path_factory):
    return six_seconds_of("synthetic_walk", store, character, tmp_path_factory.mktemp("long"))


@pytest.mark.parametrize("roll", [0, 70, 180, 250])
def test_a_get_up_starts_where_the_body_lies_and_ends_standing(character, roll):
    root = Rotation.from_euler("ZYZ", [40, 90, roll], degrees=True).as_quat(scalar_first=True)
    pose = np.concatenate([[3, -2, 0.1], root, lying_angles(character)])
    poses = get_up(character, pose)
    np.testing.assert_allclose(poses[0, [0, 1, *range(7, 35)]], pose[[0, 1, *range(7, 35)]])
    turns = Rotation.from_quat([root, *poses[:, 3:7]], scalar_first=True)
    assert (turns[:-1].inv() * turns[1:]).magnitude().max() < 0.2
    np.testing.assert_allclose(character.place(poses).clearance.min(axis=1), 0, atol=1e-9)
    assert poses[-1, 2] > 0.95


def test_it_gets_up_and_speeds_up_into_a_run(data, character, tmp_path):
    mocaptk.ingest(data / "cmu" / "35_17.bvh", store := tmp_path / "store")
    simulation = mocaptk.load_simulation(six_seconds_of("35_17", store, character, tmp_path))
    simulation.push((0, 250))
    while simulation.step():
        pass
    assert len(simulation.falls) == 1
    assert np.linalg.norm(simulation.qvel[:2]) > 2.5


@pytest.mark.parametrize("impulse", [(250, 0), (-250, 0), (0, 250)])
def test_it_gets_up_and_walks_on_with_no_help(long_walk, tmp_path, impulse):
    simulation = mocaptk.load_simulation(long_walk)
    for _ in range(30):
        simulation.step()
    simulation.push(impulse)
    while simulation.step():
        pass
    simulation.save(tmp_path / "out.npz")
    saved = np.load(tmp_path / "out.npz")
    (fall,) = simulation.falls
    heights = saved["qpos"][round(30 * fall) :, 2]
    assert heights.min() < 0.2
    assert heights[6 * 30 :].min() > 0.85
    assert np.linalg.norm(saved["qpos"][-1, :2] - saved["qpos"][-61, :2]) > 2

    # After the push, the controls alone account for every frame.
    model = mujoco.MjModel.from_xml_string(str(saved["mjcf"]))
    data = mujoco.MjData(model)
    mujoco.mj_setState(model, data, saved["state"][40], mujoco.mjtState.mjSTATE_INTEGRATION)
    assert not data.xfrc_applied.any()
    for data.ctrl[:] in saved["ctrl"][40:].reshape(-1, model.nu):
        mujoco.mj_step(model, data)
    np.testing.assert_allclose(data.qpos, saved["qpos"][-1], atol=1e-6)


@pytest.mark.parametrize("impulse", [5, (1, 2, 3), ("a", "b"), (np.nan, 0), (2000, 0)])
def test_a_push_is_two_finite_numbers(long_walk, impulse):
    with pytest.raises(mocaptk.InputError, match="An impulse is"):
        mocaptk.load_simulation(long_walk).push(impulse)


def test_a_video_goes_on_after_a_fall_and_an_export_does_not(walker, tmp_path):
    video = mocaptk.export_video(walker, tmp_path / "pushed.png", push=200, seconds=14)
    assert video["fell"]
    assert len(video["falls"]) >= 2  # it was handed back, and pushed over again
    assert video["seconds"] == pytest.approx(14)
    assert mocaptk.export(walker, tmp_path / "pushed.npz", push=200)["fell"]
    assert len(np.load(tmp_path / "pushed.npz")["qpos"]) == round(30 * video["falls"][0]) + 1
