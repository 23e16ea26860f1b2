"""Drives a learner through its budget, with evaluations and checkpoints on the way."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

from mocaptk import files, progress
from mocaptk.arrays import StateDict
from mocaptk.evaluation.base import Metrics
from mocaptk.evaluation.verdict import Verdict, unfinished
from mocaptk.learn.base import Stage, Staged
from mocaptk.learn.schedule import Schedule, Scheduled
from mocaptk.learn.threads import one_thread
from mocaptk.parallel.distributed import ProcessGroup
from mocaptk.runs.folder.checksums import checkpoint_bytes
from mocaptk.runs.folder.migration import migrated
from mocaptk.runs.folder.names import BEST, LATEST, NUMBERED, SPARE
from mocaptk.runs.integrity import Findings
from mocaptk.runs.logger import SPEED, Logger
from mocaptk.runs.run import Run
from mocaptk.runs.sharding import local_state, resumed_state

_EVALUATION_GAP = (5, 25)
"""An evaluation runs each time the sample count has grown by 50%. The gap is kept within these
multiples of the evaluation's own steps."""
_SAVE_SECONDS, _PLOT_SECONDS = 10.0, 60.0
_SAVING_SHARE = 0.03
"""The largest share of training time that saving may take."""


@dataclass
class _History:
    """What a checkpoint keeps beside the learner."""

    seconds: float = 0.0
    rows: list[dict[str, float]] = field(default_factory=list)
    checked: int = 0
    """The sample count at the last evaluation."""
    best: StateDict | None = None
    """The best scheduled evaluation. Final ones are left out, so that resuming stays exact."""
    result: dict[str, Any] | None = None
    """The metrics of `best.pt`, once a budget has been spent."""
    final: dict[str, float] = field(default_factory=dict)
    """The evaluation that ended the budget. It is kept out of `rows`, for the same reason."""


class _Timer:
    def __init__(self, seconds: float) -> None:
        self._least, self._seconds, self._last = seconds, seconds, time.monotonic()

    def is_due(self) -> bool:
        if due := time.monotonic() - self._last > self._seconds:
            self._last = time.monotonic()
        return due

    def finish(self) -> None:
        """Call after the work. Slow work, such as saving a large replay, is spaced out."""
        self._seconds = max(self._least, (time.monotonic() - self._last) / _SAVING_SHARE)


def _measured(evaluated: StateDict) -> dict[str, float]:
    return {name: float(v) for name, v in evaluated["figures"].items() if v is not None}


class Trainer:
    def __init__(
        self, run: Run, group: ProcessGroup, checkpoint_every: int | None, tensorboard: bool
    ) -> None:
        self.run, self.group, self.learner = run, group, run.learner(group)
        self._checkpoint_every, self._tensorboard = checkpoint_every, tensorboard
        self.history, self._device = _History(), run.device.partition(":")[0]
        evaluator = run.evaluator
        self._logger = Logger(run, [*self.learner.metrics, *evaluator.metrics])
        cost = evaluator.check_episodes * evaluator.episode_steps * run.method.samples_a_step
        self._gaps = [times * cost for times in _EVALUATION_GAP]
        self._found = Findings()

    def resume(self) -> None:
        saved = migrated(self.run.latest())
        if not self.group.rank:
            self._found.check_reports(self.run.folder, saved)
        with self.run.fitting(self.run.folder / LATEST, LookupError, ValueError, RuntimeError):
            state = resumed_state(self.learner, saved, self._device, self.group)
            self.learner.load_state_dict(state)
        self.history = _History(
            **{f.name: saved[f.name] for f in fields(_History) if f.name in saved}
        )

    def begin(self) -> None:
        """Start a new run. It saves at once, so `best.pt` never exists without a checkpoint."""
        if (plan := self.run.plan).init and not self.run.base:
            self.learner.warm_start(Run(Path(plan.init["run"]), typed=plan.method).weights)
        else:
            self.learner.warm_up()
        self._save_latest()

    @property
    def _schedule(self) -> Schedule | None:
        return self.learner.schedule if isinstance(self.learner, Scheduled) else None

    @property
    def _stage(self) -> Stage | None:
        return self.learner.stage if isinstance(self.learner, Staged) else None

    def _verdict(self, metrics: Metrics) -> Verdict:
        verdict, stage = self.run.evaluator.verdict(metrics), self._stage
        if stage and not verdict["passed"]:
            return unfinished(stage.activity, stage.needed)
        return verdict

    def plan(self, samples: float, seconds: float) -> None:
        """Tell a learner that has a schedule what its budget is."""
        if schedule := self._schedule:
            schedule.request((samples, seconds), self.learner.samples, self.history.seconds)

    def spent(self, samples: float, seconds: float) -> float:
        """The share of a budget that is spent. A schedule may have turned it into samples."""
        if schedule := self._schedule:
            samples, seconds = max(schedule.end, 1), seconds if schedule.needs_timing else math.inf
        return max(self.learner.samples / samples, self.history.seconds / seconds)

    def run_until(self, samples: float, seconds: float) -> dict[str, Any]:
        learner, history = self.learner, self.history
        before, spent = learner.samples, partial(self.spent, samples, seconds)
        if self.group.agree(spent() < 1 or history.result is None or bool(self._found.damaged)):
            for path in self._found.damaged:
                progress.say(f"warning: {path} is missing or damaged. It will be written again.")
            if before:
                progress.say(f"Resuming from {before:,} samples.")
            if self._tensorboard and not self.group.rank:
                self._logger.open_tensorboard(before)
            with one_thread(), progress.deferred_interrupt() as interrupted:
                self._loop(spent, interrupted.is_set)
        result = history.result or {}
        for warning in result.get("warnings", ()):
            progress.say(f"warning: {warning}")
        return {
            "samples": learner.samples,
            "new_samples": learner.samples - before,
            "train_seconds": history.seconds,
            "diverged": int(sum(row.get("diverged", 0) for row in history.rows)),
            **result,
            "warnings": [*self._logger.warnings(history.rows), *result.get("warnings", ())],
        } | ({"verdict": self._verdict(result)} if result else {})

    def _loop(self, spent: Callable[[], float], interrupted: Callable[[], bool]) -> None:
        history, group = self.history, self.group
        saves, plots = _Timer(_SAVE_SECONDS), _Timer(_PLOT_SECONDS)
        history.result, history.final, origin = None, {}, time.monotonic() - history.seconds
        with progress.bar(self.run.plan.method, spent()) as show:
            while not group.agree(spent() >= 1, interrupted()):
                row = self._iterate()
                samples, history.seconds = self.learner.samples, time.monotonic() - origin
                row = {SPEED: samples / history.seconds} | row
                history.rows.append({"samples": samples, "seconds": history.seconds} | row)
                self._update_schedule()
                status, stage = self._logger.log(row, samples), self._stage
                show(spent(), f"{status}  {stage.activity}" if stage else status)
                if group.agree(saves.is_due()):
                    self._save(history.best, plot=plots.is_due())
                    saves.finish()
        best, is_spent = history.best, group.agree(spent() >= 1)
        if is_spent and not group.rank:
            last = self._evaluate()
            best, history.final = self._better(best, last), _measured(last)
            self._logger.log_to_tensorboard(history.final, self.learner.samples)
            history.result = best["figures"] | {"warnings": best.get("warnings", [])}
        self._save(best, plot=True)
        if not is_spent:  # it may have been another rank that was interrupted
            raise KeyboardInterrupt

    def _update_schedule(self) -> None:
        """Rank 0 decides, since it has the clock and the evaluations."""
        if not (schedule := self._schedule):
            return
        samples, history, check = self.learner.samples, self.history, self.run.method.has_converged
        affordable = schedule.affordable(samples, history.seconds) if schedule.needs_timing else 0
        is_done = bool(check and history.checked == samples and check(history.rows))
        votes = (0, 0) if self.group.rank else (affordable, is_done)
        affordable, converged = self.group.sum_counts(*votes)
        if affordable:
            schedule.fix(affordable)
        if converged:
            schedule.shorten(samples)

    def _iterate(self) -> dict[str, float]:
        learner, history = self.learner, self.history
        before, row = learner.samples, learner.iterate()
        if self.group.rank:
            return row
        if (every := self._checkpoint_every) and before // every < learner.samples // every:
            path = self.run.folder / NUMBERED / f"{learner.samples:09}.pt"
            files.write(path, checkpoint_bytes(self._weights()))
        least, most = self._gaps
        is_due = learner.samples >= history.checked + min(max(history.checked // 2, least), most)
        if is_due and (not self._stage or self._stage.trains_policy):
            history.checked, latest = learner.samples, self._evaluate()
            history.best = self._better(history.best, latest)
            row |= _measured(latest)
        return row

    def _evaluate(self) -> StateDict:
        """The weights as they are, with their metrics on a few episodes that never change."""
        run, saved = self.run, self._weights()
        policy = run.method.policy(run.task, run.settings, saved["networks"])
        config = run.config(run.evaluator.check_episodes, "checks", run.plan.seed)
        result = run.evaluator.evaluate(policy, config)
        return saved | {"figures": result.metrics, "warnings": list(result.warnings)}

    def _better(self, old: StateDict | None, new: StateDict) -> StateDict:
        def rank(saved: StateDict) -> list[float]:
            terms = list(self.run.evaluator.rank(saved["figures"]))
            return terms if self.run.method.ranks_by_error else terms[:-1] or terms

        return old if old and rank(old) > rank(new) else new

    def _weights(self) -> StateDict:
        networks = copy.deepcopy(self.learner.networks.state_dict())
        return {"networks": networks, "samples": self.learner.samples}

    def _save(self, best: StateDict | None, plot: bool) -> None:
        """The checkpoint goes last. All else is written again after resuming from an older one."""
        if not self.group.rank:
            totals = {"samples": self.learner.samples, "train_seconds": self.history.seconds}
            # With the verdict saved, `inspect` needs no evaluator.
            judged = {"verdict": self._verdict(best["figures"])} if best else {}
            content = checkpoint_bytes((best or self._weights()) | judged | {"totals": totals})
            files.write(self.run.folder / BEST, content)
            self._logger.save(self.history.rows, self.history.final, plot)
        self._save_latest()

    def _save_latest(self) -> None:
        state = self.learner.state_dict()
        others = self.group.gather(local_state(self.learner, state))
        if not self.group.rank:
            whole = {"learner": state, "others": others, "device": self._device}
            content = checkpoint_bytes(whole | vars(self.history))
            for name in (SPARE, LATEST):
                files.write(self.run.folder / name, content)
