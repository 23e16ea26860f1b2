"""Evaluates whether the box is delivered. docs/carrying.md defines the metrics."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from mocaptk.arrays import Floats
from mocaptk.character.animation import Animation, Props
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.commands import ring
from mocaptk.envs.tasks.carry import GENTLE, BoxReference, CarryTask
from mocaptk.evaluation import motion_metrics as motion
from mocaptk.evaluation.base import EpisodeRequest, Evaluation, Metrics, Playback, merits
from mocaptk.evaluation.character import CharacterEvaluator
from mocaptk.evaluation.metric import SHARE, Metric
from mocaptk.evaluation.recorder import Recorder
from mocaptk.evaluation.rollouts import env_for, roll_out, start_clips
from mocaptk.evaluation.verdict import Threshold, Verdict, judge
from mocaptk.motion.rotations import length, to_matrix

MARK_ERROR = Metric("mark_error", "m", "lower")

_MARK, _LIFTED, _ON_FLOOR = 0.3, 0.3, 0.01  # metres
_AT_REST = 0.1  # m/s
_UPRIGHT = np.cos(np.radians(10))
_COLOURS = np.array([(0.78, 0.6, 0.36), (0.45, 0.48, 0.55)])


class CarryEvaluator(CharacterEvaluator[CarryTask]):
    metrics = (
        *(motion.SURVIVAL, motion.SUCCESS, Metric("lifted", SHARE, "higher", "curves")),
        *(Metric("varied_box_success", SHARE, "higher"), Metric("carried", "m"), MARK_ERROR),
        *(Metric("landing_speed", "m/s", "lower"), Metric("landing_tilt_deg", "deg", "lower")),
        *(motion.EPISODE_LENGTH, motion.POSE_ERROR, motion.ROOT_HEIGHT_ERROR, motion.FOOT_SLIDE),
    )

    def __init__(self, task: CarryTask) -> None:
        super().__init__(task)
        self.episode_steps = len(task.plan.grasp.base)

    def measure(
        self, task: CarryTask, policy: Policy, config: EnvConfig, varied: bool = False
    ) -> Evaluation:
        env, character, results = env_for(task, policy, config), self.character, []
        env.part(BoxReference).choose_boxes(varied)
        lengths = start_clips(env, env.part(BoxReference).clips, 0)
        rollouts = roll_out(env, policy.act, lambda steps: steps >= lengths)
        for episode, clip in enumerate(rollouts.clips):
            qpos, qvel = rollouts.motion(episode)
            box = [rollouts.records[key][episode, : len(qpos)] for key in ("box", "box_velocity")]
            wanted = task.motions.clips[clip].reference.qpos[1 : len(qpos)]
            results.append(
                self._delivery(box[0], box[1], task.plan.scales[clip], rollouts.survived[episode])
                | motion.survival(character, rollouts, episode)
                | motion.tracking_errors(character, qpos[1:], wanted)
                | {"foot_slide": motion.gait(character, qpos, qvel)["foot_slide"]}
            )
        return Evaluation(motion.means(results))

    def diagnose(self, policy: Policy, config: EnvConfig, measured: Evaluation) -> Evaluation:
        varied = self.measure(self.task, policy, config, varied=True)
        return Evaluation({"varied_box_success": varied.metrics["success"]})

    def ranking(self, metrics: Metrics) -> Sequence[float]:
        return merits(metrics, motion.SUCCESS, motion.SURVIVAL, MARK_ERROR)

    def verdict(self, metrics: Metrics) -> Verdict:
        advice = "start again with a smaller box_mass"
        return judge(
            metrics, *(Threshold(m, 0.9, advice) for m in (motion.SURVIVAL, motion.SUCCESS))
        )

    def play(self, task: CarryTask, policy: Policy, request: EpisodeRequest) -> Playback[Animation]:
        env, objects = env_for(task, policy, EnvConfig(1, request.seed)), task.plan.objects
        steps = int(start_clips(env, torch.zeros(1, dtype=torch.long), 0))
        steps = min(steps, request.steps(self.character.fps)[1])
        recorder = Recorder(env, reward=request.reward)

        def animation() -> Animation:
            played, frames = recorder.animation(), recorder.frames.arrays()
            poses = np.tile([each.pose for each in objects], (len(played.qpos), 1, 1))
            poses[:, 0], sizes = frames["box"], np.array([[each.size / 2 for each in objects]])
            samples = self._delivery(frames["box"], frames["box_velocity"], 1, not recorder.fell)
            return replace(
                played,
                props=Props("box", poses, sizes, _COLOURS[None, : len(objects)]),
                marks=ring(torch.tensor([complex(*task.plan.grasp.base[-1, :2])]), _MARK).numpy(),
                metrics=played.metrics | {"success": bool(samples["success"])},
            )

        return Playback(recorder.play(policy.act, lambda: recorder.steps >= steps), animation)

    def _delivery(
        self, box: Floats, velocity: Floats, scale: float, survived: bool
    ) -> motion.Samples:
        plan, ups = self.task.plan, to_matrix(box[:, 3:].astype(float))[:, 2]
        clearance = box[:, 2] - np.abs(ups) @ (scale * plan.objects[0].size / 2)
        miss = length(box[:, :2] - plan.grasp.base[-1, :2])
        aloft = np.flatnonzero(clearance > clearance[0] + _LIFTED)
        down = aloft[0] + np.flatnonzero(clearance[aloft[0] :] < _ON_FLOOR) if len(aloft) else aloft
        is_set = len(down) > 0 and miss[down[0]] < _MARK and -velocity[down[0] - 1, 2] < GENTLE
        rests = clearance[-1] < _ON_FLOOR and length(velocity[-1]) < _AT_REST
        return {
            "success": survived and is_set and rests and ups[-1, 2] > _UPRIGHT and miss[-1] < _MARK,
            "lifted": len(aloft) > 0,
            "carried": length(box[-1, :2] - box[0, :2]),
            "mark_error": miss[-1],
            "landing_speed": -velocity[down[:1] - 1, 2],
            "landing_tilt_deg": np.degrees(np.arccos(ups[down[:1], 2].clip(max=1))),
        }
