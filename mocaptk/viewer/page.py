"""The page: its scene, its panel of controls, and the two threads that keep them going.

One thread ticks, and it alone touches the scene and the controls, so nothing needs a lock. Slow
work is left to the main thread, where Ctrl-C can interrupt it.

Viser shows labels as plain text. Only `card` puts text into HTML, and Markdown, which can
run code, is never used.
"""

import html
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from threading import Event
from typing import Any, TypeVar

import viser

from mocaptk import progress
from mocaptk.errors import MocaptkError
from mocaptk.names import printable
from mocaptk.viewer.scene import Scene

INFO, WARNING, ERROR = "#2f6fde", "#e09b00", "#e1282d"
"""The colours of cards."""
SLATE = 100, 116, 145
"""That of lesser buttons."""

_PALE = 235, 239, 245
_WRAPPING = (
    "<style>.mantine-Button-root{height:auto!important;min-height:2em;padding-block:0.25em}"
    ".mantine-Button-label{white-space:normal;overflow-wrap:anywhere;line-height:1.2}</style>"
)
"""Viser would cut off a long clip's name, and with it the time or the warnings that follow."""

_TICK_SECONDS, _LONGEST_TICK = 1 / 60, 0.1
"""A machine on which a tick takes longer plays in slow motion."""
_SPEEDS = {"0.1x": 0.1, "0.25x": 0.25, "0.5x": 0.5, "1x": 1.0, "2x": 2.0}
_COMMAND = re.compile("`((?:mocaptk |[a-z-]+ --)[^`]*)`")
_Result = TypeVar("_Result")


def card(text: str, colour: str = INFO) -> str:
    style = (
        f"margin:0 0.75em 0.6em;padding:0.4em 0.7em;border-left:3px solid {colour};"
        f"background:{colour}14;border-radius:3px;font-size:0.8em;overflow-wrap:anywhere"
    )
    content = _COMMAND.sub(r"<code>\1</code>", html.escape(printable(text)))
    return f'<div style="{style}">{content}</div>' if text else ""


def set_value(control: Any, value: object) -> None:
    """Mypy does not see viser's setter, which is apart from its getter."""
    control.value = value


class Page:
    def __init__(self, server: viser.ViserServer, title: str) -> None:
        self.gui, self.scene, self._server = server.gui, Scene(server), server
        host = server.get_host()
        self.address = f"http://{f'[{host}]' if ':' in host else host}:{server.get_port()}"
        self.tickers: list[Callable[[float], None]] = []
        """Each is called at every tick, with the seconds since the last."""
        self.has_changed = True
        """Whether the user or some slow work has acted in this tick."""
        self._actions: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self.gui.configure_theme(show_logo=False, show_share_button=False)
        self.gui.set_panel_label(printable(title))
        self.gui.main_panel.dock_right()
        self.gui.main_panel.set_width(360)
        self._error, self._status = self.gui.add_html(""), self.gui.add_html("")

    def say(self, text: str, colour: str = INFO) -> None:
        self._status.content = card(text, colour)

    def on(self, subscribe: Callable[[Any], object], action: Callable[[Any], object]) -> None:
        """Call `action` at the tick after the user has used a control, with its value then.

        `subscribe` is the control's `on_update` or `on_click`. A scene click is its own value.
        """

        async def queue(event: viser.GuiEvent[Any] | viser.SceneClickEvent) -> None:
            if event.client:  # or else it was we who set the value
                value = event.target.value if isinstance(event, viser.GuiEvent) else event
                self._actions.put(partial(self._complain, ""))
                self._actions.put(partial(action, value))

        subscribe(queue)

    def later(self, work: Callable[[], _Result], then: Callable[[_Result], object]) -> None:
        """Do slow `work` while the page plays on. It must leave the page to `then`."""
        self._jobs.put(lambda: self._actions.put(partial(then, work())))

    def add_switches(self, *labels: str) -> None:
        """A checkbox for each of these figures, and for how the scene is arranged."""
        scene, checkbox = self.scene, self.gui.add_checkbox

        def switch(label: str, is_shown: bool) -> None:
            scene.hidden = scene.hidden - {label} if is_shown else scene.hidden | {label}

        for label in labels:
            self.on(checkbox(label.capitalize(), True).on_update, partial(switch, label))
        if len(labels) > 1:
            apart = checkbox("Side by side", True)
            self.on(apart.on_update, partial(setattr, scene, "is_side_by_side"))
        self.on(checkbox("Follow", True).on_update, partial(setattr, scene, "is_following"))

    def tick(self, seconds: float) -> None:
        with self._server.atomic(), self._reporting():
            self.has_changed = False
            while not self._actions.empty():
                self.has_changed = True
                self._actions.get()()
            for ticker in self.tickers:
                ticker(seconds)

    def work(self, waits: bool = False) -> None:
        """Do the slow work that is waiting, or else wait for some if it `waits`."""
        while waits or not self._jobs.empty():
            with self._reporting():
                self._jobs.get()()

    def serve(self) -> None:
        """Until Ctrl-C. Time stands still while no browser has the page open."""
        stopped = Event()

        def keep_ticking() -> None:
            last = time.monotonic()
            while not stopped.wait(max(last + _TICK_SECONDS - time.monotonic(), 1e-3)):
                before, last = last, time.monotonic()
                self.tick(min(last - before, _LONGEST_TICK) * bool(self._server.get_clients()))

        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(keep_ticking).add_done_callback(lambda t: self._jobs.put(t.result))
                self.work(waits=True)
            finally:
                stopped.set()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """One part that is refused, such as a damaged clip, leaves the rest of the page working."""
        try:
            yield
        except MocaptkError as error:
            self._actions.put(partial(self._complain, str(error)))

    def _complain(self, message: str) -> None:
        """It stays until the user does something else."""
        before, self._error.content = self._error.content, card(message, ERROR)
        if message and self._error.content != before:
            progress.say(f"error: {message}")
            self.say("")  # or it might go on saying that it is at work


class Transport:
    """Play, pause and speed."""

    def __init__(self, page: Page) -> None:
        self.is_playing = True
        self._button = page.gui.add_button("Pause")
        self._speed = page.gui.add_dropdown("Playback", list(_SPEEDS), initial_value="1x")
        page.on(self._button.on_click, lambda _: self.play(not self.is_playing))

    @property
    def speed(self) -> float:
        return self.is_playing * _SPEEDS[self._speed.value]

    def play(self, is_playing: bool) -> None:
        self.is_playing, self._button.label = is_playing, "Pause" if is_playing else "Play"


Choice = tuple[str, Callable[[], object]]
"""A label, and what to do when it is chosen."""


class Choices:
    """A list of buttons, of which a few are shown at a time."""

    def __init__(self, page: Page, rows: int) -> None:
        self._choices: Sequence[Choice] = ()
        self._first, self._marked = 0, ""
        page.gui.add_html(_WRAPPING)
        self._buttons = [page.gui.add_button("", visible=False) for _ in range(rows)]
        self._pager = page.gui.add_button_group("", ["Previous", "Next"], visible=False)
        for row, button in enumerate(self._buttons):
            page.on(button.on_click, partial(self._choose, row))
        page.on(self._pager.on_click, self._turn)

    def set(self, choices: Sequence[Choice]) -> None:
        self._choices = choices
        self._show_from(0)

    def mark(self, label: str) -> None:
        """Highlight the choice that has this label."""
        self._marked = label
        self._show_from(self._first)

    def _turn(self, way: str) -> None:
        first = self._first + len(self._buttons) * (1 if way == "Next" else -1)
        if 0 <= first < len(self._choices):
            self._show_from(first)

    def _show_from(self, first: int) -> None:
        self._first, shown = first, self._choices[first : first + len(self._buttons)]
        for row, button in enumerate(self._buttons):
            button.visible = row < len(shown)
            label = shown[row][0] if button.visible else ""
            button.label, button.color = printable(label), SLATE if label == self._marked else _PALE
        self._pager.visible = len(shown) < len(self._choices)
        self._pager.label = f"{first + 1}-{first + len(shown)} of {len(self._choices)}"

    def _choose(self, row: int, _: bool) -> None:
        if self._first + row < len(self._choices):
            label, action = self._choices[self._first + row]
            action()
            self.mark(label)
