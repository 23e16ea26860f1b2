"""Reports a run's logs: in the progress bar, as warnings, as files and to TensorBoard."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from mocaptk import files, progress
from mocaptk.evaluation.metric import Metric
from mocaptk.methods.base import Logs
from mocaptk.render.plots.curves import plot_curves
from mocaptk.runs.folder.names import CURVES, METRICS
from mocaptk.runs.run import Run

SPEED = "samples_per_second"
"""The mean over the whole run so far, as CleanRL's SPS is. Training never reads it."""


class Logger:
    def __init__(self, run: Run, metrics: Sequence[Metric]) -> None:
        self._run, self._metrics = run, [each for each in metrics if each.shown != "report"]
        self._warned: set[str] = set()
        self._status = ""
        self._tensorboard: Any = None

    def open_tensorboard(self, samples: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        writer: Any = SummaryWriter
        self._tensorboard = writer(self._run.folder / "tensorboard", purge_step=samples + 1)

    def log_to_tensorboard(self, row: dict[str, float], samples: int) -> None:
        for name, value in row.items() if self._tensorboard else ():
            self._tensorboard.add_scalar(name, value, samples)

    def log(self, row: dict[str, float], samples: int) -> str:
        """Take in an iteration's logs, and return the text for the progress bar."""
        self.log_to_tensorboard(row, samples)
        shown = [each for each in self._metrics if each.shown == "progress" and each.name in row]
        self._status = "  ".join(each.format(row[each.name]) for each in shown) or self._status
        return f"{samples:,} samples  {row[SPEED]:,.0f}/s  {self._status}"

    def warnings(self, rows: Logs) -> list[str]:
        return self._run.method.diagnose(rows) if self._run.method.diagnose else []

    def save(self, rows: Logs, final: Mapping[str, float], plot: bool) -> None:
        """Write the table and perhaps the curves, and give any new warning."""
        for warning in self.warnings(rows):
            if warning not in self._warned:
                self._warned.add(warning)
                progress.say(f"warning: {warning}")
        if self._tensorboard:
            self._tensorboard.flush()
        rows = with_final(rows, final)
        files.write(self._run.folder / METRICS, metrics_table(rows))
        if plot and rows:
            units = {each.name: each.unit or each.name for each in self._metrics}
            files.write(self._run.folder / CURVES, plot_curves(rows, units))


def with_final(rows: Logs, final: Mapping[str, float]) -> Logs:
    """With the evaluation that ended the budget in the last row."""
    return [*rows[:-1], *({**row, **final} for row in rows[-1:])]


def metrics_table(rows: Logs) -> bytes:
    table = io.StringIO()
    writer = csv.DictWriter(table, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    return table.getvalue().encode()
