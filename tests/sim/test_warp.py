"""MuJoCo Warp on the CPU, beside the default engine."""

from dataclasses import replace

import pytest
import torch

import mocaptk
from helpers import tiny_settings
from mocaptk import InputError
from mocaptk.envs.character import CharacterEnv
from mocaptk.runs.run import Run
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import FAST, Scene
from mocaptk.sim.warp import WarpSimulator


def test_it_steps_like_the_default_engine(store, character):
    reference = mocaptk.open_store(store).reference("synthetic_walk")
    qpos, qvel = (torch.tensor(each[:32:8]) for each in (reference.qpos, reference.qvel))
    qpos[:, 2] += 0.001  # with a sole exactly on the floor, rounding decides whether it touches
    physics = replace(FAST, solver="Newton")
    sims = [
        CpuSimulator(Scene(character, physics), 4),
        WarpSimulator(Scene(character), 4),
        CpuSimulator(Scene(character), 4),
    ]
    generator = torch.Generator().manual_seed(0)
    for sim in sims:
        sim.reset(torch.arange(4), qpos, qvel)
        sim.push(torch.tensor([0, 50, 50j, -80]))
    for _ in range(6):
        targets = qpos[:, 7:].float() + 0.1 * torch.randn(4, 28, generator=generator)
        assert not any(sim.step(targets).any() for sim in sims)
    newton, ours, usual = (vars(sim.state()) for sim in sims)
    torch.testing.assert_close(ours, newton, atol=2e-3, rtol=1e-3)
    sims[0].reset(torch.arange(4), ours["qpos"], ours["qvel"])
    torch.testing.assert_close(sims[1].foot_speeds(), sims[0].foot_speeds(), atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(ours["positions"], usual["positions"], atol=0.03, rtol=0)


def test_a_snapshot_replays_and_divergence_is_reported_once(character):
    sim, still = WarpSimulator(Scene(character), 2), torch.zeros(2, 28)
    sim.step(still + 0.1)
    saved = sim.snapshot()
    sim.step(still)
    due = sim.state().qpos
    saved[1, 40] = torch.nan
    sim.restore(saved)
    assert sim.step(still).tolist() == [False, True]
    assert torch.equal(sim.state().qpos[0], due[0])
    assert not sim.step(still).any()


def test_one_simulation_s_contacts_take_no_room_from_the_others(character, monkeypatch):
    qpos = torch.tensor(character.model.qpos0).repeat(3, 1)
    qpos[:, 2] -= 0.001
    qpos[0, 2:7] = torch.tensor([0.02, 0.5**0.5, 0, 0.5**0.5, 0])  # every body is in the floor
    results = []
    for pooled in (100, 9):  # standing takes 8
        monkeypatch.setattr("mocaptk.sim.warp._POOLED", pooled)
        sim = WarpSimulator(Scene(character), 3)
        sim.reset(torch.arange(3), qpos, torch.zeros(3, 34))
        assert not sim.step(torch.zeros(3, 28)).any()
        results.append(sim.state().qpos)
    assert sim._pooled > 9
    torch.testing.assert_close(*results)


@pytest.mark.slow
def test_a_policy_of_the_default_engine_walks_on_warp(walker):
    ours, usual = (mocaptk.evaluate(walker, episodes=2, device=d) for d in ("warp-cpu", "cpu"))
    assert ours["learned"]
    assert ours["pose_error_mm"] == pytest.approx(usual["pose_error_mm"], abs=5)


@pytest.fixture
def apart(monkeypatch):
    """Refuses what would fail, or stay behind, if tensors were on a GPU."""

    def refuse(*arguments, **options):
        raise AssertionError("this mixes the host and the device")

    numpy, generator = torch.Tensor.numpy, torch.Generator
    monkeypatch.setattr(torch, "from_numpy", refuse)
    monkeypatch.setattr(torch.Tensor, "__array__", refuse)
    monkeypatch.setattr(
        torch.Tensor, "numpy", lambda t, force=False: numpy(t.detach()) if force else refuse()
    )
    step = CharacterEnv.step_once

    def step_without_numpy(env, actions):
        with monkeypatch.context() as patch:
            patch.setattr(torch.Tensor, "numpy", refuse)
            return step(env, actions)

    monkeypatch.setattr(CharacterEnv, "step_once", step_without_numpy)
    monkeypatch.setattr(torch, "Generator", lambda device=None: generator() if device else refuse())


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("track", {"push": 20, "stride": [0.9, 1.1], "adaptive_sampling": 3}),
        ("amp", {"task": "location", "grip_reward": 1}),
        ("calm", {"turning": 0}),
        ("direct", {"warm_start": 2}),
    ],
)
def test_training_keeps_to_the_device_and_resumes_on_another(
    store, tmp_path, method, settings, request, monkeypatch
):
    config = Run.config  # an evaluation of 64 episodes would be slow on Warp's CPU device
    monkeypatch.setattr(
        Run, "config", lambda run, num_envs, *rest: config(run, min(num_envs, 4), *rest)
    )
    monkeypatch.setattr("mocaptk.runs.logger.plot_curves", lambda rows, units: b"")
    small, run = {"simulations": 4, "minibatch": 16}, tmp_path / "run"
    options = {"store": store, "clips": "*walk"}
    if method == "direct":
        calm = tiny_settings("calm") | {"turning": 0}
        mocaptk.train("calm", tmp_path / "calm", samples=1, settings=calm, **options)
        options = {"init": tmp_path / "calm"}
    settings = tiny_settings(method) | small | settings
    samples = mocaptk.train(method, run, samples=1, settings=settings, **options)["samples"]
    request.getfixturevalue("apart")  # the default engine would not get past it
    assert (
        mocaptk.train(method, run, samples=samples + 1, device="warp-cpu")["new_samples"] == samples
    )


def test_mimic_keeps_to_the_device_and_resumes_on_another(store, tmp_path, request, monkeypatch):
    monkeypatch.setattr("mocaptk.runs.logger.plot_curves", lambda rows, units: b"")
    run, settings = tmp_path / "run", {"simulations": 4, "hidden": [16], "push": 10}
    mocaptk.train("mimic", run, store=store, clips="*walk@0:0.3", samples=1, settings=settings)
    request.getfixturevalue("apart")
    assert mocaptk.train("mimic", run, samples=64, device="warp-cpu")["samples"] == 64


@pytest.mark.parametrize(
    ("method", "device", "message"),
    [
        ("track", "gpu", "must be cpu, cuda"),
        ("her", "cuda", "only on the CPU"),
        ("track", "cuda:99", "no GPU"),
    ],
)
def test_a_device_that_cannot_be_had_is_refused(store, tmp_path, method, device, message):
    with pytest.raises((InputError, mocaptk.MocaptkError), match=message):
        mocaptk.train(method, tmp_path / "run", store=store, device=device)
    assert not (tmp_path / "run").exists()
