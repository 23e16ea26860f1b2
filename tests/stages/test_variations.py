"""Other gaits from one, pushes, and the sampling of both."""

import shutil

import numpy as np
import pytest
import torch
from scipy import stats

import mocaptk
from helpers import TINY, replay_error
from mocaptk import InputError
from mocaptk.character.soles import feet
from mocaptk.envs.events import forces
from mocaptk.learn.modules.sampler import Sampler, SamplerSettings, metropolis
from mocaptk.retarget.edit.vary import varied
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.runs.run import Run
from mocaptk.evaluation.pushes import median_impulse


@pytest.mark.parametrize("gait", [(0.7, 1.3, 0.0), (1.3, 0.7, 0.15), (1.2, 1.2, 0.05)])
def test_a_variation_has_the_gait_that_was_asked_for_and_its_feet_stay_put(walker, gait):
    dataset, (stride, speed, crouch) = Run(walker).dataset, gait
    old, character = dataset.clips[0], dataset.character
    new = varied(character, old, *gait)
    before, after = (clip.play(0, 2 * clip.frames + 1) for clip in (old, new))
    travel = [np.linalg.norm(each.qpos[-1, :2] - each.qpos[0, :2]) for each in (before, after)]
    assert travel[1] / travel[0] == pytest.approx(stride, rel=0.01)
    assert new.speed / old.speed == pytest.approx(speed, rel=0.04)
    drop = before.qpos[:, 2].mean() - after.qpos[:, 2].mean()
    assert crouch - 0.005 < drop < crouch + 0.03  # a long stride lowers the hips by itself
    heights, speeds = feet(character, after.qpos, after.qvel)
    assert heights.min() > -0.005
    assert np.median(speeds[after.contacts]) < 0.06
    assert np.abs(np.diff(after.qpos[:, 7:], axis=0)).max() < 0.6


def test_metropolis_hastings_reproduces_a_known_density():
    def log_density(points):
        x, y = points.T
        return x.log() + 4 * (1 - x).log() - 3 * y

    generator = torch.Generator().manual_seed(0)
    x, y = metropolis(log_density, torch.full((4000, 2), 0.5), 100, generator).T
    assert stats.kstest(x, stats.beta(2, 5).cdf).pvalue > 0.01
    assert stats.kstest(y, stats.truncexpon(3, scale=1 / 3).cdf).pvalue > 0.01
    assert stats.kstest(y, stats.truncexpon(2, scale=1 / 2).cdf).pvalue < 1e-6


def test_the_sampler_learns_a_value_and_draws_from_its_density():
    generator = torch.Generator().manual_seed(0)
    sampler, draws = Sampler(SamplerSettings(3), 2, generator), []
    for _ in range(300):
        parameters = torch.rand(256, 2, generator=generator)
        sampler.fit(
            parameters, 1 + 2 * parameters[:, 0] + 0.3 * torch.randn(256, generator=generator)
        )
        draws.append(sampler.chains.clone())
    x, y = torch.cat(draws[-100::10]).T
    assert stats.kstest(x, stats.truncexpon(3, scale=1 / 3).cdf).statistic < 0.04  # mean V is 2
    assert stats.kstest(y, "uniform").statistic < 0.04


def test_episodes_take_their_gait_and_their_push_from_the_sampler(store, tmp_path):
    settings = TINY | {"stride": "0.8,1.2", "push": 40, "adaptive_sampling": 2}
    mocaptk.train(
        "track", tmp_path / "run", store=store, clips="*walk", samples=1, settings=settings
    )
    run = Run(tmp_path / "run")
    env = run.task(8, "training", 0)
    run.learner(env).networks["sampler"].chains[:] = torch.tensor([0.99, 0.5])
    env.reset(torch.arange(8))
    names = {env.library.clips[clip].name for clip in env.library.clip[env.row]}
    assert names == {"synthetic_walk stride=1.2 speed=1 crouch=0"}
    impulses = 0
    for _ in range(66):
        env.step(torch.zeros(8, 28))
        impulses += np.linalg.norm(env.sim.batch.xfrc_applied.sum(1), axis=1) / 30
    assert impulses == pytest.approx(20, rel=1e-4)
    assert [row["seen"] for row in mocaptk.evaluate(run.folder, episodes=5)["clips"]] == [True] * 5
    mocaptk.export(run.folder, tmp_path / "a.bvh", clip=names.pop())


def test_a_push_changes_momentum_by_its_impulse(character):
    sim = CpuSimulator(character, 1)
    sim.batch.qpos[:, 2] = 10
    for since in range(-2, 12):
        sim.push(forces(torch.tensor([30 - 40j]), torch.tensor([since])))
        sim.step(torch.zeros(1, 28))
    before = sim.batch.bind("subtree_com")
    sim.step(torch.zeros(1, 28))
    before = before[0, 1].copy()
    sim.step(torch.zeros(1, 28))
    momentum = 30 * (sim.batch.subtree_com[0, 1] - before) * character.model.body_mass.sum()
    assert momentum[:2] == pytest.approx([30, -40], rel=0.03)


def test_a_sweep_finds_what_is_survived_and_an_export_replays_its_pushes(walker, tmp_path):
    walker = shutil.copytree(walker, tmp_path / "run")
    figures = mocaptk.evaluate(walker, episodes=8, pushes=True)
    survival = np.array(figures["pushes"]["survival"])
    assert (survival[0].min(), survival[-1].max()) == (1, 0)
    assert 5 < figures["median_impulse"] < 60
    assert (walker / "pushes.png").read_bytes().startswith(b"\x89PNG")
    assert mocaptk.export(walker, tmp_path / "a.npz", push=150)["fell"]
    assert replay_error(np.load(tmp_path / "a.npz")) < 1e-6
    mocaptk.export(walker, tmp_path / "a.npz", seconds=0.5)
    assert len(np.load(tmp_path / "a.npz")["qpos"]) == 15
    assert mocaptk.export_video(walker, tmp_path / "a.png", push=5, seconds=1.2)["seconds"] == 1.2


def test_pushes_are_measured_only_within_a_clip(store, walker, tmp_path):
    with pytest.raises(InputError, match="ends before a push"):
        mocaptk.evaluate(walker, episodes=1, pushes=True, clips="*walk@0:0.8")
    options = {"store": store, "clips": "*walk@0:0.8", "init": walker, "samples": 1}
    figures = mocaptk.train("track", tmp_path / "run", settings={"push": 1, "kl": 1e-4}, **options)
    assert figures["pushed_survival"] == figures["survival"] == 1


def test_the_median_impulse_is_where_survival_falls_through_a_half():
    impulses = np.array([0.0, 10, 20, 30])
    assert median_impulse(impulses, np.array([1, 0.75, 0.25, 0])) == 15
    assert median_impulse(impulses, np.array([1, 0.4, 0.8, 0.1])) == pytest.approx(22)
    assert [median_impulse(impulses, np.full(4, level)) for level in (0.2, 0.9)] == [0, 30]


@pytest.mark.parametrize(
    ("clips", "settings", "message"),
    [
        ("*", {"stride": 1.2}, "one walk or run"),
        ("*walk", {"speed": "0.8,1,1.2"}, "two for a range"),
        ("*walk", {"stride": 0.4, "speed": 1.6}, "would last under"),
        ("*walk", {"adaptive_sampling": 3}, "nothing to choose from"),
        ("*walk", {"crouch": 0.1, "loop": False}, "Leave out loop"),
    ],
)
def test_what_cannot_be_varied_is_refused(store, tmp_path, clips, settings, message):
    with pytest.raises(InputError, match=message):
        mocaptk.train("track", tmp_path / "run", store=store, clips=clips, settings=settings)
