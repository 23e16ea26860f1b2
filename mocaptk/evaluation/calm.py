"""Evaluates CALM's low-level and high-level controllers. docs/evaluation.md defines the metrics."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.animation import Animation
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.tasks.calm import CalmTask, LatentCommand
from mocaptk.envs.tasks.high_level import TARGETS, LatentTask, StyleCommand, latent_task
from mocaptk.evaluation import motion_metrics as motion
from mocaptk.evaluation.base import EpisodeRequest, Evaluation, Metrics, Playback, Row, merits
from mocaptk.evaluation.character import CharacterEvaluator
from mocaptk.evaluation.commands import command_thresholds
from mocaptk.evaluation.metric import SHARE, Metric
from mocaptk.evaluation.recorder import Recorder
from mocaptk.evaluation.rollouts import (
    TARGETS_AN_EPISODE,
    Rollouts,
    env_for,
    play_commands,
    roll_out,
)
from mocaptk.evaluation.scripts import StylePlayer
from mocaptk.evaluation.verdict import Threshold, Verdict, judge
from mocaptk.formats.script import Step
from mocaptk.render.plots.latents import plot_confusion, plot_latents

CONTROLLABILITY = Metric("controllability", SHARE, "higher", "progress")
RECOGNISED = Metric("recognised", SHARE, "higher", "curves")

_SETTLING, _CLASSIFIED = 2, 4
"""The seconds that a character has to take up a style, and then over which it is classified."""
_EVERY = 3
"""Frames between the windows that are classified."""
_TOUR_SECONDS = 3.0


class CalmEvaluator(CharacterEvaluator[CalmTask]):
    metrics = (
        *(motion.SURVIVAL, motion.EPISODE_LENGTH, *motion.GAIT, motion.REFERENCE_SPEED),
        *(CONTROLLABILITY, Metric("least_controllability", SHARE, "higher", "curves"), RECOGNISED),
        *(Metric("held_survival", SHARE, "higher"), Metric("classifier_accuracy", SHARE)),
        Metric("shuffled_controllability", SHARE),
        Metric("shuffled_least_controllability", SHARE),
        Metric("shuffled_held_survival", SHARE),
    )
    options = ("--push", "--script", "--strict")

    def __init__(self, task: CalmTask) -> None:
        super().__init__(task)
        self._names, self.cases = task.skills.styles.names, len(task.skills.styles.names)

    def measure(self, task: CalmTask, policy: Policy, config: EnvConfig) -> Evaluation:
        env, character, count = env_for(task, policy, config), self.character, config.num_envs
        asked = torch.arange(count) % self.cases
        switching = self._play(env, policy, asked, asked, holds=False)
        metrics = motion.means(
            [
                motion.survival(character, switching, n)
                | motion.gait(character, *switching.motion(n))
                for n in range(count)
            ]
        )
        held = self._play(env, policy, asked, asked)
        confusion = self._confusion(held)
        own_speeds = task.skills.by_style(task.motions.qvel[:, :2].norm(dim=1))
        rows: list[Row] = []
        for style, shares in enumerate(confusion):
            velocities = (held.motion(n)[1] for n in range(style, count, self.cases))
            speeds = [np.abs(v[_SETTLING * character.fps :, :2] @ (1, 1j)) for v in velocities]
            rows.append(
                {"style": self._names[style], "recognised": float(shares[style])}
                | motion.means([{"speed": each} for each in speeds])
                | {"reference_speed": float(own_speeds[style])}
                | {"seen_as": dict(zip([*self._names, "a fall"], shares.tolist(), strict=True))}
            )
        metrics["reference_speed"] = float(own_speeds.mean())
        return Evaluation(metrics | _controllability(held, confusion), {"styles": rows})

    def diagnose(self, policy: Policy, config: EnvConfig, measured: Evaluation) -> Evaluation:
        env = env_for(self.task, policy, config)
        asked, skills = torch.arange(env.num_envs) % self.cases, env.part(LatentCommand).skills
        shuffled = asked[torch.randperm(env.num_envs, generator=env.generator)]
        held = self._play(env, policy, asked, shuffled)
        metrics = _controllability(held, self._confusion(held))
        metrics = {f"shuffled_{name}": value for name, value in metrics.items()}
        latents, styles, recorded = (
            each.numpy(force=True) for each in (skills.latents, skills.style, skills.is_recorded)
        )
        pictures = {
            "confusion.png": plot_confusion(list(measured.tables["styles"])),
            "latents.png": plot_latents(latents, styles, recorded, self._names),
        }
        accuracy = self.task.skills.classifier.accuracy()
        return Evaluation(metrics | {"classifier_accuracy": accuracy}, pictures=pictures)

    def ranking(self, metrics: Metrics) -> Sequence[float]:
        return [sum(merits(metrics, motion.SURVIVAL, CONTROLLABILITY))]

    def verdict(self, metrics: Metrics) -> Verdict:
        return judge(
            metrics,
            Threshold(motion.SURVIVAL, 0.9, "train fewer styles, or leave out the hardest"),
            Threshold(
                CONTROLLABILITY, 0.8, "merge the styles that confusion.png shows it mixes up"
            ),
        )

    def play(self, task: CalmTask, policy: Policy, request: EpisodeRequest) -> Playback[Animation]:
        """With no script, it shows each style in turn."""
        script = request.script or [Step(style, _TOUR_SECONDS) for style in self._names]
        player = style_player(task, policy, request.seed)
        return player.play(script, request.steps(self.character.fps)[1])

    def _play(
        self, env: CharacterEnv, policy: Policy, asked: Tensor, given: Tensor, holds: bool = True
    ) -> Rollouts:
        """Play from a pose of another style than is `asked` for, with a latent of the one `given`.

        It `holds` to that latent, or else goes on to random ones.
        """
        skills, random = self.task.skills, env.generator
        env.start_at(torch.arange(env.num_envs), skills.of_styles(asked, random, other=True))
        env.part(LatentCommand).give(env, skills.of_styles(given, random), holds)
        length = (_SETTLING + _CLASSIFIED) * self.character.fps if holds else self.episode_steps
        return roll_out(env, policy.act, lambda steps: steps >= length)

    def _confusion(self, rollouts: Rollouts) -> Floats:
        """Shares of windows, as (style asked for, style seen). The last column is lost to falls."""
        classifier, fps, episodes = self.task.skills.classifier, self.character.fps, rollouts.steps
        due = len(range(0, _CLASSIFIED * fps + 1 - classifier.span, _EVERY))
        counts = np.zeros((min(self.cases, len(episodes)), self.cases + 1))
        for episode in range(len(episodes)):
            qpos = rollouts.motion(episode)[0][_SETTLING * fps :]
            seen = classifier(qpos, _EVERY) if len(qpos) > classifier.span else np.zeros(0, int)
            row = np.append(np.bincount(seen, minlength=self.cases), due - len(seen))
            counts[episode % self.cases] += row
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _controllability(held: Rollouts, confusion: Floats) -> Metrics:
    return {
        "held_survival": float(held.survived.mean()),
        "controllability": float(confusion.diagonal().mean()),
        "least_controllability": float(confusion.diagonal().min()),
    }


class HighLevelEvaluator(CharacterEvaluator[LatentTask]):
    metrics = (*motion.COMMANDED, RECOGNISED, Metric("reached", SHARE, "higher", "curves"))
    options = CalmEvaluator.options

    def __init__(self, task: LatentTask) -> None:
        super().__init__(task)
        self.cases = len(task.travelling)

    def measure(self, task: LatentTask, policy: Policy, config: EnvConfig) -> Evaluation:
        everyone = torch.arange(config.num_envs)
        asked = task.travelling[everyone % self.cases]
        styles = partial(StyleCommand, task=task, fixed=asked)
        env = replace(task, commands={**task.commands, "style": styles}).make(config)
        env.start_at(everyone, task.skills.of_styles(asked, env.generator, other=True))
        rollouts = play_commands(env, policy.act)
        samples = [self._samples(rollouts, n, int(style)) for n, style in enumerate(asked)]
        rows: list[Row] = [
            {"style": task.skills.styles.names[style], **motion.means(samples[n :: self.cases])}
            for n, style in enumerate(task.travelling[: config.num_envs])
        ]
        return Evaluation(motion.means(samples), {"styles": rows})

    def ranking(self, metrics: Metrics) -> Sequence[float]:
        goal = motion.SUCCESS if motion.SUCCESS.name in metrics else motion.VELOCITY_ERROR
        return [sum(merits(metrics, motion.SURVIVAL, RECOGNISED, goal))]

    def verdict(self, metrics: Metrics) -> Verdict:
        advice = "train the run that --init named for longer, and start this one again from it"
        in_style = Threshold(RECOGNISED, 0.7, advice)
        return judge(metrics, *command_thresholds(metrics, advice), in_style)

    def play(
        self, task: LatentTask, policy: Policy, request: EpisodeRequest
    ) -> Playback[Animation]:
        """With no script, it follows random commands for as long as one target may take."""
        steps, most_steps = request.steps(self.character.fps)
        if request.script:
            return style_player(task, policy, request.seed).play(request.script, most_steps)
        target = round(self.character.fps * (TARGETS.seconds[1] + TARGETS.spare_seconds))
        steps = max(min(target, most_steps), steps)
        recorder = Recorder(task.make(EnvConfig(1, request.seed)), reward=request.reward)
        frames = recorder.play(policy.act, lambda: recorder.steps >= steps)
        return Playback(frames, recorder.animation)

    def _samples(self, rollouts: Rollouts, episode: int, style: int) -> motion.Samples:
        classifier = self.task.skills.classifier
        samples = motion.command_errors(self.character, rollouts, episode)
        samples["recognised"] = recognised = classifier(rollouts.motion(episode)[0]) == style
        if "success" in samples:
            in_style = np.zeros(TARGETS_AN_EPISODE, bool)
            for n, (start, stop) in enumerate(
                pairwise([0, *motion.target_ends(rollouts, episode)])
            ):
                first, last = min(start, len(recognised) - 1), stop - classifier.span
                in_style[n] = recognised[first : max(last, start + 1)].mean() > 0.5
            samples |= {"reached": samples["success"], "success": in_style & samples["success"]}
        return samples


def style_player(task: CalmTask | LatentTask, policy: Policy, seed: int) -> StylePlayer:
    """For a policy of either level, and its task."""
    if isinstance(task, CalmTask):
        skills = task.skills.encoded(policy.networks["encoder"])
        latents, high_level = latent_task(skills, policy, task.physics), None
    else:
        latents, high_level = latent_task(task.skills, task.low_level, task.physics), policy
    return StylePlayer(replace(latents, events=task.events), high_level, seed)
