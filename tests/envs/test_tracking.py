"""The tracking task: its reward, where its episodes start, and its varied gaits."""

import numpy as np
import pytest
import torch
from characters import dataset_of, make, motions_from, motions_of, playing, tracking
from scipy.spatial.transform import Rotation

import mocaptk
from helpers import TINY, rotation, somersault, standing
from mocaptk import InputError
from mocaptk.character.soles import feet
from mocaptk.retarget.edit.vary import varied
from mocaptk.runs.run import Run


@pytest.mark.parametrize(("pattern", "steps"), [("*walk", 300), ("*walk@0.2:0.7", 15)])
def test_a_perfect_imitation_earns_everything_until_time_is_up(store, pattern, steps):
    motions = motions_of(store, pattern)
    env = playing(tracking(motions))
    assert env.observe().shape == (1, sum(env.observation_layout.values()))
    results = [env.step(torch.zeros(1, 28)) for _ in range(steps)]
    assert min(result.reward for result in results) > 0.999
    assert not any(result.terminated for result in results)
    assert [bool(result.truncated) for result in results] == [False] * (steps - 1) + [True]


def test_a_slightly_crooked_somersault_is_still_a_good_one(character):
    qpos = somersault(character, 9.81)
    qpos[:, 0] = 2 * np.arange(60) / 30
    motions, crooked = motions_from(character, qpos), qpos.copy()
    turn = rotation(qpos[:, 3:7]) * Rotation.from_rotvec((0.02, 0, 0))
    crooked[:, 3:7] = turn.as_quat(scalar_first=True)
    env = playing(tracking(motions, lookahead=0.4), motions_from(character, crooked).clips[0])
    assert min(env.step(torch.zeros(1, 28)).reward for _ in range(59)) > 0.95


def test_a_motion_library_is_the_same_when_computed_in_blocks(store, monkeypatch):
    whole = motions_of(store, "*")
    monkeypatch.setattr("mocaptk.envs.motion_lib._BLOCK_ROWS", 7)
    blocks = motions_of(store, "*")
    torch.testing.assert_close(vars(blocks.proprioception), vars(whole.proprioception))
    torch.testing.assert_close(blocks.floor, whole.floor)


def test_adaptive_starts_favour_the_second_before_a_failure_above_a_floor(character):
    motions = motions_from(character, standing(character, 201)[0])
    env, rows = make(tracking(motions, adaptive_starts=0.5), 200), torch.arange(200)
    env.last_row, env.terminated = rows, rows == 150
    for _ in range(200):
        env.resets.step(env)
    shares = torch.bincount(env.resets.draw(env, rows.repeat(500))) / 100_000
    assert len(shares) == 200
    assert shares[121:151].sum() == pytest.approx(0.5 + 0.5 * 30 / 200, abs=0.02)
    assert shares[:100].sum() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("gait", [(0.7, 1.3, 0.0), (1.3, 0.7, 0.15), (1.2, 1.2, 0.05)])
def test_a_variation_has_the_gait_that_was_asked_for_and_its_feet_stay_put(store, gait):
    dataset, (stride, speed, crouch) = dataset_of(store, "*walk"), gait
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


def test_episodes_take_their_gait_and_their_push_from_the_sampler(store, tmp_path):
    settings = TINY | {"stride": "0.8,1.2", "push": 40, "adaptive_sampling": 2}
    mocaptk.train(
        "track", tmp_path / "run", store=store, clips="*walk", samples=1, settings=settings
    )
    run = Run(tmp_path / "run")
    learner = run.learner(num_envs=8)
    learner.networks["sampler"].chains[:] = torch.tensor([0.99, 0.5])
    env = learner.env
    env.prepare(learner.env_networks())
    env.reset(torch.arange(8))
    names = {env.motions.clips[clip].name for clip in env.motions.clip[env.row]}
    assert names == {"synthetic_walk stride=1.2 speed=1 crouch=0"}
    impulses = 0
    for _ in range(66):
        env.step(torch.zeros(8, 28))
        impulses += np.linalg.norm(env.sim.batch.xfrc_applied.sum(1), axis=1) / 30
    assert impulses == pytest.approx(20, rel=1e-4)
    assert [row["seen"] for row in mocaptk.evaluate(run.folder, episodes=5)["clips"]] == [True] * 5
    mocaptk.export(run.folder, tmp_path / "a.bvh", clip=names.pop())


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
