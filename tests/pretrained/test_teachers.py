"""The tracker as the teacher of AMP and CALM."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from characters import amp, dataset_of, logged, make, motions_of
from released import support

import mocaptk
from helpers import tiny_settings
from mocaptk.envs.skills.library import SkillLibrary
from mocaptk.envs.skills.styles import Styles
from mocaptk.envs.tasks.calm import LatentCommand
from mocaptk.evaluation.rollouts import roll_out
from mocaptk.methods import METHODS
from mocaptk.pretrained.teachers.amp import AmpMatcher
from mocaptk.pretrained.teachers.calm import CalmMatcher
from mocaptk.pretrained.teachers.frames import FrameDatabase
from mocaptk.pretrained.tracker import tracker_policy
from mocaptk.runs.run import Run
from mocaptk.sim.scene import FAST, FINER


def taught(env, frames, matcher, mean_pose, steps):
    """The ground velocities of the teacher's own episodes, as (episodes, steps)."""

    def act(observations):
        states = frames.measure(env)
        return frames.pd_targets(tracker_policy().act, states, matcher(env, states)) - mean_pose

    rollouts = roll_out(env, act, lambda taken: taken >= steps)
    assert rollouts.survived.all()
    return rollouts, np.diff(rollouts.qpos[..., :2] @ (1, 1j)) * 30


def test_on_a_clip_anywhere_it_does_what_the_tracker_does_where_that_was_recorded(store):
    motions, rows = motions_of(store, "*walk"), torch.arange(2, 33, 4)
    frames = FrameDatabase(motions)
    pupil, tracker = make(amp(motions), 8), make(frames.task, 8)
    for env, place in (pupil, (3 - 2j, 2.0)), (tracker, None):
        env.generator.manual_seed(0)
        env.start_at(torch.arange(8), rows, place)
    due = frames.task.action.function(tracker, tracker_policy().act(tracker.observe()))
    states = frames.measure(pupil)
    own = frames.pd_targets(tracker_policy().act, states, AmpMatcher(frames, None)(pupil, states))
    torch.testing.assert_close(own, due, atol=2e-3, rtol=0)


def test_it_follows_headings_with_a_clip_that_only_goes_straight(store):
    task = amp(motions_of(store, "*walk"), task="heading")
    env, frames = make(task, 6), FrameDatabase(task.motions)
    matcher = AmpMatcher(frames, task.velocities)
    rollouts, velocities = taught(env, frames, matcher, task.prior.mean_pose, 85)
    commands = rollouts.records["command"][:, 0]
    assert np.abs(np.angle(commands / velocities[:, 0])).max() > 0.7
    assert np.abs(velocities[:, -20:].mean(1) - commands).max() < 0.3


def test_it_changes_between_a_walk_and_a_run_as_the_latent_does(store):
    task = METHODS["calm"].task(dataset_of(store), replace(METHODS["calm"].defaults, turning=0))
    env, frames, firsts = make(task, 2), FrameDatabase(task.motions), task.motions.first
    env.start_at(torch.arange(2), firsts.flip(0))
    env.part(LatentCommand).give(env, firsts, for_good=True)
    velocities = taught(
        env, frames, CalmMatcher(frames, task.skills), task.skills.prior.mean_pose, 150
    )[1]
    speeds = [clip.speed for clip in task.motions.clips]
    assert np.abs(velocities[:, -45:]).mean(1) == pytest.approx(speeds, rel=0.12)


def test_a_window_of_a_clip_with_no_loop_is_spliced_after_whole_strides(store):
    dataset = dataset_of(store, "*walk")
    motions, stride = dataset.motion_lib(loop=False), dataset.clips[0].loop.frames
    skills = SkillLibrary(motions, 2.0, Styles(["walk"], [0]), torch.ones(1))
    matcher = CalmMatcher(FrameDatabase(motions), skills)
    strides = matcher._length / stride
    assert strides.min() > 0.9
    assert (strides - strides.round()).abs().max() < 0.05
    assert (matcher._first - skills.rows[:, 0]).abs().max() <= 30


def test_amp_learns_a_walk_from_its_teacher_and_ppo_keeps_it(store, tmp_path):
    settings = {"simulations": 32, "hidden": [96, 64], "cloning_samples": 20_000}
    options = {"store": store, "clips": "*walk", "samples": 26_000}
    mocaptk.train("amp", tmp_path, settings=settings, **options)
    last = {name: column[-1] for name, column in logged(tmp_path).items()}
    assert last["kl"] > 0
    assert last["survival"] > 0.9
    assert last["cadence"] == pytest.approx(last["reference_cadence"], rel=0.03)
    assert last["foot_slide"] < 0.08


def test_a_run_resumes_exactly_while_it_tracks_clones_and_explores(store, tmp_path, monkeypatch):
    config = Run.config
    monkeypatch.setattr(Run, "config", lambda run, n, *rest: config(run, min(n, 8), *rest))
    monkeypatch.setattr("mocaptk.runs.logger.plot_curves", lambda rows, units: b"")
    settings = tiny_settings("calm") | {"simulations": 8, "minibatch": 32, "turning": 0}
    settings |= {"pretrained": False, "tracker_samples": 280, "cloning_samples": 190}
    verdicts = []
    for name, budgets in {"broken": (1, 290, 480, 600), "whole": (600,)}.items():
        for samples in budgets:
            options = {"store": store, "samples": samples, "settings": settings}
            verdicts.append(mocaptk.train("calm", tmp_path / name, **options)["verdict"])
    assert "still training its teacher. It needs 470 samples" in verdicts[0]["message"]
    assert "still cloning" in verdicts[1]["message"]
    assert "Train it for longer" in verdicts[-1]["message"]
    broken, whole = (Run(tmp_path / name).latest()["learner"] for name in ("broken", "whole"))
    torch.testing.assert_close(broken, whole, rtol=0, atol=0)
    stages = logged(tmp_path / "whole")
    firsts = [np.isfinite(stages[key]).argmax() for key in ("tracker/reward", "cloning_loss", "kl")]
    assert firsts == sorted(set(firsts))
    assert not len(whole["dagger"]["rows"])

    mocaptk.train("calm", tmp_path / "polished", init=tmp_path / "whole", samples=200)
    for key in ("tracker.policy.weights.0", "ppo.policy.network.0.weight"):
        old, new = (Run(tmp_path / name).weights[key] for name in ("whole", "polished"))
        torch.testing.assert_close(old, new, atol=0.02, rtol=0)
    assert np.isfinite(logged(tmp_path / "polished")["kl"][-1])


@pytest.mark.parametrize("name", ["amp", "calm"])
def test_the_default_budget_follows_the_stages(store, name):
    method = METHODS[name]
    preset = method.preset_for(dataset_of(store), replace(method.defaults, pretrained=False))
    usual, short = preset.settings, replace(preset.settings, tracker_samples=5, cloning_samples=7)
    for_ppo = preset.budget(usual) - usual.tracker_samples - usual.cloning_samples
    assert preset.budget(short) - 12 == for_ppo > 0


def test_only_new_runs_have_a_teacher_and_finer_physics(store, tmp_path):
    mocaptk.train("calm", tmp_path / "a", store=store, samples=1, settings=tiny_settings("calm"))
    small = {"simulations": 4, "warm_start": 2}
    mocaptk.train("direct", tmp_path / "b", init=tmp_path / "a", samples=1, settings=small)
    assert Run(tmp_path / "a").settings.cloning_samples
    assert Run(tmp_path / "a").task.physics == Run(tmp_path / "b").task.physics == FINER
    released = support.unpack(support.METHODS, tmp_path / "released")
    for name in ("amp", "calm", "direct"):
        run = Run(released / name)
        assert run.task.physics == FAST
        assert not (run.base or run).settings.cloning_samples
