"""The metrics of a character that plays clips."""

import tracemalloc
from dataclasses import replace

import mujoco
import numpy as np
import pytest
import torch
from characters import amp, dataset_of, make, motions_from, motions_of, tracking

import mocaptk
from helpers import TINY, somersault, standing
from mocaptk.character.reference import local_positions
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.evaluation.base import Evaluation
from mocaptk.evaluation.imitation import ImitationEvaluator, summarise
from mocaptk.evaluation.rollouts import Rollouts, play_clips
from mocaptk.runs.run import Run


def measured(task, *episodes):
    """The evaluation of one episode (qpos, qvel) on each clip, all of one length."""
    qpos, qvel = map(np.stack, zip(*episodes, strict=True))
    clips = np.arange(len(qpos))
    rollouts = Rollouts(
        clips=clips,
        first_frames=0 * clips,
        steps=np.full(len(qpos), qpos.shape[1] - 1),
        survived=clips >= 0,
        qpos=qpos,
        qvel=qvel,
        records={},
    )
    return summarise(make(task), rollouts)


def test_a_character_without_balance_falls(store):
    env = make(amp(motions_of(store, "*walk")), 4)
    episodes = play_clips(env, lambda observations: torch.zeros(4, 28))
    assert episodes.steps.max() < 90
    metrics = summarise(env, episodes).metrics
    assert (metrics["survival"], metrics["learned"]) == (0, False)


def test_metrics_of_the_reference_and_of_a_frozen_pose(store):
    motions = motions_of(store, "*walk")
    reference = motions.clips[0].play(0, 301)
    own = measured(tracking(motions), (reference.qpos, reference.qvel)).metrics
    assert own["learned"]
    assert own["pose_error_mm"] + own["coverage_error_mm"] + own["root_height_error_mm"] < 1e-6
    assert own["reference_cadence"] == pytest.approx(2 / 1.1)
    assert own["speed"] == pytest.approx(motions.clips[0].loop.forward / 1.1, rel=0.02)

    frozen = measured(amp(motions), (reference.qpos[[0] * 301], 0 * reference.qvel)).metrics
    assert frozen["pose_error_mm"] < 1e-6
    assert frozen["coverage_error_mm"] > 80
    assert (frozen["cadence"], frozen["learned"]) == (0, False)


def test_the_nearest_poses_are_those_of_a_search_of_every_pair(character):
    wanted, qpos = standing(character, 40)[0], standing(character, 25)[0]
    for seed, poses in enumerate((wanted, qpos)):
        poses[:, 7:] += np.random.default_rng(seed).uniform(-0.4, 0.4, poses[:, 7:].shape)
    metrics = measured(amp(motions_from(character, wanted)), (qpos, np.zeros((25, 34)))).metrics
    pairs = local_positions(character, qpos[1:])[:, None] - local_positions(character, wanted)
    distances = 1000 * np.linalg.norm(pairs, axis=-1).mean(axis=-1)
    assert metrics["pose_error_mm"] == pytest.approx(distances.min(axis=1).mean())
    assert metrics["coverage_error_mm"] == pytest.approx(distances.min(axis=0).mean())


def test_a_long_clip_needs_no_table_of_every_pair_of_frames(character):
    qpos, times = standing(character, 4000)
    qpos[:, 7:] += 0.3 * np.sin(times)[:, None]
    task, episode = tracking(motions_from(character, qpos)), (qpos, np.zeros((4000, 34)))
    measured(task, (qpos[:9], episode[1][:9]))  # compiling is slow while memory is traced
    tracemalloc.start()
    try:
        assert measured(task, episode).metrics["coverage_error_mm"] < 1
        assert tracemalloc.get_traced_memory()[1] < 8 * 4000**2
    finally:
        tracemalloc.stop()


def test_foot_slide_is_the_speed_of_mujoco_s_contact_points(store, walker, tmp_path):
    mocaptk.export(walker, tmp_path / "a.npz")
    saved = np.load(tmp_path / "a.npz")
    model = mujoco.MjModel.from_xml_string(str(saved["mjcf"]))
    data, jacobian, speeds = mujoco.MjData(model), np.zeros((3, model.nv)), []
    for data.qpos, data.qvel in zip(saved["qpos"], saved["qvel"], strict=True):
        mujoco.mj_forward(model, data)
        bodies = model.geom_bodyid[data.contact.geom2]
        for body in set(bodies):
            mujoco.mj_jac(
                model, data, jacobian, None, data.contact.pos[bodies == body].mean(0), body
            )
            speeds.append(np.linalg.norm((jacobian @ data.qvel)[:2]))
    task = amp(motions_of(store, "*walk"))
    ours = measured(task, (saved["qpos"], saved["qvel"])).metrics["foot_slide"]
    assert ours == pytest.approx(np.mean(speeds), rel=0.1)


@pytest.mark.parametrize(("share", "completed"), [(0.85, 1), (0.75, 0)])
def test_a_jump_is_completed_only_at_nearly_its_height(character, share, completed):
    qpos = somersault(character, 9.81)
    qpos[:, 3:7] = 1, 0, 0, 0
    task = tracking(motions_from(character, qpos))
    qpos = qpos.copy()
    qpos[:, 2] = qpos[0, 2] + share * (qpos[:, 2] - qpos[0, 2])
    assert measured(task, (qpos, np.zeros((60, 34)))).metrics["completed"] == completed


@pytest.mark.parametrize(("paces", "learned"), [((1, 1), True), ((1.2, 0.8), False)])
def test_a_clip_that_is_too_fast_does_not_make_up_for_one_that_is_too_slow(store, paces, learned):
    dataset = dataset_of(store, "*walk")
    clips = [replace(dataset.clips[0], name=name) for name in ("a", "b")]
    walk, episodes = clips[0].play(0, 301), []
    for pace in paces:  # the same steps, but the recording is stretched along the floor
        episodes.append((walk.qpos * np.append([pace, pace], np.ones(33)), walk.qvel))
    result = measured(tracking(MotionLib(dataset.character, clips)), *episodes)
    assert result.metrics["speed"] == pytest.approx(result.metrics["reference_speed"], rel=0.02)
    assert [row["learned"] for row in result.tables["clips"]] == [learned] * 2
    assert result.metrics["learned"] is learned


def test_best_pt_is_the_policy_that_completes_more_even_if_another_has_learned(
    store, tmp_path, monkeypatch
):
    scores = iter([(0.5, True), (0.9, False), (0.7, True), (0.7, True)])

    def measure(*arguments):
        return Evaluation(dict(zip(("completed", "learned"), next(scores), strict=True)))

    monkeypatch.setattr(ImitationEvaluator, "measure", measure)
    monkeypatch.setattr("mocaptk.runs.trainer._EVALUATION_GAP", (0, 0))
    result = mocaptk.train("track", tmp_path, store=store, samples=3 * 160, settings=TINY)
    assert (result["completed"], result["learned"]) == (0.9, False)
    assert Run(tmp_path).chosen["samples"] == 2 * 160
