"""Minari itself reads what `record` writes."""

import json

import minari
import numpy as np
import pytest

import mocaptk
from helpers import TINY, contents
from mocaptk import InputError
from mocaptk.stages.record import record


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def test_a_recovered_fetch_task_judges_the_episodes_as_they_were_recorded(tmp_path):
    for episodes in (1, 2):  # the second replaces the first
        record("expert", tmp_path / "fetch" / "reach-v0", env="FetchReach-v4", episodes=episodes)
    assert list(minari.list_local_datasets()) == ["fetch/reach-v0"]
    dataset = minari.load_dataset("fetch/reach-v0")
    env, episode = dataset.recover_environment(), dataset[1]
    assert (dataset.total_steps, env.spec.max_episode_steps) == (100, 50)
    assert (env.observation_space, env.action_space) == (
        dataset.observation_space,
        dataset.action_space,
    )
    goals = (episode.observations[key][1:] for key in ("achieved_goal", "desired_goal"))
    np.testing.assert_equal(env.unwrapped.compute_reward(*goals, {}), episode.rewards)
    assert mocaptk.ingest(tmp_path / "fetch", tmp_path / ".store")["stored"] == ["reach-v0"]


@pytest.mark.parametrize("method", ["track", "ppo"])
def test_a_run_s_environment_is_recovered(store, tmp_path, method):
    source = {"store": store, "clips": "*walk"} if method == "track" else {"env": "CartPole-v1"}
    settings = TINY | {"simulations": 2, "minibatch": 16}
    mocaptk.train(method, tmp_path / ".run", samples=1, settings=settings, **source)
    record(tmp_path / ".run", tmp_path / "own-v1", episodes=1)
    dataset = minari.load_dataset("own-v1")
    recovered, due = dataset.recover_environment(), mocaptk.make_env(tmp_path / ".run")
    np.testing.assert_equal(recovered.reset(seed=3), due.reset(seed=3))
    action = dataset[0].actions[0]
    np.testing.assert_equal(recovered.step(action)[:4], due.step(action)[:4])
    assert dataset.action_space == due.action_space


def test_another_writer_s_dataset_is_left_alone(tmp_path):
    (tmp_path / "theirs-v0" / "data").mkdir(parents=True)
    (tmp_path / "theirs-v0" / "data" / "metadata.json").write_text(json.dumps({"total_steps": 9}))
    before = contents(tmp_path)
    with pytest.raises(InputError, match="did not write"):
        record("expert", tmp_path / "theirs-v0", env="FetchReach-v4", episodes=1)
    assert contents(tmp_path) == before
