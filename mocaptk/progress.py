"""Progress and messages on stderr, and a Ctrl-C that lets a stage save first."""

import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from mocaptk.names import printable

console = Console(stderr=True, quiet=True, markup=False, highlight=False, emoji=False)
"""Quiet unless the command line turns it on."""

_LINE_SECONDS = 5.0  # between plain lines, when stderr is no terminal
_Item = TypeVar("_Item")


def say(message: str) -> None:
    console.print(printable(message), soft_wrap=True)


@contextmanager
def bar(title: str, done: float = 0.0) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the share done, from 0 to 1, and a status line."""
    start = spoken = time.monotonic()
    live = console.is_terminal and not console.quiet
    columns = TextColumn(title), BarColumn(20), TextColumn("{task.description}", markup=False)
    display = Progress(*columns, console=console, transient=True, refresh_per_second=2)
    task = display.add_task("", total=1)

    def update(share: float, status: str) -> None:
        nonlocal spoken
        now = time.monotonic()
        left = round((now - start) * max(1 - share, 0) / max(share - done, 1e-9))
        text = f"{min(share, 1):.0%}  {printable(status)}  {left // 60}:{left % 60:02} left"
        display.update(task, completed=share, description=text)
        if not live and now - spoken > _LINE_SECONDS:
            spoken = now
            say(f"{title} {text}")

    if live:
        display.start()
    try:
        yield update
    finally:
        if live:
            display.stop()


def counted(title: str, items: Iterable[_Item], total: int, noun: str) -> Iterator[_Item]:
    """Yield the items under a progress bar."""
    with bar(title) as show:
        for done, item in enumerate(items, 1):
            yield item
            show(done / total, f"{done} of {total} {noun}")


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """In here, a first Ctrl-C only sets the event, and is raised at the end. A second is raised."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield pressed
        return

    def hold(*_: object) -> None:
        if pressed.is_set():
            raise KeyboardInterrupt
        pressed.set()

    previous = signal.signal(signal.SIGINT, hold)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, previous)
    if pressed.is_set():
        raise KeyboardInterrupt
