"""What holds for every method: pushes, reward terms, declared metrics and a policy on its own."""

import gymnasium
import numpy as np
import pytest
import torch
from characters import logged
from released import support

import mocaptk
from helpers import tiny_settings
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.character import CharacterEnv
from mocaptk.learn.algorithms.actor_critic import ActorCritic
from mocaptk.learn.modules.discriminator import Discriminator
from mocaptk.methods import METHODS
from mocaptk.runs.run import Run
from mocaptk.sim.cpu import CpuSimulator

TRACKING = {"joint", "body", "velocity"}
REWARD_TERMS = {
    "track": TRACKING,
    "muscle": TRACKING | {"effort"},
    "carry": TRACKING | {"place", "box", "hand"},
    "amp": {"style", "task", "grip"},
    "calm": {"style", "speed", "grip"},
    "direct": {"task", "style"},
    "steer": TRACKING | {"command"},
}
"""Of each method that trains a simulated character."""
PUSH = 400


@pytest.fixture(scope="module")
def run_of(request, tmp_path_factory):
    """Gives the path of a barely trained run of a method. A character's has pushes."""
    folder = tmp_path_factory.mktemp("runs")

    def options(method):
        if method == "her":
            return {"env": "FetchReach-v4"}
        if method in ("ppo", "trpo"):
            return {"env": "CartPole-v1"}
        if method in ("bc", "gail"):
            if not (folder / "demos").exists():
                support.result(
                    "record", run_of("ppo"), "--out", folder / "demos.hdf5", "--episodes", 2
                )
                mocaptk.ingest(folder / "demos.hdf5", folder / "demos")
            return {"store": folder / "demos"}
        if method == "direct":
            return {"init": run_of("calm")}
        name = {"muscle": "muscle_store", "carry": "box_store"}.get(method, "store")
        return {"store": request.getfixturevalue(name), "clips": "*walk" if name == "store" else ()}

    def run_of(method):
        if not (folder / method).exists():
            wanted = tiny_settings("calm") | {"push": PUSH, "simulations": 4, "minibatch": 16}
            settings = {k: v for k, v in wanted.items() if hasattr(METHODS[method].defaults, k)}
            settings |= {"task": "location"} if method == "amp" else {}
            mocaptk.train(method, folder / method, samples=1, settings=settings, **options(method))
        return folder / method

    return run_of


@pytest.mark.parametrize("method", REWARD_TERMS)
def test_pushes_in_training_move_the_character(run_of, method):
    """The twin has the same starts, commands and actions, but its forces never reach its body."""
    pushed, twin = (Run(run_of(method)).learner(num_envs=16) for _ in range(2))
    twin.env.sim.push = lambda forces: None
    twin.env.sim.batch.xfrc_applied[:] = 0
    felt = np.zeros(16, bool)
    for learner in (pushed, twin):
        env = learner.env
        env.prepare(learner.env_networks(), 0)
        for _ in range(15):
            felt |= env.sim.batch.xfrc_applied.any(axis=(1, 2))
            env.step_once(torch.zeros(16, sum(env.action_layout.values())))
    apart = (pushed.env.state.qpos - twin.env.state.qpos)[:, :2].norm(dim=1)
    assert apart[felt].max() > 0.1
    assert apart[~felt].max() < 1e-6


@pytest.mark.parametrize("method", REWARD_TERMS)
def test_a_run_with_pushes_reports_its_survival_of_them(run_of, method):
    assert 0 <= Run(run_of(method)).latest()["result"]["pushed_survival"] <= 1


@pytest.mark.parametrize("method", REWARD_TERMS)
def test_each_reward_term_is_logged_and_they_add_up_to_the_reward(run_of, method):
    columns = logged(run_of(method))
    terms = {k.removeprefix("reward/"): v for k, v in columns.items() if k.startswith("reward/")}
    assert set(terms) == REWARD_TERMS[method]
    assert all(values.all() for values in terms.values())
    assert sum(terms.values()) == pytest.approx(columns["reward"], rel=1e-5)


@pytest.mark.parametrize("method", [*REWARD_TERMS, "mimic", "matching"])
def test_an_episode_can_be_written_on_the_source_skeleton(run_of, method, walk, tmp_path):
    for name, skeleton in ("a.bvh", "source"), ("a.npz", "character"):
        mocaptk.export(run_of(method), tmp_path / name, seconds=0.3, skeleton=skeleton)
    found, qpos = mocaptk.read_motion(tmp_path / "a.bvh"), np.load(tmp_path / "a.npz")["qpos"]
    assert (found.joint_names, found.fps) == (walk.joint_names, walk.fps)
    travel = found.positions[::2, 0] - found.positions[0, 0]
    np.testing.assert_allclose(travel, qpos[:, :3] - qpos[0, :3], atol=0.06)


@pytest.mark.parametrize("method", ["track", "direct"])
def test_a_simulation_that_diverges_earns_no_reward_term(run_of, method):
    env = Run(run_of(method)).task.make(EnvConfig(2, 0))
    env.sim.batch.qvel[0] = np.nan
    result = env.step(torch.zeros(2, sum(env.action_layout.values())))
    assert result.diverged.tolist() == [True, False]
    terms = [values for name, values in result.log.items() if name.startswith("reward/")]
    torch.testing.assert_close(sum(terms), result.reward)


@pytest.mark.parametrize("method", METHODS)
def test_loading_a_policy_builds_nothing_that_only_training_needs(run_of, method, monkeypatch):
    def refuse(*arguments, **options):
        raise AssertionError("a policy must stand alone")

    run = run_of(method)
    for kind in (CpuSimulator, CharacterEnv, ActorCritic, Discriminator, torch.optim.Optimizer):
        monkeypatch.setattr(kind, "__init__", refuse)
    monkeypatch.setattr(gymnasium, "make", refuse)
    policy = mocaptk.load_policy(run)
    parts = {name: np.ones(size, "f4") for name, size in policy.observation_layout.items()}
    actions = policy(parts if method == "her" else np.concatenate(list(parts.values())))
    assert np.isfinite(actions).all()


@pytest.mark.parametrize("method", METHODS)
def test_every_metric_that_an_evaluator_gives_is_declared_once(run_of, method):
    run = Run(run_of(method))
    sweeps = method == "track"
    given = run.evaluator.evaluate(run.policy, EnvConfig(2, 0), True, sweeps).metrics
    declared = [metric.name for metric in run.evaluator.metrics]
    assert len(declared) == len(set(declared))
    assert set() < set(given) <= set(declared)
    assert all(value is None or np.isfinite(value) for value in given.values())


def test_a_metric_with_no_data_is_null_in_json_and_a_dash_when_printed(run_of):
    """Untrained, one character never lifts its box, and one falls before its speed is measured."""
    carry, calm = (("evaluate", run_of(method), "--episodes", 2) for method in ("carry", "calm"))
    assert support.result(*carry)["landing_speed"] is None
    assert ["landing_speed", "-"] in map(str.split, support.command(*carry)[1].splitlines())
    assert support.result(*calm)["styles"][0]["speed"] is None
    header, row, *_ = map(str.split, support.command(*calm)[1].splitlines())
    assert row[header.index("speed")] == "-"
