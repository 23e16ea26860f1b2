import copy
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from torch.nn.functional import pad

import mocaptk
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.goal_env import Trajectory
from mocaptk.envs.gym.experts import scripted_expert
from mocaptk.envs.gym.recording import record_episode
from mocaptk.envs.gym.registry import make
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.formats.demos.minari_writer import write_episodes
from mocaptk.learn.her.grip import demonstrated_grip
from mocaptk.learn.storage.replay import Transitions
from mocaptk.methods.her import HER
from mocaptk.runs.run import Run

PICK, PUSH = "FetchPickAndPlace-v4", "FetchPush-v4"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """From ten demonstrations that grip gently, as baselines' do."""
    folder, env = tmp_path_factory.mktemp("fetch"), make(PICK)
    expert = scripted_expert(PICK, env)

    def gentle(seen):
        action = expert(seen)
        return action * np.float32([1, 1, 1, 0.05 if action[3] > 0 else 0.01])

    episodes = [record_episode(env, gentle, seed) for seed in range(10)]
    (folder / "gentle.hdf5").write_bytes(write_episodes(episodes, PICK))
    mocaptk.ingest(folder / "gentle.hdf5", folder / "store")
    settings = {"warm_start": 800, "simulations": 2}
    mocaptk.train("her", folder / "run", store=folder / "store", samples=100, settings=settings)
    return Run(folder / "run")


def test_ten_demonstrations_are_enough_to_pick_and_place(run):
    assert run.settings.grip == (0.01, 0.05)
    assert run.latest()["result"]["success"] > 0.7


def test_the_policy_and_its_onnx_grip_in_the_environment_s_units(run, tmp_path):
    mocaptk.export(run.folder, tmp_path / "a.onnx")
    seen = run.demos[0].observations
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    (actions,) = session.run(None, {"observations": seen.numpy()})
    assert actions == pytest.approx(run.policy.act(seen).numpy(), abs=1e-4)
    assert (actions[:, 3].min(), actions[:, 3].max()) == pytest.approx((-0.01, 0.05), rel=0.05)


def test_resuming_is_exact(run):
    first = run.learner()
    first.load_state_dict(run.latest()["learner"])
    second = run.learner()
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    for learner in (first, second):
        learner.iterate()
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=0, rtol=0)


def test_another_fetch_task_can_start_from_it(run, tmp_path):
    settings = {"simulations": 1, "updates": 0.02}
    new = tmp_path / "slide"
    mocaptk.train("her", new, env="FetchSlide-v4", init=run.folder, samples=1, settings=settings)
    started, key = Run(new), "network.0.weight"
    assert (started.settings.inputs, started.settings.grip) == ("pick_and_place", (0.01, 0.05))
    assert torch.equal(started.weights[f"ddpg.first.{key}"], run.weights[f"ddpg.actor.{key}"])


def test_the_environment_gets_a_gentle_grip_and_the_replay_keeps_the_agent_s_own_units():
    settings = replace(HER.defaults, grip=(0.01, 0.05), random_actions=1, hidden=(4,), replay=999)
    task = HER.task(GymSpec("toys:Point-v0"), settings)
    learner = HER.learner(task, settings, EnvConfig(8, 0), torch.Generator().manual_seed(0))
    learner.iterate()
    kept = learner.replay.state_dict()["columns"]
    steps = kept["after"][:-1] > 0
    moves, actions = kept["observations"].diff(dim=0)[steps, 1], kept["actions"][:-1][steps, 1]
    assert actions.min() < -0.9 < 0.9 < actions.max()
    due = 0.25 * actions * torch.where(actions < 0, 0.01, 0.05)
    torch.testing.assert_close(moves, due, atol=1e-6, rtol=0)


@pytest.fixture(scope="module")
def pusher():
    """An untrained learner of FetchPush's defaults, whose hand is a tool."""
    spec = GymSpec(PUSH)
    settings = HER.preset_for(spec, HER.defaults).settings
    settings = replace(settings, curriculum={"reach": ("observation[0:3]",)}, replay=999)
    generator = torch.Generator().manual_seed(0)
    return HER.learner(HER.task(spec, settings), settings, EnvConfig(8, 0), generator)


def random_steps(generator):
    seen, after = 0.1 * torch.rand(2, 500, 32, generator=generator)
    seen[:, -1] = after[:, -1] = 0
    actions = torch.rand(500, 4, generator=generator) + 0.1
    return Transitions(seen, actions, -torch.ones(500), after, torch.ones(500, dtype=torch.bool))


def test_a_turned_step_has_every_input_turned_as_its_action_is(pusher):
    steps, inputs = random_steps(pusher.generator), pusher.agent.actor.normaliser
    turned = copy.deepcopy(steps)
    pusher.options["rotations"].vary(turned)

    def level(rows, starts):
        return torch.complex(rows[:, starts], rows[:, [start + 1 for start in starts]])

    turn = level(turned.actions, [0]) / level(steps.actions, [0])
    assert turn.abs() == pytest.approx(1, abs=1e-5)
    assert turn.mean().abs() < 0.15
    for name in ("observations", "next_observations"):
        old, new = (getattr(each, name) @ inputs.projection.T for each in (steps, turned))
        vectors, others = [0, 3, 7, 10], [2, 5, 6, 9, 12, 13]
        torch.testing.assert_close(level(new, vectors), turn * level(old, vectors))
        torch.testing.assert_close(new[:, others], old[:, others])


def test_a_hand_that_strays_does_not_blur_pushing_s_inputs(pusher):
    seen, inputs = random_steps(pusher.generator).observations, pusher.agent.actor.normaliser
    before = inputs(seen)
    inputs.update(10 * seen)
    assert torch.equal(inputs(seen), before)


def test_a_tool_that_goes_where_it_is_sent_moves_the_block_far(pusher):
    def reach(timestep):
        seen = timestep.observations
        return pad(8 * (seen[:, :3] - seen[:, 6:9]) * seen[:, -1:], (0, 1)).clamp(-1, 1)

    option, shown = pusher.options["curriculum"], []
    option.begin(0, torch.ones(8, dtype=torch.bool))
    episodes, _ = pusher.env.play(lambda t: option.act(t, lambda t: shown.append(t) or reach(t)))
    moves = torch.stack([each.observations[-1, :3] - each.observations[0, :3] for each in episodes])
    assert (moves.norm(dim=1) > 0.05).tolist() == shown[0].observations[:, -1].bool().tolist()
    assert option.review(episodes)["reach_competence"] > 0


def test_a_tool_s_replayed_steps_are_rewarded_for_arriving_at_what_they_show(pusher):
    steps = random_steps(pusher.generator)
    varied = copy.deepcopy(steps)
    pusher.options["curriculum"].vary(varied)
    rows, after = varied.observations[:, -1] == 1, varied.next_observations
    arrived = (after[:, 6:9] - after[:, :3]).norm(dim=1) < 0.05
    assert 0 < (rows & arrived).sum() < rows.sum() < len(rows)
    assert torch.equal(varied.rewards == 0, rows & arrived)
    assert torch.equal(varied.observations[rows, :3], after[rows, :3])
    assert torch.equal(varied.observations[~rows], steps.observations[~rows])


def test_a_side_that_no_demonstration_uses_keeps_its_whole_range():
    demo = Trajectory(torch.zeros(2, 1), torch.tensor([[-1, 0.0], [1, 0.5]]))
    assert demonstrated_grip([demo]) == (1, 0.5)


@pytest.mark.parametrize("env", [PICK, "FetchPushDense-v4", "toys:Point-v0"])
def test_with_no_demonstrations_every_other_environment_has_the_general_settings(env):
    assert HER.preset_for(GymSpec(env), HER.defaults) == HER.preset


def test_a_released_run_s_settings_switch_none_of_this_on():
    """A run's file lacks the keys that came after it, and gets these."""
    settings = HER.defaults
    assert not (settings.augment_demos)
    assert not (settings.critic_samples)
    assert (settings.inputs, settings.grip) == ("plain", (1, 1))
