"""Evaluates a policy on whole clips, played where they were recorded, and explains its failures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from mocaptk.arrays import Floats, Ints
from mocaptk.character.animation import Animation
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.task import CharacterTask
from mocaptk.evaluation import motion_metrics as motion
from mocaptk.evaluation.base import Evaluation, Metrics, merits
from mocaptk.evaluation.failures import Failure, failure_of
from mocaptk.evaluation.imitation import COMPLETED, ImitationEvaluator, clip_samples, tabulate
from mocaptk.evaluation.metric import Metric
from mocaptk.evaluation.motors import MOTOR_METRICS, motor_loads
from mocaptk.evaluation.recorder import Recorder
from mocaptk.evaluation.rollouts import Rollouts, env_for, roll_out, start_clips
from mocaptk.motion.rotations import length

ROOT_ERROR = Metric("root_error_mm", "mm", "lower", "progress")

_CHECK_EPISODES = (8, 2048)
_STEP_OVERHEAD = 30
"""A step of any batch costs as much as so many simulations do."""
_BATCH_FRAMES = 100_000
_LISTED = 10
"""How many failed clips get a warning of their own."""


def root_errors(qpos: Floats, wanted: Floats) -> Floats:
    """In millimetres, after each step."""
    return 1000 * length(qpos[1:, :3] - wanted[1 : len(qpos), :3])


class MimicEvaluator(ImitationEvaluator):
    metrics: Sequence[Metric] = (
        replace(COMPLETED, shown="progress"),
        replace(motion.SURVIVAL, shown="report"),
        *(m for m in ImitationEvaluator.metrics if m not in (COMPLETED, motion.SURVIVAL)),
        ROOT_ERROR,
    )
    judges_pace = False  # a clip that was completed has kept up with its reference

    def __init__(self, task: CharacterTask) -> None:
        super().__init__(task)
        if self.character.robot:
            self.metrics = [*self.metrics, *MOTOR_METRICS]
        self._lengths = lengths = task.motions.lengths.numpy(force=True)
        self.check_episodes = int(np.clip(self.cases, *_CHECK_EPISODES))
        overhead = _STEP_OVERHEAD * lengths.max() / self.check_episodes
        self.episode_steps = int(lengths.mean() + overhead)

    def measure(self, task: CharacterTask, policy: Policy, config: EnvConfig) -> Evaluation:
        samples: dict[int, list[motion.Samples]] = {}
        failures: dict[int, list[Failure]] = {}
        peaks: list[Floats] = []
        for batch, clips in enumerate(self._batches(config.num_envs)):
            env = env_for(
                task, policy, replace(config, num_envs=len(clips), seed=config.seed + batch)
            )
            steps = start_clips(env, torch.as_tensor(clips), 0)
            rollouts = roll_out(env, policy.act, steps.le)
            if self.character.robot:
                each = zip(rollouts.records["peaks"], rollouts.steps, strict=True)
                peaks += [frames[1 : last + 1] for frames, last in each]
            for clip in np.unique(clips).tolist():
                episodes = np.flatnonzero(clips == clip).tolist()
                for episode, own in zip(episodes, clip_samples(env, rollouts, clip), strict=True):
                    errors, failure = self._judge(rollouts, episode)
                    samples.setdefault(clip, []).append(own | errors)
                    failures.setdefault(clip, []).extend([failure] if failure else [])
        order, clips_of = sorted(samples), task.motions.clips
        result = tabulate({clips_of[clip].name: samples[clip] for clip in order}, self.cases)
        rows, warnings = result.tables["clips"], []
        assert isinstance(rows, list)
        for row, clip in zip(rows, order, strict=True):
            row |= {"failed_at": None, "cause": None}
            if failed := sorted(failures[clip]):
                seconds, cause = failed[len(failed) // 2]
                row |= {"failed_at": seconds, "cause": cause}
                warnings.append(
                    f"{row['clip']} fails at {seconds:.2f} s, in {len(failed)} of "
                    f"{row['episodes']} episodes. {cause}"
                )
        if len(warnings) > _LISTED:
            more = len(warnings) - _LISTED
            warnings[_LISTED:] = [f"{more} more clips fail. `evaluate --json` has their causes."]
        result = replace(result, warnings=warnings)
        return result | motor_loads(self.character, np.concatenate(peaks)) if peaks else result

    def _batches(self, episodes: int) -> Iterator[Ints]:
        """The clips take turns. Those of like length are played together, since all must wait."""
        clips = np.arange(episodes) * max(self.cases, episodes) // episodes % self.cases
        clips = clips[np.argsort(-self._lengths[clips], kind="stable")]
        while len(clips):
            lengths = self._lengths[clips]
            count = min((3 * lengths > lengths[0]).sum(), max(_BATCH_FRAMES // lengths[0], 1))
            yield clips[:count]
            clips = clips[count:]

    def _judge(self, rollouts: Rollouts, episode: int) -> tuple[motion.Samples, Failure | None]:
        reference = self.task.motions.clips[rollouts.clips[episode]].reference
        qpos, _ = rollouts.motion(episode)
        targets, survived = rollouts.records["pd_targets"][episode], rollouts.survived[episode]
        failure = failure_of(self.character, reference, qpos, targets[: len(qpos)], bool(survived))
        return {ROOT_ERROR.name: root_errors(qpos, reference.qpos)}, failure

    def rank(self, metrics: Metrics) -> Sequence[float]:
        """Which of a few random robots survive is mostly luck, so that does not choose a policy."""
        return self.ranking(metrics) if self.character.robot else super().rank(metrics)

    def ranking(self, metrics: Metrics) -> Sequence[float]:
        """A millimetre of pose error weighs as much as four of the root's."""
        pose, root = merits(metrics, motion.POSE_ERROR, ROOT_ERROR)
        return *merits(metrics, COMPLETED, motion.SURVIVAL, motion.EPISODE_LENGTH), pose + root / 4

    def animation(self, recorder: Recorder, number: int) -> Animation:
        shown, reference = (
            super().animation(recorder, number),
            self.task.motions.clips[number].reference,
        )
        targets = recorder.frames.arrays()["pd_targets"]
        is_judged = recorder.fell or len(shown.qpos) == reference.frames
        failure = failure_of(
            self.character, reference, shown.qpos, targets, not recorder.fell, shown.pushes
        )
        seconds, cause = failure if failure and is_judged else (None, None)
        return replace(shown, metrics=shown.metrics | {"failed_at": seconds, "cause": cause})
