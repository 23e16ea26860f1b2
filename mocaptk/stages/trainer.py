"""Drives a learner through its budget: checks, checkpoints and progress."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mocaptk import files, ranks
from mocaptk.learn.threads import one_thread
from mocaptk.render.curves import plot_curves
from mocaptk.stages import progress
from mocaptk.stages.advice import advice
from mocaptk.stages.checksums import NUMBERED, SPARE, checkpoint_bytes, fitting
from mocaptk.stages.dealing import agreed, own_settings, own_state, resumed_state
from mocaptk.stages.kinds import BEST, CURVES, LATEST, METRICS
from mocaptk.stages.run_integrity import damaged_reports, metrics_table
from mocaptk.stages.runs import Run

_CHECK_EPISODES = (16, 64, 32)
"""For one clip, for more or for variations, and for an external environment."""
_CHECK_GAP = (5, 25)
"""Samples between checks are half of those so far, within so many times a check's own."""
_SAVE_SECONDS = 10.0
_PLOT_SECONDS = 60.0
_MOST_SHARE = 0.03
"""Of the time, for saving."""
_SHOWN = {
    "survival": "survival {:.0%}",
    "pushed_survival": "pushed {:.0%}",
    "success": "success {:.0%}",
    "safe_success": "safely {:.0%}",
    "return": "return {:.1f}",
    "controllability": "controllability {:.0%}",
    "pose_error_mm": "pose error {:.0f} mm",
    "velocity_error": "velocity error {:.2f} m/s",
}


@dataclass
class _History:
    """What a checkpoint keeps beside the learner."""

    seconds: float = 0.0
    rows: list[dict[str, float]] = field(default_factory=list)
    checked: int = 0
    """The samples at the last check."""
    best: dict[str, Any] | None = None
    """Of the scheduled checks alone, so that where a run was stopped leaves no trace."""
    result: dict[str, Any] | None = None
    """The figures of `best.pt`, once a budget has been spent."""


class _Every:
    def __init__(self, seconds: float) -> None:
        self._least, self._seconds, self._last = seconds, seconds, time.monotonic()

    def is_due(self) -> bool:
        if due := time.monotonic() - self._last > self._seconds:
            self._last = time.monotonic()
        return due

    def finish(self) -> None:
        """What was due is done. If it was slow, as a large replay buffer is, wait longer."""
        self._seconds = max(self._least, (time.monotonic() - self._last) / _MOST_SHARE)


class Trainer:
    def __init__(self, run: Run, checkpoint_every: int | None, tensorboard: bool) -> None:
        self.run, self.checkpoint_every, self.tensorboard = run, checkpoint_every, tensorboard
        run.settings = own_settings(run.settings)
        task = run.task(getattr(run.settings, "simulations", 1), "training", run.plan.seed)
        self.learner = run.learner(task)
        self.history, self._device = _History(), run.device.partition(":")[0]
        many = len(run.plan.clips) > 1 or getattr(run.settings, "varies", False)
        self._episodes = _CHECK_EPISODES[2 if run.method.is_external else many]
        cost = self._episodes * run.trials.episode_steps(task) * run.method.cheapness
        self._gaps = [times * cost for times in _CHECK_GAP]
        self._said: set[str] = set()
        self._damaged: list[str] = []

    def resume(self) -> None:
        saved = self.run.latest()
        self._damaged = [] if ranks.rank() else damaged_reports(self.run.folder, saved)
        state, others, device = (saved.pop(key) for key in ("learner", "others", "device"))
        state = resumed_state(self.learner, state, others, device == self._device)
        with fitting(self.run.folder / LATEST):
            self.learner.load_state_dict(state)
        self.history = _History(**saved)

    def begin(self) -> None:
        """Saves at once, so that a run never has a best policy and nothing to resume from."""
        if self.run.plan.init and not self.run.base:
            parent = Run(Path(self.run.plan.init["run"]))
            self.learner.take_over(parent.chosen["networks"])
        else:
            with ranks.together():
                self.learner.warm_up()
        self._save_latest()

    def share(self, samples: float, seconds: float) -> float:
        """How much of a budget is spent."""
        return max(self.learner.samples / samples, self.history.seconds / seconds)

    def run_until(self, samples: float, seconds: float) -> dict[str, Any]:
        learner, history = self.learner, self.history
        before, share = learner.samples, partial(self.share, samples, seconds)
        if agreed(share() < 1 or history.result is None or bool(self._damaged)):
            for name in self._damaged:
                progress.say(f"warning: {name} is missing or damaged, and will be written again.")
            if before:
                progress.say(f"Resuming from {before:,} samples.")
            with one_thread(), progress.deferred_interrupt() as interrupted:
                self._loop(share, interrupted.is_set)
        return {
            "samples": learner.samples,
            "new_samples": learner.samples - before,
            "train_seconds": history.seconds,
            "diverged": int(sum(row.get("diverged", 0) for row in history.rows)),
            **(history.result or {}),
            "warnings": advice(history.rows),
        }

    def _loop(self, share: Callable[[], float], interrupted: Callable[[], bool]) -> None:
        history, status = self.history, ""
        history.result = None
        events = self._open_events()
        saves, plots = _Every(_SAVE_SECONDS), _Every(_PLOT_SECONDS)
        origin = time.monotonic() - history.seconds
        with progress.bar(self.run.plan.method, share()) as show:
            while not agreed(share() >= 1, interrupted()):
                row = self._iterate()
                samples, history.seconds = self.learner.samples, time.monotonic() - origin
                history.rows.append({"samples": samples, "seconds": history.seconds} | row)
                for key, value in row.items() if events else ():
                    events.add_scalar(key, value, samples)
                shown = [text.format(row[key]) for key, text in _SHOWN.items() if key in row]
                status = "  ".join(shown) or status
                show(share(), f"{samples:,} samples  {status}")
                if agreed(saves.is_due()):
                    self._advise()
                    self._save(history.best, plot=plots.is_due())
                    saves.finish()
        if events:
            events.close()
        self._advise()
        best, is_spent = history.best, agreed(share() >= 1)
        if is_spent and not ranks.rank():
            best = _better(best, self._check())
            history.result = best["figures"]
        self._save(best, plot=True)
        if not is_spent:  # it may have been another process that was interrupted
            raise KeyboardInterrupt

    def _iterate(self) -> dict[str, float]:
        learner, history = self.learner, self.history
        before = learner.samples
        with ranks.together():
            row = learner.iterate()
        if ranks.rank():
            return row
        if (every := self.checkpoint_every) and before // every < learner.samples // every:
            path = self.run.folder / NUMBERED / f"{learner.samples:09}.pt"
            files.write(path, checkpoint_bytes(self._weights()))
        least, most = self._gaps
        if learner.samples >= history.checked + min(max(history.checked // 2, least), most):
            history.checked = learner.samples
            checked = self._check()
            history.best = _better(history.best, checked)
            row |= {key: float(value) for key, value in checked["figures"].items()}
        return row

    def _advise(self) -> None:
        for warning in advice(self.history.rows):
            if warning not in self._said:
                self._said.add(warning)
                progress.say(f"warning: {warning}")

    def _check(self) -> dict[str, Any]:
        """The policy as it is, with its figures on a few episodes that are always the same."""
        run = self.run
        env = run.task(self._episodes, "checks", run.plan.seed)
        figures = run.trials.assess(env, self.learner.policy_for(env))
        figures = {key: value for key, value in figures.items() if not isinstance(value, list)}
        return self._weights() | {"figures": figures, "rank": list(run.trials.rank(figures))}

    def _weights(self) -> dict[str, Any]:
        networks = copy.deepcopy(self.learner.networks.state_dict())
        return {"networks": networks, "samples": self.learner.samples}

    def _save(self, best: dict[str, Any] | None, plot: bool) -> None:
        """The checkpoint goes last. All else is written again after resuming from an older one."""
        if not ranks.rank():
            self._report(best, plot)
        self._save_latest()

    def _report(self, best: dict[str, Any] | None, plot: bool) -> None:
        folder, rows = self.run.folder, self.history.rows
        totals = {"samples": self.learner.samples, "train_seconds": self.history.seconds}
        files.write(folder / BEST, checkpoint_bytes((best or self._weights()) | {"totals": totals}))
        files.write(folder / METRICS, metrics_table(rows))
        if plot and rows:
            files.write(folder / CURVES, plot_curves(rows))

    def _save_latest(self) -> None:
        state = self.learner.state_dict()
        with ranks.together():
            others = ranks.gathered(own_state(self.learner, state))
        if not ranks.rank():
            whole = {"learner": state, "others": others, "device": self._device}
            content = checkpoint_bytes(whole | vars(self.history))
            for name in (SPARE, LATEST):
                files.write(self.run.folder / name, content)

    def _open_events(self) -> Any:
        if not self.tensorboard or ranks.rank():
            return None
        from torch.utils.tensorboard import SummaryWriter

        writer: Any = SummaryWriter
        return writer(self.run.folder / "tensorboard", purge_step=self.learner.samples + 1)


def _better(old: dict[str, Any] | None, new: dict[str, Any]) -> dict[str, Any]:
    return old if old and old["rank"] > new["rank"] else new
