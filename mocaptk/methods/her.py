"""HER's settings, and the task and the parts that they switch on."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from mocaptk.arrays import spans
from mocaptk.envs.protocol import GoalTask
from mocaptk.errors import InputError
from mocaptk.external.assignment import Assignment
from mocaptk.external.experts import expert_policy
from mocaptk.external.forces import ForceLimits, check_at_rest
from mocaptk.external.goals import ACHIEVED, GoalArena
from mocaptk.external.mirrors import mirrors_of
from mocaptk.external.trials import REWARDED
from mocaptk.external.waypoints import Waypoints
from mocaptk.learn.ddpg import Ddpg
from mocaptk.learn.off_policy import OffPolicy
from mocaptk.learn.parts.curriculum import OWN, Curriculum, Flagged
from mocaptk.learn.parts.expert import ExpertMixing
from mocaptk.learn.parts.kaleidoscope import Kaleidoscope
from mocaptk.learn.parts.part import Part
from mocaptk.learn.parts.rare_goals import RareGoals
from mocaptk.learn.parts.subgoals import Subgoals, SubgoalSettings
from mocaptk.learn.parts.then_explore import ThenExplore
from mocaptk.methods.method import Method, Network, Preset, Setup
from mocaptk.settings import refuse_unknown, table, within

_SUBSPACE = re.compile(r"(?P<field>.+)\[(?P<start>\d+):(?P<stop>\d+)\]")
_NEED_A_THRESHOLD = ("curriculum", "explore_steps", "waypoints", "subgoal_steps")


@dataclass(frozen=True)
class HerSettings(SubgoalSettings):
    kaleidoscope: bool = False
    """Store each episode's mirror images too."""
    curriculum: dict[str, tuple[str, ...]] = table(("",))
    """More tasks: each a part of the observation, as `FIELD[START:STOP]`, to bring to the goal."""
    expert_samples: int = within(0, 0, 1e12)
    """Over which a scripted expert's share of the steps falls from all to none."""
    count_cell: float = within(0.0, 0, 1e6)
    """The width of the cells in which achieved goals are counted, to aim for rare ones."""
    explore_steps: int = within(0, 0, 1e6)
    """Random ones, when an episode first reaches its goal."""
    waypoints: dict[str, tuple[float, ...]] = table((0.0,), -1e6, 1e6)
    """Goals to reach before the environment's own, in the order given."""
    force_limit: dict[str, float] = table(0.0, 0, 1e12)
    """N of contact force, by body. A step over it is a failure."""


_PRESET = Preset(HerSettings(), 300_000)
_SHOWN = Preset(
    HerSettings(noise=0.1, random_actions=0.1, tether=1.0, discount=0.98, action_penalty=0.0),
    60_000,
)
"""Demonstrations do most of the exploring."""


def _task(setup: Setup[Assignment], settings: HerSettings) -> GoalArena:
    """Raises InputError for any option that the environment cannot support."""
    arena = GoalArena(setup.material, setup.count, setup.seed)
    _check(arena, settings)
    if settings.waypoints:
        points = np.array(list(settings.waypoints.values()))
        arena.wrappers.append(partial(Waypoints, points=points, reached=arena.reached))
    if settings.force_limit:
        check_at_rest(setup.material, settings.force_limit)
        arena.wrappers.append(partial(ForceLimits, limits=settings.force_limit))
    _parts(arena, arena, settings, torch.Generator())  # they may refuse it
    return arena


def _learner(arena: GoalArena, settings: HerSettings, generator: torch.Generator) -> OffPolicy:
    task: GoalTask = Flagged(arena, len(settings.curriculum)) if settings.curriculum else arena
    agent = Ddpg(settings, sum(task.observation_layout.values()), len(task.action_scale), generator)
    return OffPolicy(task, settings, agent, generator, _parts(arena, task, settings, generator))


def _parts(
    arena: GoalArena, task: GoalTask, settings: HerSettings, random: torch.Generator
) -> dict[str, Part]:
    """By the setting that switches each on, from the environment to the agent."""
    assignment = arena.assignment
    makers: dict[str, Callable[[Any], Part]] = {
        "count_cell": lambda cell: RareGoals(task, cell, random),
        "expert_samples": lambda samples: ExpertMixing(expert_policy(assignment), samples, random),
        "curriculum": lambda tasks: Curriculum(task, _subspaces(arena, tasks), random),
        "kaleidoscope": lambda _: Kaleidoscope(task, mirrors_of(assignment)),
        "explore_steps": lambda steps: ThenExplore(task, steps, random),
        "subgoal_steps": lambda _: Subgoals(task, settings, random),
    }
    return {key: make(value) for key, make in makers.items() if (value := getattr(settings, key))}


def _check(arena: GoalArena, settings: HerSettings) -> None:
    name, size = arena.assignment.name, arena.observation_layout[ACHIEVED]
    for key in _NEED_A_THRESHOLD:
        if getattr(settings, key) and not arena.is_sparse():
            raise InputError(
                f"{key} must know when a goal is reached, and the reward of {name} has no "
                "threshold. Use its sparse version, or leave that out."
            )
    for key in ("waypoints", "subgoal_steps"):
        if settings.curriculum and getattr(settings, key):
            raise InputError(f"curriculum and {key} both set the goal. Leave one of them out.")
    if settings.subgoal_steps >= arena.horizon:
        raise InputError(
            f"An episode of {name} has only {arena.horizon} steps. Give fewer subgoal_steps."
        )
    for label, point in settings.waypoints.items():
        if len(point) != size:
            raise InputError(f"Give waypoints.{label} {size} numbers, as a goal of {name} has.")


def _subspaces(arena: GoalArena, tasks: dict[str, tuple[str, ...]]) -> dict[str, range]:
    """The columns of the observation that each task names."""
    layout, columns = arena.observation_layout, {}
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
    _PRESET,
    _task,
    _learner,
    lambda _: REWARDED,
    Network("goal seeker", ("hidden", "curriculum", "subgoal_steps", "subgoal_reach")),
    lambda assignment, _: _SHOWN if assignment.demos else _PRESET,
    demonstrations="optional",
)
