"""Evaluates a simulated character that is told where to go."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from mocaptk.character.animation import Animation
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.commands import CourseCommand, Travel
from mocaptk.envs.task import CharacterTask
from mocaptk.evaluation import motion_metrics as motion
from mocaptk.evaluation.base import EpisodeRequest, Evaluation, Metrics, Playback, merits
from mocaptk.evaluation.character import CharacterEvaluator
from mocaptk.evaluation.recorder import Recorder
from mocaptk.evaluation.rollouts import env_for, play_commands
from mocaptk.evaluation.verdict import Threshold, Verdict, judge


def command_thresholds(metrics: Metrics, advice: str) -> list[Threshold]:
    """It stays up, and reaches its targets or else follows most of the commanded velocity."""
    goal = Threshold(motion.SUCCESS, 0.8, advice)
    if motion.SUCCESS.name not in metrics:
        commanded = metrics.get(motion.COMMANDED_SPEED.name) or 0
        goal = Threshold(motion.VELOCITY_ERROR, 0.4 * commanded, advice)
    return [Threshold(motion.SURVIVAL, 0.9, advice), goal]


class CommandEvaluator(CharacterEvaluator[CharacterTask]):
    metrics = (*motion.COMMANDED, motion.POSE_ERROR, motion.ROOT_HEIGHT_ERROR)
    options = ("--path", "--push", "--strict")

    def __init__(self, task: CharacterTask, travel: Travel) -> None:
        super().__init__(task)
        self._travel = travel

    def measure(self, task: CharacterTask, policy: Policy, config: EnvConfig) -> Evaluation:
        rollouts, results = play_commands(env_for(task, policy, config), policy.act), []
        for episode, steps in enumerate(rollouts.steps):
            results.append(motion.command_errors(self.character, rollouts, episode))
            if (wanted := rollouts.records.get("next_reference")) is not None:
                qpos = rollouts.motion(episode)[0][1:]
                results[-1] |= motion.tracking_errors(self.character, qpos, wanted[episode, :steps])
        return Evaluation(motion.means(results))

    def ranking(self, metrics: Metrics) -> Sequence[float]:
        """An evaluation in training has too few episodes for one more fall to outweigh all else."""
        summed = motion.SURVIVAL, motion.SUCCESS, motion.VELOCITY_ERROR, motion.FOOT_SLIDE
        return sum(merits(metrics, *summed)), *merits(metrics, motion.EPISODE_LENGTH)

    def verdict(self, metrics: Metrics) -> Verdict:
        advice = "give it clips that start, stop and turn both ways, and ingest them with --mirror"
        return judge(metrics, *command_thresholds(metrics, advice))

    def play(
        self, task: CharacterTask, policy: Policy, request: EpisodeRequest
    ) -> Playback[Animation]:
        fps = self.character.fps
        course = request.course(self._travel.pace) if request.course else None
        command = course and CourseCommand(course, fps)
        if command:
            task = replace(task, commands={"command": lambda env: command})
        env = env_for(task, policy, EnvConfig(1, request.seed))
        steps = request.steps(fps)[1 if course else 0]
        if course:
            rows, place, heading = self._travel.departure(course)
            env.start_at(torch.arange(1), torch.as_tensor(rows), (place, heading))
        recorder = Recorder(env, reward=request.reward)

        def is_over() -> bool:
            return recorder.steps >= steps or bool(command and command.is_over)

        def animation() -> Animation:
            played, ahead = recorder.animation(), recorder.frames.arrays().get("next_reference")
            wanted = None if ahead is None else np.vstack([played.qpos[:1], ahead[:-1]])
            kept = course.metrics(played.qpos[:, :2] @ (1, 1j), fps) if course else {}
            return replace(played, reference=wanted, metrics=kept | played.metrics)

        return Playback(recorder.play(policy.act, is_over), animation)
