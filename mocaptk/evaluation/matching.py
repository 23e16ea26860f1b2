"""Evaluates learned motion matching, which has no physics."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch

from mocaptk.character.animation import Animation
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.character import EPISODE_SECONDS
from mocaptk.envs.commands import CourseCommand, LocationCommand
from mocaptk.envs.tasks.matching import MatchingEnv, MatchingTask
from mocaptk.evaluation import motion_metrics as motion
from mocaptk.evaluation.base import EpisodeRequest, Evaluation, Metrics, Playback, merits
from mocaptk.evaluation.metric import Metric
from mocaptk.evaluation.rollouts import Act
from mocaptk.evaluation.verdict import Threshold, Verdict, judge
from mocaptk.matching.controller import INTERVAL
from mocaptk.matching.playback import MatchRecorder

_TARGETS = 4
"""How many targets each episode has."""
_METRICS = (
    *(motion.SUCCESS, motion.VELOCITY_ERROR, motion.SPEED, motion.COMMANDED_SPEED),
    *(Metric("seconds_a_target", "s", "lower"), Metric("jumps_a_second", "1/s", "lower")),
)


class MatchingEvaluator:
    metrics: Sequence[Metric] = (
        *_METRICS,
        Metric("plain_success", motion.SUCCESS.unit, shown="curves"),
        *(Metric(f"plain_{metric.name}", metric.unit) for metric in _METRICS[1:]),
    )
    options: Sequence[str] = ("--path",)
    check_episodes, cases = 64, 1

    def __init__(self, task: MatchingTask) -> None:
        self._task, self.episode_steps = task, EPISODE_SECONDS * task.database.character.fps

    def evaluate(
        self, policy: Policy, config: EnvConfig, diagnostics: bool = False, pushes: bool = False
    ) -> Evaluation:
        """Play the policy and the plain query, from the same starts to the same targets."""
        env = self._task.make(config)
        seeds = torch.randint(2**62, (_TARGETS,), generator=env.generator).tolist()
        plain = _reach(env, lambda _: torch.zeros(env.num_envs, len(env.action_scale)), seeds)
        return Evaluation(_reach(env, policy.act, seeds) | {f"plain_{k}": plain[k] for k in plain})

    def rank(self, metrics: Metrics) -> Sequence[float]:
        return merits(metrics, motion.SUCCESS, motion.VELOCITY_ERROR)

    def verdict(self, metrics: Metrics) -> Verdict:
        return judge(metrics, Threshold(motion.SUCCESS, 0.9, "give it clips that turn both ways"))

    def open(self, policy: Policy, request: EpisodeRequest) -> Playback[Animation]:
        env = self._task.make(EnvConfig(1, request.seed))
        if course := request.course(self._task.database.pace) if request.course else None:
            env.follow(course)
        recorder = MatchRecorder(env.matcher, course)
        recorder.record(env.command.marks()[0].numpy())

        def frames() -> Iterator[None]:
            steps = request.steps(env.matcher.fps)[bool(course)]
            for _ in islice(play_frames(env, policy.act), steps):
                recorder.record(env.command.marks()[0].numpy())
                yield

        return Playback(frames(), recorder.animation)


def _reach(env: MatchingEnv, act: Act, seeds: list[int]) -> Metrics:
    command, matcher = env.command, env.matcher
    assert isinstance(command, LocationCommand)
    reached, totals = 0, np.zeros(5)
    for seed in seeds:
        env.generator.manual_seed(seed)
        env.reset(torch.arange(env.num_envs))
        running, frames = np.ones(env.num_envs, bool), play_frames(env, act)
        while running.any():
            place, row = matcher.place.copy(), matcher.row.copy()
            wanted = command.velocity.numpy().copy()
            next(frames)
            velocity = matcher.fps * (matcher.place - place)
            counts = [running, velocity - wanted, velocity, wanted, matcher.row != row + 1]
            totals += np.abs(counts) @ running
            reached += int(command.reached.numpy()[running].sum())
            running &= ~(command.reached | command.missed).numpy()
    steps, error, speed, commanded, jumps = totals.tolist()
    return {
        "success": reached / (_TARGETS * env.num_envs),
        "seconds_a_target": steps / matcher.fps / (_TARGETS * env.num_envs),
        "velocity_error": error / steps,
        "speed": speed / steps,
        "commanded_speed": commanded / steps,
        "jumps_a_second": matcher.fps * jumps / steps,
    }


def play_frames(env: MatchingEnv, act: Act) -> Iterator[None]:
    """Plays one frame at a time, to the end of a course or else for ever."""
    while True:
        actions = act(env.observe())
        for _ in range(INTERVAL):
            if isinstance(env.command, CourseCommand) and env.command.is_over:
                return
            env.step_frame(actions)
            yield
