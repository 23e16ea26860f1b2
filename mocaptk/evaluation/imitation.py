"""Evaluates a policy that plays clips, be it frame by frame or in its own time."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from mocaptk.arrays import Floats, compiled
from mocaptk.character.animation import Animation
from mocaptk.character.labels import unvaried
from mocaptk.character.reference import local_positions
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.references import TrackingReference
from mocaptk.envs.task import CharacterTask
from mocaptk.errors import InputError
from mocaptk.evaluation import motion_metrics as motion
from mocaptk.evaluation.base import EpisodeRequest, Evaluation, Metrics, Playback, Row, merits
from mocaptk.evaluation.character import CharacterEvaluator
from mocaptk.evaluation.metric import SHARE, Metric
from mocaptk.evaluation.recorder import Recorder
from mocaptk.evaluation.recovery import RecoveringEpisode
from mocaptk.evaluation.rollouts import Rollouts, env_for, play_clips, start_clips
from mocaptk.evaluation.verdict import Threshold, Verdict, judge, not_learned
from mocaptk.names import spelled

COMPLETED = Metric("completed", SHARE, "higher", "curves")
LEARNED = Metric("learned", "", "higher")
COVERAGE_ERROR = Metric("coverage_error_mm", "mm", "lower", "curves")

_GAIT_SPEED = 0.2  # m/s: a clip slower than this is no gait
_LISTED = 12
_HARD_PART = (
    "look for faults in the recording with `mocaptk inspect STORE`, and leave a hard part out "
    "with --clips NAME@START:STOP"
)


class ImitationEvaluator(CharacterEvaluator[CharacterTask]):
    metrics: Sequence[Metric] = (
        *(motion.SURVIVAL, COMPLETED, LEARNED, motion.EPISODE_LENGTH, *motion.GAIT),
        *(motion.REFERENCE_SPEED, Metric("reference_cadence", "steps/s")),
        *(motion.POSE_ERROR, COVERAGE_ERROR, motion.ROOT_HEIGHT_ERROR),
    )
    options = ("--clip", "--push", "--pushes", "--strict")
    judges_pace = True
    """Whether a gait must keep its speed and cadence to count as learned."""

    def __init__(self, task: CharacterTask) -> None:
        super().__init__(task)
        self.cases = len(task.motions.clips)

    def measure(self, task: CharacterTask, policy: Policy, config: EnvConfig) -> Evaluation:
        env = env_for(task, policy, config)
        return summarise(env, play_clips(env, policy.act))

    def ranking(self, metrics: Metrics) -> Sequence[float]:
        first = merits(metrics, COMPLETED, LEARNED, motion.SURVIVAL, motion.EPISODE_LENGTH)
        return *first, sum(merits(metrics, motion.POSE_ERROR, COVERAGE_ERROR))

    def verdict(self, metrics: Metrics) -> Verdict:
        """In a library, one clip that always fails is enough to miss the thresholds."""
        most = max(0.95, 1 - 0.5 / self.cases)
        due = (Threshold(metric, most, _HARD_PART) for metric in (motion.SURVIVAL, COMPLETED))
        verdict = judge(metrics, *due, Threshold(motion.POSE_ERROR, np.inf))
        if verdict["passed"] and self.judges_pace and metrics.get(LEARNED.name) == 0:
            return not_learned("it stays up, but does not keep to a clip's speed and cadence")
        return verdict

    def play(
        self, task: CharacterTask, policy: Policy, request: EpisodeRequest
    ) -> Playback[Animation]:
        number, (steps, most_steps) = (
            self.clip_number(request.clip),
            request.steps(self.character.fps),
        )
        env = env_for(task, policy, EnvConfig(1, request.seed))
        steps = min(int(start_clips(env, torch.tensor([number]), steps)), most_steps)
        recorder = Recorder(env, reward=request.reward)
        describe = partial(self.animation, recorder, number)
        if request.recovery:
            episode = RecoveringEpisode(recorder, request.recovery, describe)
            return Playback(episode.play(policy.act, steps, most_steps), episode.animation)
        return Playback(recorder.play(policy.act, lambda: recorder.steps >= steps), describe)

    def animation(self, recorder: Recorder, number: int) -> Animation:
        """What has been recorded on this clip, with the poses that it was to take."""
        first = recorder.first_row - int(self.task.motions.first[number])
        clip, follows = self.task.motions.clips[number], recorder.env.has(TrackingReference)
        return replace(
            recorder.animation(),
            reference=clip.play(first, recorder.steps + 1).qpos,
            clip=clip,
            first_frame=first if follows else None,
        )

    def clip_number(self, name: str | None) -> int:
        """A clip's index. One that was varied stands for its nearest gait, which comes first."""
        names = [clip.name for clip in self.task.motions.clips]
        if (name := name and spelled(name, [*names, unvaried(names[0])])) in names:
            return names.index(str(name))
        if name is None or name == unvaried(names[0]):
            return 0
        nearest = difflib.get_close_matches(name, names, _LISTED, 0)
        raise InputError(
            f"{name!r} is not a clip of this run. Choose one of: {', '.join(nearest)}"
            f"{', ...' * (len(names) > _LISTED)}. For another, give its name and --store."
        )


def summarise(env: CharacterEnv, rollouts: Rollouts) -> Evaluation:
    clips, played = env.motions.clips, np.unique(rollouts.clips).tolist()
    samples = {clips[number].name: clip_samples(env, rollouts, number) for number in played}
    return tabulate(samples, len(clips))


def tabulate(clips: Mapping[str, list[motion.Samples]], known: int) -> Evaluation:
    """The metrics of each clip and of all together. All are learned only if each one is."""
    rows: list[Row] = []
    everything = []
    for name, episodes in clips.items():
        metrics = motion.means(episodes)
        rows.append({"clip": name, "episodes": len(episodes), **metrics})
        rows[-1][LEARNED.name] = is_learned(metrics)
        everything += episodes
    learned = all(row[LEARNED.name] for row in rows)
    is_unknown = learned and len(rows) < known
    return Evaluation(
        motion.means(everything) | {LEARNED.name: None if is_unknown else learned}, {"clips": rows}
    )


def is_learned(metrics: Metrics) -> bool:
    """On one clip, it stays up and, if the clip is a gait, keeps its speed and cadence."""

    def keeps(name: str) -> bool:
        own, due = metrics[name], metrics[f"reference_{name}"]
        return own is not None and due is not None and abs(own - due) <= 0.1 * due

    is_gait = (metrics["reference_speed"] or 0) >= _GAIT_SPEED
    keeps_pace = not is_gait or (keeps("speed") and keeps("cadence"))
    return (metrics["survival"] or 0) >= 0.95 and keeps_pace


def clip_samples(env: CharacterEnv, rollouts: Rollouts, number: int) -> list[motion.Samples]:
    """Those of each episode on one clip."""
    character, clip = env.character, env.motions.clips[number]
    reference = clip.play(0, clip.frames + motion.swing_frames(character))
    due = motion.means([motion.gait(character, reference.qpos, reference.qvel, reference.contacts)])
    poses = local_positions(character, reference.qpos[: clip.frames])
    results = []
    for episode in np.flatnonzero(rollouts.clips == number).tolist():
        qpos, qvel = rollouts.motion(episode)
        samples = motion.survival(character, rollouts, episode) | motion.gait(character, qpos, qvel)
        for name in ("speed", "cadence"):
            samples[f"reference_{name}"] = [] if (v := due[name]) is None else np.full(len(qpos), v)
        taken = local_positions(character, qpos[1:])
        samples["coverage_error_mm"] = 1000 * _to_nearest(poses, taken).mean()
        if env.has(TrackingReference):
            wanted = clip.play(rollouts.first_frames[episode], len(qpos)).qpos
            samples |= motion.tracking_errors(character, qpos[1:], wanted[1:])
            survived = rollouts.survived[episode]
            samples["completed"] = survived and motion.shortfall(character, qpos, wanted) is None
        else:
            samples["pose_error_mm"] = 1000 * _to_nearest(taken, poses)
        results.append(samples)
    return results


@compiled
def _to_nearest(these: Floats, those: Floats) -> Floats:
    """The mean body distance from each pose of (n, bodies, 3) to the nearest of (m, bodies, 3).

    A table of all pairs would take gigabytes for a clip of a few minutes. Each search starts at
    the last one's result, so most poses are ruled out by their first few bodies.
    """
    bodies, least, nearest = these.shape[1], np.full(len(these), np.inf), 0
    for n in range(len(these)):
        for turn in range(nearest, nearest + len(those)):
            m, total = turn % len(those), 0.0
            for b in range(bodies - 1, -1, -1):  # the limbs move most, and come last
                square = 0.0
                for i in range(3):
                    square += (these[n, b, i] - those[m, b, i]) ** 2
                total += np.sqrt(square)
                if total >= least[n]:
                    break
            else:
                least[n], nearest = total, m
    least /= bodies
    return least
