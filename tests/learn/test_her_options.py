from types import SimpleNamespace

import mujoco
import numpy as np
import onnxruntime
import pytest
import torch
import toys

import mocaptk
from mocaptk import InputError
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.goal_env import Timestep, Trajectory
from mocaptk.envs.gym.experts import expert_policy
from mocaptk.envs.gym.forces import ForceLimits
from mocaptk.envs.gym.recording import record_episode
from mocaptk.envs.gym.registry import UNSAFE, make
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.envs.gym.vector import EnvCopy
from mocaptk.evaluation.gym import GymEvaluator
from mocaptk.learn.storage.replay import ReplayBuffer
from mocaptk.methods.her import HER, HerSettings
from mocaptk.runs.run import Run
from mocaptk.settings import updated
from mocaptk.stages.record import record

POINT, TAUGHT, MAZE = "toys:Point-v0", "toys:Taught-v0", "PointMaze_UMaze-v3"
SMALL = {"hidden": [32, 32], "minibatch": 64, "learning_rate": 3e-3, "replay": 20_000}
EXPLORING = {"count_cell": 0.2, "expert_samples": 200, "kaleidoscope": True, "explore_steps": 3}
RUNS = {
    "tasks": EXPLORING
    | {"inputs": "relative", "grip": "0.5,0.8", "curriculum.across": "observation[0:1]"},
    "levels": EXPLORING | {"subgoal_steps": 4, "waypoints.first": "0.5,0"},
}


def made(name, num_envs=4, **options):
    """A task, the environment of an untrained learner of it, and that learner."""
    settings = updated(HerSettings(), SMALL | options)
    task = HER.task(GymSpec(name), settings)
    learner = HER.learner(task, settings, EnvConfig(num_envs, 0), torch.Generator().manual_seed(0))
    return task, learner.env, learner


def final_policy(task, learner):
    return HER.policy(task, learner.settings, learner.networks.state_dict())


def evaluated(task, act, episodes, seed=0):
    return GymEvaluator(task).evaluate(SimpleNamespace(act=act), EnvConfig(episodes, seed)).metrics


def played(env, policy):
    return env.play(lambda timestep: policy(timestep.observations))[0]


def through(option, env, policy, samples=0, noise_free=False):
    """Episodes of a policy inside one option."""
    option.begin(samples, torch.full((env.num_envs,), noise_free))
    return env.play(lambda now: option.act(now, lambda shown: policy(shown.observations)))[0]


def still(observations):
    return torch.zeros(len(observations), 2)


def direct(observations):
    """The best policy for a point, whose observation is its place twice, and its goal."""
    return ((observations[:, 4:6] - observations[:, :2]) / 0.25).clamp(-1, 1)


def replayed(task, env, episode, put):
    """What the simulator makes of its actions, once `put` has set its start."""
    copy = EnvCopy(task.copy(), task.spec.spaces)
    copy.reset(0)
    model, data = copy.physics
    put(data, episode.observations[0, env.achieved].numpy())
    mujoco.mj_forward(model, data)
    for action in episode.actions.numpy():
        copy.step(action)
    return torch.from_numpy(np.stack(copy.episode.observations))


def test_every_image_of_a_fetch_episode_replays_in_the_simulator():
    task, env, learner = made("FetchPickAndPlace-v4", 1, kaleidoscope=True)
    (episode,) = played(env, expert_policy(task.spec))
    images = learner.options["kaleidoscope"].augment(episode)
    assert len({tuple(image.observations[0, env.achieved].tolist()) for image in images}) == 4

    def put(data, place):
        data.joint("object0:joint").qpos[:3] = place

    for image in images:
        seen = image.observations
        errors = (replayed(task, env, image, put) - seen)[1:, env.desired.stop :].abs()
        assert errors[:, :9].max() < 0.01  # m, of the gripper and the block
        assert errors[:, 20:23].max() < 0.01  # m a step, of the gripper
        assert env.reached(seen[-1:, env.achieved], seen[-1:, env.desired])


def test_a_block_s_turn_is_mirrored_and_an_idle_episode_has_one_image():
    from gymnasium_robotics.utils.rotations import euler2mat

    _, env, learner = made("FetchPush-v4", 1, kaleidoscope=True)
    seen, augment = (
        torch.rand(2, 31, generator=env.generator),
        learner.options["kaleidoscope"].augment,
    )
    images = augment(Trajectory(seen, torch.zeros(1, 4)))
    for image, signs in zip(images[1:3], [(1, -1, 1), (-1, 1, 1)], strict=True):
        turn, theirs = (euler2mat(each[0, 17:20].numpy()) for each in (seen, image.observations))
        assert theirs == pytest.approx(np.diag(signs) @ turn @ np.diag(signs), abs=1e-6)
    assert len(augment(Trajectory(seen[[0, 0]], torch.zeros(1, 4)))) == 2


def test_a_maze_is_mirrored_only_where_its_walls_are():
    task, env, learner = made(MAZE, 1, kaleidoscope=True)
    (episode,) = played(env, lambda seen: torch.tensor([[0.6, 0.3]]))
    _, image = learner.options["kaleidoscope"].augment(episode)

    def put(data, place):
        data.qpos[:], data.qvel[:] = place, 0

    assert torch.equal(image.actions[0], torch.tensor([0.6, -0.3]))
    assert (replayed(task, env, image, put) - image.observations)[
        1:, env.achieved
    ].abs().max() < 1e-3


def test_the_curriculum_practises_what_changes_and_not_what_is_mastered_or_hopeless():
    tasks = {"curriculum.across": "achieved_goal[0:1]", "curriculum.up": "achieved_goal[1:2]"}
    _, env, learner = made(POINT, 60, **tasks)
    option = learner.options["curriculum"]

    def odds_after(axes):
        for _ in range(2):
            moved = through(option, env, lambda seen: direct(seen) * axes, noise_free=True)
            metrics = option.review(moved)
        return [metrics[f"{name}_odds"] for name in ("own", "across", "up")], metrics

    for _ in range(4):
        _, metrics = odds_after(torch.tensor([1, 0]))
    assert metrics["across_competence"] > 0.99 > 0.4 > metrics["up_competence"]
    (own, across, up), _ = odds_after(torch.tensor([1, 1]))
    assert across == pytest.approx(0.4 / 3, abs=0.01)
    assert min(own, up) > 0.3


def test_a_subspace_is_rewarded_for_its_own_coordinates_and_the_result_has_no_flags():
    task, env, learner = made(POINT, **{"curriculum.up": "achieved_goal[1:2]"})
    seen = torch.tensor([[0, 0, 0, 0, 1, 0.5, 0], [0, 0.5, 0, 0.5, 1, 0.5, 0]])
    views = learner.options["curriculum"].augment(Trajectory(seen, torch.zeros(1, 2)))
    ends = torch.stack([view.observations[-1] for view in views])
    assert env.rewards(ends[:, env.achieved], ends[:, env.desired]).tolist() == [-1, 0]
    assert ends[:, -1].tolist() == [0, 1]
    learner.iterate()
    torch.testing.assert_close(
        final_policy(task, learner).act(seen[:, :-1]), learner.agent.policy(seen)
    )


@pytest.mark.parametrize(("samples", "share"), [(0, 1), (750, 0.25), (1000, 0)])
def test_the_expert_s_share_falls_to_nothing(samples, share):
    _, env, learner = made(TAUGHT, expert_samples=1000)
    option, seen = learner.options["expert_samples"], torch.rand(2000, 6, generator=env.generator)
    option.begin(samples, torch.zeros(2000, dtype=torch.bool))
    actions = option.act(Timestep(seen, torch.arange(2000), 0), lambda _: still(seen))
    taken = actions.any(1)
    assert taken.float().mean() == pytest.approx(share, abs=0.05 * (0 < share < 1))
    torch.testing.assert_close(actions[taken], direct(seen)[taken])


def test_half_of_the_episodes_aim_for_cells_in_inverse_proportion_to_their_visits():
    _, env, learner = made(POINT, count_cell=0.5)
    option = learner.options["count_cell"]
    places = torch.tensor([[0.1, 0.1], [0.4, 0.2], [0.3, 0.3], [-0.1, 0.1]])
    assert option.review([Trajectory(places.repeat(1, 3), places[1:])]) == {"cells": 2}
    option.begin(0, torch.zeros(4000, dtype=torch.bool))
    timestep = Timestep(torch.ones(4000, 6), torch.arange(4000), 0)
    goals = option.act(timestep, lambda shown: shown.observations[:, env.desired])
    shares = [(goals[:, 0] == x).float().mean() for x in (1, -0.1, 0.3)]
    assert shares == pytest.approx([1 / 2, 3 / 8, 1 / 8], abs=0.03)


def test_an_episode_goes_to_its_goal_then_explores_then_returns():
    _, env, learner = made(POINT, 8, explore_steps=3)
    for episode in through(learner.options["explore_steps"], env, direct):
        seen = episode.observations[:-1]
        hit = int(((seen[:, :2] - seen[:, 4:]).norm(dim=1) <= 0.15).nonzero()[0])
        strayed = (episode.actions != direct(seen)).any(1).nonzero()[:, 0]
        assert strayed.tolist() == [hit, hit + 1, hit + 2]


@pytest.mark.parametrize("name", [POINT, "FetchReach-v4"])
def test_hit_time_is_the_first_step_with_the_goal_s_reward(name):
    task, env, _ = made(name, 3)
    policy = direct if name == POINT else expert_policy(task.spec)
    episodes = env.run(lambda timestep: policy(timestep.observations))
    metrics = evaluated(task, policy, 3)
    assert metrics["hit"] == 1
    assert metrics["hit_time"] == pytest.approx(np.mean([g.rewards.index(0) + 1 for g in episodes]))


def test_waypoints_are_visited_in_order_and_only_the_goal_is_rewarded():
    task, _, _ = made(POINT, **{"waypoints.out": "0.5,0.5", "waypoints.back": "0,0.5"})
    env = task.copy()
    for seed in (0, 2):
        episode = record_episode(env, toys.expert, seed)
        places, goal = episode.observations["achieved_goal"], env.unwrapped.goal
        near = [np.linalg.norm(places - each, axis=1) <= 0.15 for each in ((0.5, 0.5), (0, 0.5))]
        assert 0 < near[0].argmax() < np.flatnonzero(near[1])[-1]
        assert places[-1] == pytest.approx(goal, abs=1e-6)
        assert np.array_equal(
            episode.rewards == 0, np.linalg.norm(places - goal, axis=1)[1:] <= 0.15
        )


@pytest.mark.parametrize(("policy", "fails"), [(direct, False), (still, True)])
def test_the_upper_level_learns_from_moves_that_were_made_and_subgoals_that_were_missed(
    policy, fails
):
    _, env, learner = made(POINT, subgoal_steps=5, random_actions=1, subgoal_reach=0.5)
    option = learner.options["subgoal_steps"]
    episodes = through(option, env, policy, noise_free=True)
    met = option.review(episodes)["subgoals_met"]
    assert met < 0.3 if fails else met == 1
    kept = option.state()[1]["columns"]
    places = episodes[0].observations[::5, env.achieved]
    assert torch.equal(kept["observations"][:4, env.achieved], places)
    torch.testing.assert_close(0.5 * kept["actions"][:3], places.diff(dim=0))
    assert not kept["failed"][:4].any()
    assert kept["failed"][4:8].any() == fails
    goals = option.augment(episodes[0])[0].observations[:15, env.desired]
    torch.testing.assert_close(
        goals, (places[:3] + 0.5 * kept["actions"][4:7]).repeat(1, 5).view(-1, 2)
    )


def test_two_levels_learn_to_reach_a_goal():
    task, _, learner = made(POINT, subgoal_steps=3, subgoal_reach=0.6)
    while learner.samples < 3000:
        learner.iterate()
    assert evaluated(task, final_policy(task, learner).act, 32)["success"] > 0.8


@pytest.mark.parametrize(("weights", "unsafe"), [(0.99, True), (1.01, False)])
def test_a_resting_block_presses_with_its_weight(weights, unsafe):
    env = ForceLimits(make("FetchPush-v4"), {"object0": weights * 2 * 9.81})
    env.reset(seed=0)
    assert [env.step(np.zeros(4))[4][UNSAFE] for _ in range(5)][-1] == unsafe


def test_a_success_after_a_blow_is_not_safe():
    task, _, _ = made("FetchReach-v4", 1, **{"force_limit.table0": 100})
    expert, steps = expert_policy(task.spec), iter(range(50))

    def rough(seen):
        return torch.tensor([[0, 0, -1.0, 0]]) if next(steps) < 10 else expert(seen)

    seed = 3  # its goal is clear of the table, and not every goal is
    results = [evaluated(task, policy, 1, seed) for policy in (rough, expert)]
    assert [(each["success"], each["safe_success"]) for each in results] == [(1, 0), (1, 1)]
    rank = GymEvaluator(task).rank
    assert rank(results[1]) > rank(results[0] | {"return": 0})


def test_a_step_that_failed_is_worth_the_least_that_any_can_be():
    _, env, learner = made(POINT, discount=0.5, learning_rate=0.01)
    replay, seen = ReplayBuffer(env, 100), torch.tensor([[0, 0, 0, 0, 1, 1.0]] * 2)
    for push in (-1.0, 1.0):
        replay.add(Trajectory(seen, torch.full((1, 2), push), failed=torch.tensor([push > 0])))
    steps = replay.draw(150 * 32, 0.8, "future", env.generator)
    learner.agent.update(steps.in_batches(150), 0)
    inputs = learner.agent.actor.normaliser(seen[:1] * 0)
    worth = [
        learner.agent.critic(torch.cat([inputs, still(inputs) + a], 1)).item() for a in (-1, 1)
    ]
    assert worth == pytest.approx([0, -1 / (1 - 0.5)], abs=0.3)


@pytest.fixture(scope="module", params=RUNS)
def run(request, tmp_path_factory):
    """It was stopped half way, and resumed."""
    folder = tmp_path_factory.mktemp("runs") / request.param
    for samples in (120, 300):
        settings = SMALL | RUNS[request.param]
        mocaptk.train("her", folder, env=TAUGHT, samples=samples, settings=settings)
    return folder


def test_a_resumed_run_matches_an_unbroken_one(run):
    opened = Run(run)
    whole = opened.learner()
    while whole.samples < 300:
        whole.iterate()
    torch.testing.assert_close(opened.latest()["learner"], whole.state_dict(), atol=0, rtol=0)


def test_a_run_is_played_recorded_and_exported_or_refused(run, tmp_path):
    env, policy = mocaptk.make_env(run), mocaptk.load_policy(run)
    seen = env.reset(seed=0)[0]
    assert policy(seen) in env.action_space
    assert record(run, tmp_path / "a.hdf5", episodes=2)["steps"] == 30
    assert {"success", "hit"} <= mocaptk.evaluate(run, episodes=2).keys()
    if run.name == "levels":
        assert seen["desired_goal"].tolist() == [0.5, 0]
    mocaptk.export(run, tmp_path / "a.onnx")
    vector = np.float32([np.concatenate([seen[key] for key in policy.observation_layout])])
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    assert session.run(None, {"observations": vector})[0][0] == pytest.approx(
        policy(seen), abs=1e-5
    )


def test_init_needs_the_same_tasks(run, tmp_path):
    settings = {"curriculum.up": "observation[1:2]"}
    with pytest.raises(InputError, match="needs the same curriculum"):
        mocaptk.train("her", tmp_path / "new", env=TAUGHT, init=run, settings=settings)


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (POINT, {"kaleidoscope": True}, "knows no symmetry"),
        ("PointMaze_Medium-v3", {"kaleidoscope": True}, "knows no symmetry"),
        ("toys:Clumsy-v0", {"kaleidoscope": True}, "A mirror of .* fails"),
        ("toys:Clumsy-v0", {"expert_samples": 9}, "The expert of .* fails"),
        (POINT, {"expert_samples": 9}, "no scripted expert"),
        (POINT, {"augment_demos": True}, "augment_demos knows no symmetry"),
        (POINT, {"inputs": "push"}, "Use inputs=relative"),
        (POINT, {"grip": "0.5"}, "Give grip two numbers"),
        (POINT, {"curriculum.a": "observation"}, "such as achieved_goal"),
        (POINT, {"curriculum.a": "observation[1:3]"}, "has 2 values"),
        (POINT, {"curriculum.a": "observaton[0:1]"}, "Did you mean observation"),
        (POINT, {"curriculum.own": "observation[0:1]"}, "another name"),
        (POINT, {"curriculum.a": "observation[0:1]", "subgoal_steps": 3}, "both set the goal"),
        (POINT, {"subgoal_steps": 15}, "only 15 steps"),
        (POINT, {"waypoints.a": "1,2,3"}, "Give waypoints.a 2 numbers"),
        ("PointMaze_UMazeDense-v3", {"explore_steps": 5}, "has no threshold"),
        (POINT, {"force_limit.hand": 5}, "does not run on"),
        (MAZE, {"force_limit.partcle": 5}, "Did you mean particle"),
        (MAZE, {"force_limit.particle": 5}, "no action: particle has 838 N"),
    ],
)
def test_an_option_that_cannot_work_is_refused_and_leaves_no_folder(
    tmp_path, env, settings, message
):
    with pytest.raises(InputError, match=message):
        mocaptk.train("her", tmp_path / "run", env=env, settings=settings)
    assert not (tmp_path / "run").exists()
