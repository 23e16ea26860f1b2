"""Writes a run's policy as ONNX. A robot's is first played on the robot's own model."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mocaptk import progress
from mocaptk.envs.base import EnvConfig
from mocaptk.errors import InputError, UsageError
from mocaptk.evaluation.mimic import MimicEvaluator
from mocaptk.exports.episodes import WHOLE_POLICY, EpisodeOptions
from mocaptk.exports.motion import write_files
from mocaptk.exports.overwrite import check_output
from mocaptk.learn.onnx import is_exported_model
from mocaptk.learn.threads import one_thread
from mocaptk.methods.robot_policy import RobotPolicy
from mocaptk.runs.run import Run


def write_policy(run: Run, out: Path, options: EpisodeOptions) -> tuple[list[str], dict[str, Any]]:
    """The files that were written, and how a robot's model played its clip."""
    if not run.method.is_gym and run.character.robot:
        if isinstance(run.policy, RobotPolicy):
            return _write_checked(run, out, options)
        progress.say(
            f"warning: a policy of `{run.plan.method}` observes more than a real robot can "
            "measure. To deploy one, train it with `mimic`."
        )
    if options.clip:
        raise UsageError(WHOLE_POLICY)
    models = run.policy.export()
    contents = {out: models.pop("")}
    for name, model in models.items():
        file = out.with_suffix(f".{name}{out.suffix}")
        check_output(file)
        if file.exists() and not is_exported_model(file.read_bytes()):
            raise InputError.at(
                file, "one of the policy's networks would replace this file. Choose another --out."
            )
        contents[file] = model
    return write_files(contents), {}


@dataclass(frozen=True, kw_only=True)
class _Exported(RobotPolicy):
    """Acts through its ONNX model, as ONNX's own interpreter runs it, in one simulation."""

    content: bytes

    @cached_property
    def _interpreter(self) -> Any:
        from onnx.reference import ReferenceEvaluator

        return ReferenceEvaluator(self.content)

    def act(self, observations: Tensor) -> Tensor:
        inputs = {"obs": observations[:, :-1].numpy(), "time_step": observations[:, -1:].numpy()}
        return torch.tensor(self._interpreter.run(["actions"], inputs)[0])


def _write_checked(
    run: Run, out: Path, options: EpisodeOptions
) -> tuple[list[str], dict[str, Any]]:
    clips, evaluator = run.dataset.clips, run.evaluator
    assert isinstance(evaluator, MimicEvaluator)
    try:
        is_chosen = options.store is not None and len(clips) == 1
        clip = clips[0 if is_chosen else evaluator.clip_number(options.clip)]
        if len(clips) > 1 and not options.clip:
            progress.say(f"The file holds the clip {clip.name}. Choose another with --clip.")
        task = run.method.task(replace(run.dataset, clips=[clip]), run.settings)
        policy = run.method.policy(task, run.settings, run.weights)
        assert isinstance(policy, RobotPolicy)
        exported = _Exported(policy.task, policy.network, content=policy.export()[""])
    except InputError as error:
        raise InputError.at(run.folder, str(error)) from None
    evaluator = MimicEvaluator(task)
    config = EnvConfig(1, run.config(1, "evaluation", options.seed).seed, strict=True)
    with one_thread():
        played = evaluator.measure(evaluator.task, exported, config)
    shown = (m for m in evaluator.metrics if m.shown == "progress" and m.name in played.metrics)
    figures = ", ".join(metric.format(played.metrics[metric.name] or 0) for metric in shown)
    progress.say(f"The file played {clip.name} once on the robot's own model: {figures}.")
    for warning in played.warnings:
        progress.say(f"warning: {warning}")
    return write_files({out: exported.content}), {"clip": clip.name, **played.metrics}
