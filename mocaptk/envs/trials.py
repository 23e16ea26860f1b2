"""How each kind of task puts a policy on trial: many episodes to measure, or one to show."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.performance import Performance
from mocaptk.character.reference import FPS
from mocaptk.envs.episodes import Episodes, journey, play, record, roam
from mocaptk.envs.errands import ErrandEnv
from mocaptk.envs.goals import Following, Targets
from mocaptk.envs.imitation import EPISODE_STEPS, ImitationEnv
from mocaptk.envs.metrics import commanded, means, measure, tracking_errors
from mocaptk.envs.protocol import Policy
from mocaptk.envs.pushes import series
from mocaptk.envs.reaching import ReachingEnv
from mocaptk.envs.steering import SteeringEnv
from mocaptk.envs.varied import VariedEnv
from mocaptk.matching.controller import INTERVAL
from mocaptk.matching.courses import Course
from mocaptk.matching.journey import watch

if TYPE_CHECKING:
    from mocaptk.envs.stage import Stage

Figures = dict[str, Any]

TARGETS = 4
"""In each episode of an evaluation."""


@dataclass(frozen=True)
class Order:
    """What to show."""

    steps: int
    """For what has no end of its own."""
    most_steps: int
    clip: int = 0
    course: Course | None = None
    push: float = 0
    """N s, every few seconds."""


@dataclass(frozen=True)
class Trials:
    assess: Callable[[Any, Policy], dict[str, Any]]
    """Takes a fresh task, and returns the figures of docs/evaluation.md."""
    perform: Callable[[Any, Policy, Order], Performance] | None
    """For a character: takes a fresh task with one environment."""
    rank: Callable[[Figures], Sequence[float]]
    """The better of two policies has more of the first of these in which they differ."""
    plays_clips: bool = False
    cases: Callable[[Any], int] = lambda env: 0
    """Takes the task, and counts the clips or styles that take turns in an evaluation."""
    pace: Callable[[Any], float] | None = None
    """For a task that follows courses: takes it, and gives its usual m/s."""
    stage: "Callable[[Any, Policy], Stage] | None" = None
    """For one that plays scripts: takes a fresh task with one environment."""
    has_physics: bool = True
    """Of our own, which `--strict` can refine."""
    episode_steps: Callable[[Any], int] = lambda env: EPISODE_STEPS
    """Takes the task, and gives about how long an episode of its trial is."""
    study: Callable[[Any, Policy], dict[str, Any]] | None = None
    """More figures for an evaluation, which the checks during training do without."""


def _assess_imitation(env: ImitationEnv, policy: Policy) -> dict[str, Any]:
    return measure(env, play(env, policy))


def _perform_imitation(env: ImitationEnv, policy: Policy, order: Order) -> Performance:
    goal = env.start_trials(torch.tensor([order.clip]), order.steps).clamp(max=order.most_steps)
    pushes = series(order.push, int(goal) + 1, env.generator)

    def push(taken: Tensor) -> Tensor:
        env.sim.push(pushes[taken])
        return taken >= goal

    episode = record(env, policy, push)
    wanted = env.library.clips[order.clip].play(episode.first_frames[0], episode.steps[0] + 1)
    shown = pushes[: wanted.frames].numpy() if order.push else None
    return replace(simulated(env, episode, wanted.qpos, None), pushes=shown)


def _assess_pushed(env: VariedEnv, policy: Policy) -> dict[str, Any]:
    pushed = float(roam(env, policy).survived.mean())
    return _assess_imitation(env, policy) | {"pushed_survival": pushed}


def _assess_steering(env: SteeringEnv, policy: Policy) -> dict[str, Any]:
    played, character, results = roam(env, policy), env.sim.character, []
    for episode, steps in enumerate(played.steps):
        qpos, wanted = played.motion(episode)[0][1:], played.notes["ahead"][episode, :steps]
        errors = tracking_errors(character, qpos, wanted)
        results.append(commanded(character, played, episode) | errors)
    return means(results)


def _assess_errands(env: ErrandEnv, policy: Policy) -> dict[str, Any]:
    played = journey(env, policy)
    return means([commanded(env.sim.character, played, n) for n in range(env.count)])


def _perform_commands(env: SteeringEnv | ErrandEnv, policy: Policy, order: Order) -> Performance:
    if order.course:
        goal = env.follow(order.course)
        episode = record(env, policy, lambda taken: (taken >= order.most_steps) | goal.is_over)
    else:
        episode = roam(env, policy, order.steps)
    ahead = episode.notes.get("ahead")
    wanted = None if ahead is None else np.vstack([episode.qpos[0, :1], ahead[0, :-1]])
    return simulated(env, episode, wanted, order.course)


def simulated(
    env: ImitationEnv, episode: Episodes, reference: Floats | None, course: Course | None
) -> Performance:
    character, (nq, nv) = env.sim.character, env.sim.sizes
    # The state starts with the time, the positions and the velocities, in double precision.
    qpos, qvel = np.split(episode.replay["state"][:, 1 : 1 + nq + nv], [nq], axis=1)
    replay = episode.replay | {"mjcf": env.sim.mjcf, "qpos": qpos, "qvel": qvel}
    qpos, qvel = qpos[:, : character.model.nq], qvel[:, : character.model.nv]
    marks = episode.notes.get("marks", np.zeros((1, 1, 0), complex))[0]
    figures = course.figures(qpos[:, :2] @ (1, 1j), FPS) if course else {}
    figures["fell"] = not episode.survived[0]
    shown = Performance(character, "simulated", qpos, qvel, reference, marks, replay, figures)
    return replace(
        shown, signals=episode.signals, activations=episode.notes.get("activations", [None])[0]
    )


def _assess_reaching(env: ReachingEnv, policy: Policy) -> dict[str, Any]:
    """The policy and the plain query, from the same starts to the same targets."""
    seeds = torch.randint(2**62, (TARGETS,), generator=env.generator).tolist()
    plain = _reach(env, lambda observations: torch.zeros(env.count, len(env.action_scale)), seeds)
    return _reach(env, policy, seeds) | {f"plain_{key}": value for key, value in plain.items()}


def _reach(env: ReachingEnv, policy: Policy, seeds: list[int]) -> dict[str, float]:
    goal, matcher = env.goal, env.matcher
    assert isinstance(goal, Targets)
    reached, totals = 0, np.zeros(5)
    for seed in seeds:
        env.generator.manual_seed(seed)
        env.reset(torch.arange(env.count))
        going, frames = np.ones(env.count, bool), _frames(env, policy)
        while going.any():
            place, row = matcher.place.copy(), matcher.row.copy()
            command = goal.command.numpy().copy()
            next(frames)
            velocity = FPS * (matcher.place - place)
            counts = [going, velocity - command, velocity, command, matcher.row != row + 1]
            totals += np.abs(counts) @ going
            reached += int(goal.reached.numpy()[going].sum())
            going &= ~(goal.reached | goal.missed).numpy()
    steps, error, speed, commanded, jumps = totals.tolist()
    return {
        "success": reached / (TARGETS * env.count),
        "seconds_a_target": steps / FPS / (TARGETS * env.count),
        "velocity_error": error / steps,
        "speed": speed / steps,
        "commanded_speed": commanded / steps,
        "jumps_a_second": FPS * jumps / steps,
    }


def _perform_reaching(env: ReachingEnv, policy: Policy, order: Order) -> Performance:
    steps = order.most_steps if order.course else order.steps
    if order.course:
        env.follow(order.course)
    frames = islice(_frames(env, policy), steps)
    return watch(env.matcher, frames, lambda: env.goal.marks()[0].numpy(), order.course)


def _frames(env: ReachingEnv, policy: Policy) -> Iterator[None]:
    """Plays one at a time, to the end of a course or else for ever."""
    while True:
        actions = policy(env.observe())
        for _ in range(INTERVAL):
            if isinstance(env.goal, Following) and env.goal.is_over:
                return
            env.play_frame(actions)
            yield


def _usual_pace(env: SteeringEnv | ReachingEnv) -> float:
    return env.matcher.database.pace


def _rank_imitation(figures: Figures) -> Sequence[float]:
    merits = (
        figures.get(key, 0) for key in ("learned", "completed", "survival", "episode_seconds")
    )
    return *merits, -figures["pose_error_mm"] - figures["coverage_error_mm"]


def _rank_pushed(figures: Figures) -> Sequence[float]:
    return figures["survival"] + figures["pushed_survival"], *_rank_imitation(figures)


def _rank_commands(figures: Figures) -> Sequence[float]:
    """A check has too few episodes for one more fall to outweigh all else."""
    merit = figures["survival"] + figures.get("success", 0) - figures["velocity_error"]
    return merit - figures["foot_slide"], figures["episode_seconds"]


def _rank_reaching(figures: Figures) -> Sequence[float]:
    return figures["success"], -figures["velocity_error"]


IMITATION = Trials(
    _assess_imitation,
    _perform_imitation,
    _rank_imitation,
    plays_clips=True,
    cases=lambda env: len(env.library.clips),
)
PUSHED = replace(IMITATION, assess=_assess_pushed, rank=_rank_pushed)
ERRANDS = Trials(_assess_errands, _perform_commands, _rank_commands, pace=lambda env: env.pace)
STEERING = Trials(_assess_steering, _perform_commands, _rank_commands, pace=_usual_pace)
REACHING = Trials(
    _assess_reaching, _perform_reaching, _rank_reaching, pace=_usual_pace, has_physics=False
)
