import csv
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
import toys
from PIL import Image

import mocaptk
from helpers import command
from mocaptk import InputError, MocaptkError
from mocaptk.envs.gym.recording import record_episode
from mocaptk.envs.gym.registry import make
from mocaptk.formats.demos.minari_writer import write_episodes
from mocaptk.motion.episode import Episode
from mocaptk.runs.run import Run
from mocaptk.stages.record import record
from mocaptk.stages.run import run_recipe

POINT = "toys:Point-v0"
SMALL = {"hidden": [32, 32], "minibatch": 64}
ECHO = {"steps": 16, "discount": 0, "kl": 0.05}


def swing_up(seen):
    cos, sin, spin = seen
    torque = -10 * sin - 2 * spin if cos > 0.8 else spin * (15 * (1 - cos) - spin**2 / 2)
    return np.float32([torque]).clip(-2, 2)


def balance(seen):
    return int(seen @ (0.05, 0.2, 1, 0.3) > 0)


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    """A store of `point`, `pole`, `swing`, and `blind`, which has no goals."""
    folder = tmp_path_factory.mktemp("demos")
    for name, env, expert, count in (
        ("point", POINT, toys.expert, 60),
        ("pole", "CartPole-v1", balance, 4),
        ("swing", "Pendulum-v1", swing_up, 20),
    ):
        episodes = [record_episode(make(env), expert, seed) for seed in range(count)]
        (folder / f"{name}.hdf5").write_bytes(write_episodes(episodes, env))
    blind = Episode({"observation": np.zeros((3, 2))}, np.zeros((3, 2)))
    (folder / "blind.hdf5").write_bytes(write_episodes([blind], None))
    assert not mocaptk.ingest(folder, folder / "store")["refused"]
    return folder / "store"


@pytest.fixture(scope="module")
def seeker(tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "seeker"
    mocaptk.train("her", run, env=POINT, samples=4000, settings=SMALL | {"learning_rate": 3e-3})
    return run


def test_her_learns_a_user_s_own_goal_task(seeker):
    """Success is 1, and 0.03 with a constant reward."""
    metrics = mocaptk.evaluate(seeker)
    assert metrics["success"] > 0.6
    env, policy = mocaptk.make_env(seeker), mocaptk.load_policy(seeker)
    returns = [record_episode(env, policy, seed).rewards.sum() for seed in range(64)]
    assert np.mean(returns) == pytest.approx(metrics["return"], abs=1.5)


def test_demonstrations_get_her_there_sooner(demos, tmp_path):
    options = {"env": POINT, "samples": 420, "settings": SMALL | {"learning_rate": 3e-3}}
    alone = mocaptk.train("her", tmp_path / "alone", **options)
    options["settings"] |= {"warm_start": 100}
    shown = mocaptk.train("her", tmp_path / "shown", store=demos, clips="point", **options)
    assert shown["success"] > 0.5 > alone["success"]


@pytest.mark.parametrize(("clips", "env", "least"), [("point", POINT, -9), ("pole", None, 250)])
def test_cloning_learns_continuous_and_discrete_actions(demos, tmp_path, clips, env, least):
    """The returns are -3 and 495, and -15 and 9 with no gradient."""
    options = {"store": demos, "clips": clips, "env": env, "settings": SMALL}
    assert mocaptk.train("bc", tmp_path, samples=20_000, **options)["return"] > least


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"algorithm": "trpo"}, {"history": 2, "loss": "logistic"}])
def test_gail_learns_without_the_reward(demos, tmp_path, settings):
    """The expert's return is -150, and with a constant reward it is about -1400.

    About one seed in three has not found the swing-up by then, so another may be tried.
    """
    options = {"store": demos, "clips": "swing", "settings": settings, "samples": 60_000}
    runs = (mocaptk.train("gail", tmp_path / str(n), seed=n, **options) for n in range(4))
    assert any(run["return"] > -800 for run in runs)


def test_an_inherited_actor_is_tethered_to_itself(demos, seeker, tmp_path):
    options = {"env": POINT, "store": demos, "clips": "point", "settings": {"tether": 100}}
    assert mocaptk.train("her", tmp_path, init=seeker, samples=600, **options)["success"] > 0.8


def test_gail_can_start_from_cloning(demos, tmp_path):
    options = {"store": demos, "clips": "point", "env": POINT, "settings": {"warm_start": 200}}
    assert mocaptk.train("gail", tmp_path, samples=1, **options)["success"] > 0.5


@pytest.mark.parametrize("method", ["ppo", "trpo"])
def test_an_environment_s_own_reward_is_learned(tmp_path, method):
    """The return is about -2. Doing nothing earns -10, and a reward set to zero ends at -13."""
    options = {"env": "toys:Echo-v0", "samples": 6000, "settings": ECHO}
    assert mocaptk.train(method, tmp_path, **options)["return"] > -6


def test_a_pole_is_balanced_with_discrete_actions(tmp_path):
    """The return is 460 to 500, and about 110 with the reward set to zero."""
    options = {"env": "CartPole-v1", "samples": 24_000, "settings": {"steps": 32}}
    assert mocaptk.train("ppo", tmp_path, **options)["return"] > 250


@pytest.mark.parametrize("method", ["her", "bc", "gail", "trpo"])
def test_a_resumed_run_matches_an_unbroken_one(demos, tmp_path, method):
    options = {"env": POINT, "settings": {"hidden": [8], "minibatch": 8}}
    options |= {} if method == "trpo" else {"store": demos, "clips": "point@:5"}
    own = {"her": {"warm_start": 2}, "gail": {"steps": 7, "history": 2}, "trpo": {"steps": 7}}
    options["settings"] |= own.get(method, {})
    for name, budgets in (("broken", (100, 500)), ("whole", (500,))):
        for samples in budgets:
            mocaptk.train(method, tmp_path / name, samples=samples, **options)
    broken, whole = (Run(tmp_path / name).latest()["learner"] for name in ("broken", "whole"))
    torch.testing.assert_close(broken, whole, atol=0, rtol=0)


@pytest.mark.parametrize("method", ["her", "ppo"])
@pytest.mark.parametrize("env", ["toys:Flaky-v0", "toys:Erring-v0"])
def test_episodes_that_break_are_dropped_and_counted(tmp_path, method, env):
    result = mocaptk.train(method, tmp_path, env=env, samples=400, settings=SMALL)
    rows = list(csv.DictReader((tmp_path / "metrics.csv").read_text().splitlines()))
    assert result["diverged"] == sum(int(row["diverged"]) for row in rows) > 3
    assert 0 < result["dropped"] < 20
    assert all(each.isfinite().all() for each in Run(tmp_path).chosen["networks"].values())


@pytest.mark.parametrize("method", ["her", "ppo"])
def test_repeated_failure_stops_the_run(tmp_path, method):
    with pytest.raises(MocaptkError, match=r"20 episodes in a row.*the solver gave up"):
        mocaptk.train(method, tmp_path, env="toys:Broken-v0")


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("bc", {"clips": "pole", "env": "Pendulum-v1"}, r"'observation' has shape \(4,\).*\(3,\)"),
        (
            "bc",
            {"clips": "pole", "env": "InvertedPendulum-v5"},
            r"'actions' have shape \(\).*\(1,\)",
        ),
        (
            "her",
            {"clips": "blind", "env": POINT},
            r"observes 'achieved_goal' \(2,\).*only 'observation'",
        ),
        ("bc", {"clips": "point"}, "To import it, give it as --env"),
        ("bc", {"clips": "pole@9:"}, "pole has 4"),
        ("gail", {"store": None, "env": POINT}, "needs demonstrations"),
        ("ppo", {"env": POINT}, "Leave out --store"),
        ("her", {"store": None, "env": "Pendulum-v1"}, "no goal environment"),
        ("track", {"env": POINT}, "Leave out --env"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(demos, tmp_path, method, options, message):
    with pytest.raises(InputError, match=message):
        mocaptk.train(method, tmp_path / "run", **{"store": demos} | options)
    assert not (tmp_path / "run").exists()


def test_onnx_gives_the_environment_s_own_actions(seeker, tmp_path):
    mocaptk.export(seeker, tmp_path / "a.onnx")
    policy, seen = mocaptk.load_policy(seeker), make(POINT).reset(seed=0)[0]
    vector = np.float32([np.concatenate([seen[key] for key in policy.observation_layout])])
    (actions,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(
        None, {"observations": vector}
    )
    assert actions[0] == pytest.approx(policy(seen), abs=1e-5)
    with pytest.raises(InputError, match="mocaptk record"):
        mocaptk.export(seeker, tmp_path / "a.bvh")


def test_a_run_is_recorded_from_the_folder_of_its_environment(seeker, tmp_path):
    shutil.copy(toys.__file__, tmp_path)
    result = command("record", seeker, "--out", "a.hdf5", "--episodes", 3, "--json", cwd=tmp_path)
    assert json.loads(result.stdout)["steps"] == 45
    mocaptk.ingest(tmp_path / "a.hdf5", tmp_path / "store")
    episode = mocaptk.open_store(tmp_path / "store").episodes("a")[0]
    seen = {key: rows[:-1] for key, rows in episode.observations.items()}
    assert episode.actions == pytest.approx(mocaptk.load_policy(seeker)(seen), abs=1e-5)
    assert (episode.terminated, episode.truncated) == (False, True)


@pytest.mark.parametrize("task", ["Reach", "Push", "PickAndPlace"])
def test_the_scripted_experts_succeed(tmp_path, task):
    assert record("expert", tmp_path / "a.hdf5", env=f"Fetch{task}-v4", episodes=5)["success"] == 1


def test_a_recipe_goes_from_no_files_to_a_video_of_fetch(tmp_path):
    lines = "[ingest]\nexpert = 2\n[train]\nmethod = 'her'\nenv = 'FetchReach-v4'\nsamples = 1\n"
    lines += "settings = { warm_start = 2 }\n"
    lines += "[video]\ncameras = ['angle', 'top']\nplots = ['achieved_goal[0:2]']\nseconds = 0.1"
    (tmp_path / "r.toml").write_text(lines)
    result = run_recipe(tmp_path / "r.toml", tmp_path / "out")
    assert list(Run(Path(result["run"])).plan.clips) == ["expert"]
    assert Path(result["video"]).stat().st_size > 10_000
    for options, message in (
        ({"cameras": "left"}, "angle"),
        ({"plots": "action[4]"}, "has 4 values"),
    ):
        with pytest.raises(InputError, match=message):
            mocaptk.export_video(result["run"], tmp_path / "a.png", seconds=0.1, **options)


def test_overlays_serve_drawn_environments_and_characters_alike(walker, tmp_path):
    mocaptk.train("ppo", tmp_path / "run", env="Pendulum-v1", samples=1)
    for run, plot in ((tmp_path / "run", "observation[2]"), (walker, "root_velocity")):
        sizes = []
        for options in ({"reward": False}, {"reward": True, "plots": plot}):
            mocaptk.export_video(run, tmp_path / "a.gif", seconds=0.2, **options)
            sizes.append(Image.open(tmp_path / "a.gif").size)
        assert (np.diff(sizes, axis=0) > 0).all()
