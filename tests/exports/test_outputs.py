import json

import imageio_ffmpeg
import mujoco
import numpy as np
import onnxruntime
import pybvh
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image

import mocaptk
from helpers import on_all_fours, saved
from mocaptk import InputError


@pytest.fixture(scope="module")
def episode(walker, tmp_path_factory):
    return np.load(mocaptk.export(walker, tmp_path_factory.mktemp("npz") / "a.npz")["out"])


@pytest.fixture(scope="module")
def positions(episode):
    model = mujoco.MjModel.from_xml_string(str(episode["mjcf"]))
    data, frames = mujoco.MjData(model), []
    for data.qpos in episode["qpos"]:
        mujoco.mj_kinematics(model, data)
        frames.append(data.xpos[1:].copy())
    return np.array(frames)


def test_plain_mujoco_replays_an_exported_episode(episode):
    model = mujoco.MjModel.from_xml_string(str(episode["mjcf"]))
    data = mujoco.MjData(model)
    assert (episode["ctrl"].shape, episode["fps"]) == ((300, 2, 28), 30)
    for t, controls in enumerate(episode["ctrl"]):
        mujoco.mj_setState(model, data, episode["state"][t], mujoco.mjtState.mjSTATE_INTEGRATION)
        assert not data.xfrc_applied.any()
        assert not data.qfrc_applied.any()
        for data.ctrl in controls:
            mujoco.mj_step(model, data)
        np.testing.assert_allclose(data.qpos, episode["qpos"][t + 1], rtol=0, atol=1e-9)


def test_pybvh_reads_an_exported_episode_to_a_millimetre(walker, positions, tmp_path):
    mocaptk.export(walker, tmp_path / "a.bvh")
    theirs = pybvh.read_bvh_file(tmp_path / "a.bvh").joint_positions() / 100
    np.testing.assert_allclose(theirs[..., [2, 0, 1]], positions, atol=1e-3)


@pytest.mark.parametrize("suffix", [".bvh", ".glb", ".npy"])
def test_an_export_can_be_read_back(walker, positions, tmp_path, suffix):
    written = mocaptk.export(walker, tmp_path / f"a{suffix}")["files"]
    motion = mocaptk.read_motion(written[0])
    np.testing.assert_allclose(motion.positions[:, :15], positions, atol=1e-3)
    if suffix == ".npy":
        assert mujoco.MjModel.from_xml_path(written[1]).body(15).name == motion.joint_names[14]


def test_poselib_s_model_never_replaces_a_user_s_file(character, store, tmp_path):
    edited = character.mjcf + "<!-- mine -->"
    (tmp_path / "robot.xml").write_text(edited)
    with pytest.raises(InputError, match="would replace"):
        mocaptk.export(store, tmp_path / "robot.npy", clip="synthetic_walk")
    assert (tmp_path / "robot.xml").read_text() == edited


def test_the_policy_walks_in_gymnasium_and_onnx_agrees(walker, tmp_path):
    env, policy = mocaptk.make_env(walker), mocaptk.load_policy(walker)
    session = onnxruntime.InferenceSession(mocaptk.export(walker, tmp_path / "a.onnx")["out"])
    layout = json.loads(session.get_modelmeta().custom_metadata_map["observations"])
    assert layout == env.observation_layout == policy.observation_layout
    seen, truncated = [env.reset(seed=1)[0]], False
    while not truncated:
        observation, reward, terminated, truncated, _ = env.step(policy(seen[-1]))
        assert reward > 0.2
        assert not terminated
        seen.append(observation)
    assert len(seen) == 301
    seen = np.vstack([seen, 100 * seen[0]])
    np.testing.assert_allclose(
        session.run(None, {"observations": seen})[0], policy(seen), atol=1e-5
    )


@pytest.mark.filterwarnings("ignore:.*Box")
def test_gymnasium_s_checker_passes(walker):
    env = mocaptk.make_env(walker)
    check_env(env, skip_render_check=True)
    assert env.action_space.shape == (28,)


def count(picture, colour):
    red, blue = picture[..., 0].astype(int), picture[..., 2].astype(int)
    return np.sum(red - blue > 60 if colour == "orange" else blue - red > 50)


def test_a_video_follows_both_figures_and_is_not_made_twice(walker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = "-a: 100% 'b'.mp4"
    assert not mocaptk.export_video(walker, out, seconds=2)["unchanged"]
    about, *frames = imageio_ffmpeg.read_frames(tmp_path / out)
    assert (about["size"], about["fps"], len(frames)) == ((640, 480), 30, 60)
    for frame in frames[::20]:
        picture = np.frombuffer(frame, np.uint8).reshape(480, 640, 3)
        assert min(count(picture, "orange"), count(picture, "blue")) > 4000
    assert mocaptk.export_video(walker, out, seconds=2)["unchanged"]
    assert not mocaptk.export_video(walker, out, seconds=0.2)["unchanged"]


def test_a_gif_plays_in_real_time(store, tmp_path):
    mocaptk.export_video(store, tmp_path / "a.gif", clip="synthetic_run", seconds=1)
    with Image.open(tmp_path / "a.gif") as gif:
        delays = [gif.seek(frame) or gif.info["duration"] for frame in range(gif.n_frames)]
    assert (len(delays), sum(delays)) == (15, 1000)


def test_an_animal_is_filmed_as_a_skeleton(character, tmp_path):
    mocaptk.ingest(saved(on_all_fours(character), tmp_path / "dog.bvh"), tmp_path / "s")
    mocaptk.export_video(tmp_path / "s", tmp_path / "a.png")
    picture = np.asarray(Image.open(tmp_path / "a.png"))
    assert count(picture, "blue") > 5000
    assert count(picture, "orange") == 0
