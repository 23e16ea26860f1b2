"""A run: its policy playing live, and its curves. Both keep up with a run that is training."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mocaptk.character.character import Character
from mocaptk.runs.folder.checksums import load_checkpoint, read_checked
from mocaptk.runs.folder.names import BEST, CHARACTER, LATEST, METRICS, run_folder
from mocaptk.runs.folder.plan import read_plan
from mocaptk.runs.summary import read_logs, summarise
from mocaptk.viewer.figures import CharacterFigure, Frame
from mocaptk.viewer.page import INFO, SLATE, WARNING, Page, Transport, card, set_value

if TYPE_CHECKING:
    from mocaptk.envs.base import Policy
    from mocaptk.runs.run import Run
    from mocaptk.viewer.live import Live

_TIMING = "samples", "seconds", "samples_per_second"
_POLL_SECONDS = 1.0
_REST_SECONDS = 1.0
"""The last frame of an episode is held for so long."""
_PATIENCE = 20.0
"""A newer checkpoint waits for the episode to end, or to be so many seconds old."""


class _Checkpoint(NamedTuple):
    run: "Run"
    policy: "Policy"
    samples: int


class RunMode:
    def __init__(self, page: Page, path: Path) -> None:
        self._page, self._path, self._folder, gui = page, path, run_folder(path) or path, page.gui
        self._live: Live | None = None
        self._frames: Iterator[None] | None = None
        self._playing: _Checkpoint | None = None
        self._loaded: _Checkpoint | None = None
        self._seed, self._steps, self._due, self._is_over = -1, 0, 0.0, False
        self._polled, self._saved, self._is_training = time.monotonic(), self._last_saved(), False

        self._transport = Transport(page)
        page.on(gui.add_button("Restart", color=SLATE).on_click, lambda _: self._restart())
        with gui.add_folder("Training", order=1e9):  # below the controls that the run will add
            self._files = {"best": self._folder / BEST, "newest": self._folder / LATEST}
            self._files = self._files if path.is_dir() else {"given": path} | self._files
            self._choice = gui.add_dropdown("Checkpoint", list(self._files))
            self._samples = gui.add_html("")
            self._curves = _Curves(page, self._folder)
        page.on(self._choice.on_update, lambda _: self._load(at_once=True))
        page.tickers.append(self._tick)

        self._stand_in = _stand_in(page, self._folder)
        if (self._folder / BEST).exists():
            page.say("Loading the policy...")
            self._load()
        else:
            page.say("Waiting for `mocaptk train` to save its first checkpoint.", WARNING)

    def _load(self, at_once: bool = False) -> None:
        def read(path: Path) -> _Checkpoint:
            from mocaptk.runs.run import Run  # torch is slow to import

            run, saved = self._loaded.run if self._loaded else Run(path), load_checkpoint(path)
            saved = saved.get("learner", saved)
            return _Checkpoint(run, run.policy_of(path, saved["networks"]), saved["samples"])

        def take(loaded: _Checkpoint) -> None:
            from mocaptk.viewer.live import live_for

            self._loaded, is_first = loaded, not self._loaded
            if is_first:
                self._live = live_for(self._page, loaded.run, self._restart)
                if self._stand_in:
                    self._stand_in.node.remove()
            if is_first or at_once:
                self._restart()

        self._page.later(partial(read, self._files[self._choice.value]), take)

    def _restart(self) -> None:
        if self._live and (loaded := self._loaded):
            self._seed, self._steps, self._due = self._seed + 1, 0, 0.0
            self._frames = self._live.start(loaded.policy, self._seed)
            self._playing, self._is_over = loaded, False
            self._samples.content = card(f"Playing the policy after {loaded.samples:,} samples.")

    def _tick(self, seconds: float) -> None:
        if time.monotonic() > self._polled + _POLL_SECONDS:
            self._poll()
        if not ((live := self._live) and self._frames):
            return
        self._due += seconds * self._transport.speed
        is_stale = self._playing is not self._loaded and self._steps > _PATIENCE * live.fps
        if is_stale or (self._is_over and self._due > _REST_SECONDS):
            self._restart()
        if not self._is_over:
            steps, part = divmod(self._due * live.fps, 1)
            self._due = part / live.fps
            for _ in range(int(steps)):
                self._is_over = next(self._frames, True) is True
                self._steps += not self._is_over
            text, colour = live.status(self._is_over)
            self._page.say(f"{self._steps / live.fps:.1f} s. {text}", colour)
        live.show()

    def _poll(self) -> None:
        self._polled, before, self._saved = time.monotonic(), self._saved, self._last_saved()
        if self._saved != before:
            if not self._is_training and self._path.is_dir():
                set_value(self._choice, "newest")
            self._is_training = True
            self._curves.update()
            self._load()

    def _last_saved(self) -> int:
        """The trainer writes this file last."""
        with suppress(OSError):
            return (self._folder / LATEST).stat().st_mtime_ns
        return 0


def _stand_in(page: Page, folder: Path) -> CharacterFigure | None:
    """The run's character at rest, which needs no torch, to look at until the policy is loaded."""
    plan, checksums = read_plan(folder)
    if plan.env:
        return None
    mjcf = read_checked(folder / CHARACTER, checksums.get(CHARACTER)).decode()
    figure = CharacterFigure(page.scene, plan.method, character := Character(plan.character, mjcf))
    figure.pose(Frame(character.model.qpos0))
    page.scene.aim([figure])
    return figure


class _Curves:
    """The run's verdict, and one column of its metrics.csv against samples."""

    def __init__(self, page: Page, folder: Path) -> None:
        self._folder, gui = folder, page.gui
        self._verdict = gui.add_html("")
        self._metric = gui.add_dropdown("Curve", [METRICS], visible=False)
        self._plot = gui.add_uplot(
            (np.zeros(1), np.zeros(1)),
            ({}, {"stroke": INFO, "width": 2}),
            scales={"x": {"time": False}},
            axes=({"label": "samples", "labelSize": 16, "size": 32, "space": 80}, {"size": 50}),
            legend={"show": False},
            aspect=1.7,
            visible=False,
        )
        page.on(self._metric.on_update, lambda _: self._draw())
        self.update()

    def update(self) -> None:
        summary, self._rows = summarise(self._folder), read_logs(self._folder)
        if verdict := summary["verdict"]:
            self._verdict.content = card(verdict["message"], INFO if verdict["passed"] else WARNING)
        logged = dict.fromkeys(key for row in self._rows for key in row if key not in _TIMING)
        evaluated = [name for name in summary.get("best", {}) if name in logged]
        counts = Counter(key for row in self._rows for key in row)
        names = dict.fromkeys([*evaluated, *logged])
        if options := tuple(sorted(names, key=lambda name: counts[name] == 1)):  # no curve yet
            self._metric.options, self._metric.visible, self._plot.visible = options, True, True
            self._draw()

    def _draw(self) -> None:
        name = self._metric.value
        points = np.array([(r["samples"], r[name]) for r in self._rows if name in r])
        self._plot.data = tuple(points.reshape(-1, 2).T.copy())
