"""HER (Andrychowicz et al., 2017): DDPG with relabelled goals, demonstrations and options."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from mocaptk import progress
from mocaptk.arrays import spans
from mocaptk.envs.base import EnvConfig, Layout
from mocaptk.envs.goal_env import ACHIEVED, Projection
from mocaptk.envs.gym.augmentation import INPUTS, PUSH_VECTORS, augmented_demos, projection
from mocaptk.envs.gym.experts import expert_policy
from mocaptk.envs.gym.fetch import fetch_task
from mocaptk.envs.gym.forces import ForceLimits, check_at_rest
from mocaptk.envs.gym.goals import GoalFunctions, GoalRunner, Waypoints
from mocaptk.envs.gym.mirrors import mirrors_of
from mocaptk.envs.gym.registry import Gym
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.envs.gym.task import GymTask
from mocaptk.errors import InputError
from mocaptk.evaluation.gym import GymEvaluator
from mocaptk.learn.algorithms.ddpg import Ddpg, bounded_actor
from mocaptk.learn.base import Weights, load_weights
from mocaptk.learn.her.curriculum import OWN, Curriculum
from mocaptk.learn.her.exploration import (
    ExpertMixing,
    Kaleidoscope,
    RareGoals,
    Rotations,
    ThenExplore,
)
from mocaptk.learn.her.grip import FULL_GRIP, LEAST_GRIP, Grip, demonstrated_grip
from mocaptk.learn.her.option import HerOption
from mocaptk.learn.her.subgoals import Subgoals, SubgoalSettings, hierarchical
from mocaptk.learn.policy import ActorPolicy, any_generator, load_actor
from mocaptk.learn.runners.off_policy import OffPolicyRunner
from mocaptk.methods.base import Architecture, Method, Preset
from mocaptk.settings import one_of, refuse_unknown, table, within

_SUBSPACE = re.compile(r"(?P<field>.+)\[(?P<start>\d+):(?P<stop>\d+)\]")
_NEED_A_THRESHOLD = ("curriculum", "explore_steps", "waypoints", "subgoal_steps")


@dataclass(frozen=True)
class HerSettings(SubgoalSettings):
    inputs: str = one_of(*INPUTS)
    """What the networks see: the observation, that with a relative goal, or a Fetch task's few."""
    augment_demos: bool = False
    """Learn from copies of the demonstrations too: mirrored, and carried to other goals."""
    grip: tuple[float, ...] = within(FULL_GRIP, LEAST_GRIP, 1)
    """How hard the last action, a gripper's, may close and open, as shares of its range."""
    kaleidoscope: bool = False
    """Store each episode's mirror images too."""
    curriculum: dict[str, tuple[str, ...]] = table(("",))
    """More tasks: each a part of the observation, as `FIELD[START:STOP]`, to bring to the goal."""
    expert_samples: int = within(0, 0, 1e12)
    """The samples over which a scripted expert's share of the steps falls from all to none."""
    count_cell: float = within(0.0, 0, 1e6)
    """The width of the cells in which achieved goals are counted, to aim for rare ones."""
    explore_steps: int = within(0, 0, 1e6)
    """Random steps to take when an episode first reaches its goal."""
    waypoints: dict[str, tuple[float, ...]] = table((0.0,), -1e6, 1e6)
    """Goals to reach before the environment's own, in the order given."""
    force_limit: dict[str, float] = table(0.0, 0, 1e12)
    """N of contact force, by body. A step over it is a failure."""


_PRESET = Preset(HerSettings(), 300_000)
_WITH_DEMOS = Preset(
    HerSettings(noise=0.1, random_actions=0.1, tether=1.0, discount=0.98, action_penalty=0.0),
    60_000,
)
"""Demonstrations do most of the exploring."""
_PICK_SAMPLES, _PUSH_SAMPLES = 16_000, 40_000
_PICK_AND_PLACE = replace(
    _WITH_DEMOS.settings,
    hidden=(64, 64),
    simulations=16,
    updates=0.2,
    inputs="pick_and_place",
    kaleidoscope=True,
    augment_demos=True,
    warm_start=3000,
    critic_samples=100_000,
    tether=2.0,
    noise=0.15,
)
"""A young critic's errors would undo the clone, so the actor comes to heed it only slowly."""
_PUSH = HerSettings(
    hidden=(64, 64),
    simulations=16,
    updates=0.2,
    minibatch=512,
    learning_rate=2e-3,
    action_penalty=0.5,
    random_actions=0.15,
    inputs="push",
)


def _choose_preset(spec: GymSpec, asked: HerSettings) -> Preset[HerSettings]:
    fetch = fetch_task(spec.probe)
    if fetch == "push" and not spec.demos and GoalFunctions(spec).is_sparse():
        return Preset(_PUSH, _PUSH_SAMPLES)
    if fetch == "pick_and_place" and spec.demos:
        return Preset(replace(_PICK_AND_PLACE, grip=demonstrated_grip(spec.demos)), _PICK_SAMPLES)
    return _WITH_DEMOS if spec.demos else _PRESET


def _task(spec: GymSpec, settings: HerSettings) -> GymTask:
    points, wrappers = list(settings.waypoints.values()), list[Callable[[Gym], Gym]]()
    if points:
        wrappers.append(lambda env: Waypoints(env, np.array(points), GoalFunctions(spec)))
    if settings.force_limit:
        wrappers.append(partial(ForceLimits, limits=settings.force_limit))
    return GymTask(spec, wrappers=wrappers)


def _inputs(task: GymTask, settings: HerSettings) -> Projection | None:
    """The projection of an observation, which lets a curriculum's flags through."""
    if (own := projection(task.observation_layout, settings.inputs)) is None:
        return None
    matrix, flags = own.matrix, torch.eye(len(settings.curriculum))
    rows = [pad(matrix, (0, len(flags))), pad(flags, (matrix.shape[1], 0))]
    return replace(own, matrix=torch.cat(rows))


def _learner(
    task: GymTask, settings: HerSettings, config: EnvConfig, generator: torch.Generator
) -> OffPolicyRunner:
    spec, group = task.spec, config.group
    grip = Grip(settings.grip, spec.spaces.action_size)
    demos = augmented_demos(spec) if settings.augment_demos else spec.demos
    demos = [grip.augment(demo)[0] for demo in demos]
    env = GoalRunner(spec.with_demos(demos), config, task.copy, len(settings.curriculum))
    size, layout = sum(env.observation_layout.values()), task.observation_layout
    agent = Ddpg(settings, size, spec.spaces.action_size, generator, group, _inputs(task, settings))
    # By the setting that switches each on, in order from the environment to the agent.
    makers: dict[str, Callable[[Any], HerOption]] = {
        "count_cell": lambda cell: RareGoals(env, cell, generator, group),
        "expert_samples": lambda samples: ExpertMixing(expert_policy(spec), samples, generator),
        "curriculum": lambda tasks: Curriculum(env, _subspaces(layout, tasks), generator, group),
        "kaleidoscope": lambda _: Kaleidoscope(env, mirrors_of(spec, "kaleidoscope")),
        "explore_steps": lambda steps: ThenExplore(env, steps, generator),
        "subgoal_steps": lambda _: Subgoals(env, settings, generator, group),
    }
    options = {key: make(on) for key, make in makers.items() if (on := getattr(settings, key))}
    if settings.grip != FULL_GRIP:
        options = {"grip": grip} | options
    if settings.inputs == fetch_task(spec.probe) == "push":
        options["rotations"] = Rotations(PUSH_VECTORS, generator)
    return OffPolicyRunner(env, settings, agent, generator, options)


def _policy(task: GymTask, settings: HerSettings, weights: Weights) -> ActorPolicy:
    layout, hidden, flags = task.observation_layout, settings.hidden, len(settings.curriculum)
    spaces, size = task.spec.spaces, sum(layout.values())
    sizes = [size + flags, *hidden, spaces.action_size]
    actor = bounded_actor(sizes, any_generator(), _inputs(task, settings))
    load_weights(actor, weights, "ddpg.policy")
    act: Callable[[Tensor], Tensor] = actor
    if flags:  # they are all zero in the environment's own task, and ONNX can pad by a product
        act = lambda seen: actor(linear(seen, torch.eye(size + flags, size), None))  # noqa: E731
    if settings.subgoal_steps:
        upper = load_actor(weights, "upper.policy", [size, *hidden, layout[ACHIEVED]], bounded=True)
        act = hierarchical(upper, actor, layout, settings.subgoal_reach)
    if settings.grip != FULL_GRIP:
        grip, agent = Grip(settings.grip, spaces.action_size), act
        act = lambda seen: grip.outward(agent(seen))  # noqa: E731
    policy = ActorPolicy(act, layout, task.action_layout, ranges=spaces.ranges)

    def note_waypoints() -> dict[str, bytes]:
        progress.say("The model holds no waypoints. Give it each in turn as its desired_goal.")
        return {}

    return replace(policy, export_others=note_waypoints) if settings.waypoints else policy


def _check(task: GymTask, settings: HerSettings) -> None:
    """Refuse any option that the environment cannot support."""
    spec, goals = task.spec, GoalFunctions(task.spec)
    name, size = spec.name, task.observation_layout[ACHIEVED]
    for key in _NEED_A_THRESHOLD:
        if getattr(settings, key) and not goals.is_sparse():
            raise InputError(
                f"{key} must know when a goal is reached, and the reward of {name} has no "
                "threshold. Use its sparse version, or leave that out."
            )
    for key in ("waypoints", "subgoal_steps"):
        if settings.curriculum and getattr(settings, key):
            raise InputError(f"curriculum and {key} both set the goal. Leave one of them out.")
    if settings.subgoal_steps >= spec.horizon:
        raise InputError(
            f"An episode of {name} has only {spec.horizon} steps. Give fewer subgoal_steps."
        )
    if len(settings.grip) != len(FULL_GRIP):
        raise InputError("Give grip two numbers, for closing and for opening, such as 0.005,0.05.")
    for label, point in settings.waypoints.items():
        if len(point) != size:
            raise InputError(f"Give waypoints.{label} {size} numbers, as a goal of {name} has.")
    if settings.force_limit:
        check_at_rest(spec, settings.force_limit)
    # Options check themselves when they are made. The networks and buffers need not be full size.
    _learner(task, replace(settings, hidden=(1,), replay=1), EnvConfig(1, 0), any_generator())


def _subspaces(layout: Layout, tasks: dict[str, tuple[str, ...]]) -> dict[str, range]:
    """The columns of the observation that each task names."""
    columns = {}
    if OWN in tasks:
        raise InputError(f"curriculum.{OWN} is the environment's own task. Choose another name.")
    for name, words in tasks.items():
        if len(words) > 1 or not (part := _SUBSPACE.fullmatch(words[0])):
            raise InputError(
                f"curriculum.{name} must be one part of the observation, such as "
                f"{ACHIEVED}[0:1], not {','.join(words)!r}."
            )
        field, start, stop = part["field"], int(part["start"]), int(part["stop"])
        refuse_unknown([field], layout, "field of the observation")
        if not start < stop <= min(layout[field], start + layout[ACHIEVED]):
            raise InputError(
                f"curriculum.{name} cannot be {words[0]}: {field} has {layout[field]} values. "
                f"Choose from 1 to {layout[ACHIEVED]} of them, which is the size of a goal."
            )
        first = spans(layout)[field].start
        columns[name] = range(first + start, first + stop)
    return columns


HER = Method(
    preset=_PRESET,
    choose_preset=_choose_preset,
    other_defaults=(
        f"With demonstrations it is {_WITH_DEMOS.samples:,}, or {_PICK_SAMPLES:,} for Fetch's "
        f"pick-and-place. Fetch's push gets {_PUSH_SAMPLES:,} with none. Each of those has "
        "settings of its own."
    ),
    task=_task,
    check=_check,
    learner=_learner,
    policy=_policy,
    evaluator=GymEvaluator,
    architecture=Architecture(
        "her", ("hidden", "inputs", "grip", "curriculum", "subgoal_steps", "subgoal_reach")
    ),
    demonstrations="optional",
)
