"""Training a character that only muscles move."""

import mujoco
import numpy as np
import pytest
from characters import logged

import mocaptk
from helpers import TINY, replay_error
from mocaptk import InputError
from mocaptk.exports.episodes import EpisodeOptions, play
from mocaptk.exports.video import video_of
from mocaptk.runs.run import Run


@pytest.fixture(scope="module")
def run(muscle_store, tmp_path_factory):
    path, quick = tmp_path_factory.mktemp("runs") / "muscle", {"steps": 8, "minibatch": 250}
    mocaptk.train("muscle", path, store=muscle_store, samples=30_000, settings=quick)
    return path


@pytest.mark.slow
def test_both_levels_learn(run):
    failures = logged(run)["failures"]
    early, late = failures[2:7].mean(), failures[-5:].mean()
    assert late < 0.75 * early  # 0.56 when the policy learns, and else 0.94
    metrics = mocaptk.evaluate(run, episodes=16)
    assert metrics["least_squares_torque_error"] < metrics["torque_error"]
    # It is 0.47 to 0.56 when the muscle network learns, and else 0.73.
    assert metrics["torque_error"] < 0.64 * metrics["wanted_torque"]


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_video_is_redder_the_more_active_the_muscles_are(run):
    animation = play(Run(run), EpisodeOptions(), 0.1, 0.1)
    reds = []
    for level in (0, 0.5):
        animation.activations[:] = level
        picture = next(video_of(animation).pictures([1], (200, 150))).astype(int)
        reds.append((picture[..., 0] > picture[..., 1] + 80).sum())
    assert reds[0] == 0 < reds[1] - 100


def test_a_character_and_a_method_that_do_not_fit_are_refused(
    store, muscle_store, walker, tmp_path
):
    with pytest.raises(InputError, match="--character myolegs"):
        mocaptk.train("muscle", tmp_path / "run", store=store, settings=TINY)
    for method in ("track", "amp", "steer", "carry"):
        with pytest.raises(InputError, match="Use `muscle`"):
            mocaptk.train(method, tmp_path / "run", store=muscle_store)
    with pytest.raises(InputError, match="this character has no muscles"):
        mocaptk.export(walker, tmp_path / "a.csv", table="activations")
    assert not list(tmp_path.iterdir())
