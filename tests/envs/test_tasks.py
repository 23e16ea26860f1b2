import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import mocaptk
from helpers import rotation, somersault, standing
from mocaptk.character.clip import Clip
from mocaptk.character.reference import Reference
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.resets import Starts
from mocaptk.envs.tasks.amp import StyleEnv, StyleSettings
from mocaptk.envs.tasks.tracking import TrackingEnv, TrackingSettings
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.base import State
from mocaptk.runs.sources.clips import choose, fetch
from mocaptk.evaluation.rollouts import Episodes, play
from mocaptk.evaluation.motion_metrics import measure


def library_of(store, pattern):
    opened = mocaptk.open_store(store)
    return MotionLib(opened.character, fetch(opened, choose(opened, [pattern])))


class Playback(CpuSimulator):
    """Plays a clip from its first frame, in place of physics."""

    def __init__(self, character, clip):
        super().__init__(character, 1)
        self.reference, self.frame = clip.play(0, 400), 0

    def step(self, targets):
        self.frame += 1
        return torch.tensor([False])

    def state(self):
        now = self.reference.take(slice(self.frame, self.frame + 1))
        return State.of(self.character, now.qpos, now.qvel)


def styled(sim, library, weights=(1.0,), **settings):
    return StyleEnv(sim, library, torch.tensor(weights), StyleSettings(**settings), 0)


def started(env):
    env.start_at(torch.arange(1), torch.tensor([0]))
    return env


@pytest.mark.parametrize(("pattern", "steps"), [("*walk", 300), ("*walk@0.2:0.7", 15)])
def test_a_perfect_imitation_earns_everything_until_time_is_up(character, store, pattern, steps):
    library = library_of(store, pattern)
    env = started(
        TrackingEnv(Playback(character, library.clips[0]), library, TrackingSettings(), 0)
    )
    assert env.observe().shape == (1, sum(env.observation_layout.values()))
    outcomes = [env.step(torch.zeros(1, 28)) for _ in range(steps)]
    assert min(outcome.reward for outcome in outcomes) > 0.999
    assert not any(outcome.terminated for outcome in outcomes)
    assert [bool(outcome.truncated) for outcome in outcomes] == [False] * (steps - 1) + [True]


def test_a_perfect_imitation_shows_the_discriminator_the_reference_itself(character, store):
    library = library_of(store, "*walk")
    env = started(styled(Playback(character, library.clips[0]), library))
    examples = env.examples(1000, torch.Generator().manual_seed(0)).unique(dim=0)
    shown = torch.cat([env.step(torch.zeros(1, 28)).style for _ in range(70)])
    misses, nearest = (shown[:, None] - examples).abs().amax(2).min(1)
    assert misses.max() < 1e-4
    assert len(nearest.unique()) == len(examples) == 33


def test_weights_say_how_often_a_clip_is_shown_and_started_from(character, store):
    library = library_of(store, "*")
    env = styled(CpuSimulator(character, 500), library, (1.0, 4.0))
    speeds = env.examples(4000, env.generator)[:, library.senses.part["root_velocity"].start]
    assert (speeds < 2).float().mean() == pytest.approx(0.8, abs=0.03)
    assert library.clip[env.row].float().mean() == pytest.approx(0.8, abs=0.05)


def test_the_grip_reward_falls_with_the_speed_of_planted_feet(character):
    rewards = []
    for speed in (0, 0.3):
        qpos, times = standing(character, 20)
        qpos[:, 0] = speed * times
        qpos[:, 2] -= character.place(qpos).clearance.min() + 0.001
        library = library_from(character, qpos)
        env = started(styled(Playback(character, library.clips[0]), library, grip_reward=1.0))
        rewards.append(float(env.step(torch.zeros(1, 28)).reward))
    assert rewards == pytest.approx([1, np.exp(-2 * 2 * 0.3)], abs=1e-3)


def test_a_library_is_the_same_when_sensed_in_blocks(store, monkeypatch):
    whole = library_of(store, "*")
    monkeypatch.setattr("mocaptk.envs.motion_lib._BLOCK_ROWS", 7)
    blocks = library_of(store, "*")
    torch.testing.assert_close(vars(blocks.sensed), vars(whole.sensed))
    torch.testing.assert_close(blocks.floor, whole.floor)


def test_a_character_without_balance_falls(character, store):
    env = styled(CpuSimulator(character, 4), library_of(store, "*walk"))
    episodes = play(env, lambda observations: torch.zeros(4, 28))
    assert episodes.steps.max() < 90
    figures = measure(env, episodes)
    assert (figures["survival"], figures["learned"]) == (0, False)


def measured(env, qpos, qvel):
    one, steps = np.zeros(1, int), np.array([len(qpos) - 1])
    return measure(
        env, Episodes(one, one, steps, np.ones(1, bool), qpos[None], qvel[None], {}, {}, {})
    )


def test_figures_of_the_reference_and_of_a_frozen_pose(character, store):
    library = library_of(store, "*walk")
    reference, sim = library.clips[0].play(0, 301), CpuSimulator(character, 1)
    own = measured(TrackingEnv(sim, library, TrackingSettings(), 0), reference.qpos, reference.qvel)
    assert own["learned"]
    assert own["pose_error_mm"] + own["coverage_error_mm"] + own["root_height_error_mm"] < 1e-6
    assert own["reference_cadence"] == pytest.approx(2 / 1.1)
    assert own["speed"] == pytest.approx(library.clips[0].loop.forward / 1.1, rel=0.02)

    frozen = measured(
        styled(sim, library), np.tile(reference.qpos[0], (301, 1)), 0 * reference.qvel
    )
    assert frozen["pose_error_mm"] < 1e-6
    assert frozen["coverage_error_mm"] > 80
    assert (frozen["cadence"], frozen["learned"]) == (0, False)


def test_foot_slide_is_the_speed_of_mujoco_s_contact_points(character, store, walker, tmp_path):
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
    env = styled(CpuSimulator(character, 1), library_of(store, "*walk"))
    ours = measured(env, saved["qpos"], saved["qvel"])["foot_slide"]
    assert ours == pytest.approx(np.mean(speeds), rel=0.1)


def library_from(character, qpos):
    reference = Reference.from_poses(30, qpos, np.zeros((len(qpos), 2), bool))
    return MotionLib(character, [Clip("made", reference, None, np.zeros((len(qpos), 3, 3)))])


def test_a_slightly_crooked_somersault_is_still_a_good_one(character):
    qpos = somersault(character, 9.81)
    qpos[:, 0] = 2 * np.arange(60) / 30
    library, crooked = library_from(character, qpos), qpos.copy()
    turn = rotation(qpos[:, 3:7]) * Rotation.from_rotvec((0.02, 0, 0))
    crooked[:, 3:7] = turn.as_quat(scalar_first=True)
    puppet = Playback(character, library_from(character, crooked).clips[0])
    env = started(TrackingEnv(puppet, library, TrackingSettings(lookahead=0.4), 0))
    assert min(env.step(torch.zeros(1, 28)).reward for _ in range(59)) > 0.95


@pytest.mark.parametrize(("share", "completed"), [(0.85, 1), (0.75, 0)])
def test_a_jump_is_completed_only_at_nearly_its_height(character, share, completed):
    qpos = somersault(character, 9.81)
    qpos[:, 3:7] = 1, 0, 0, 0
    env = TrackingEnv(
        CpuSimulator(character, 1), library_from(character, qpos), TrackingSettings(), 0
    )
    qpos = qpos.copy()
    qpos[:, 2] = qpos[0, 2] + share * (qpos[:, 2] - qpos[0, 2])
    assert measured(env, qpos, np.zeros((60, 34)))["completed"] == completed


def test_adaptive_starts_favour_the_second_before_a_failure_above_a_floor(character):
    library = library_from(character, standing(character, 201)[0])
    starts, rows = Starts(library, adaptive=0.5), torch.arange(200)
    for _ in range(200):
        starts.note(rows, rows == 150)
    shares = torch.bincount(starts.draw(100_000, torch.Generator().manual_seed(0))) / 100_000
    assert len(shares) == 200
    assert shares[121:151].sum() == pytest.approx(0.5 + 0.5 * 30 / 200, abs=0.02)
    assert shares[:100].sum() == pytest.approx(0.25, abs=0.02)
