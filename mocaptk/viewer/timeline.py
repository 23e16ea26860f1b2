"""Plays tracks over and over, with a scrubber on which warnings and a fall are marked."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mocaptk.viewer.page import WARNING, Page, Transport, card, set_value
from mocaptk.viewer.tracks import Track, show

_TIME = re.compile(r"(?:\bat|\bfrom| s\)?,) (\d+\.\d+)(?= s\b| to [\d.]+ s\b)")
"""A store keeps a warning only as text: "at 1.2 s, 3.4 s" or "from 1.2 to 3.4 s"."""


class Note(NamedTuple):
    text: str
    times: Sequence[float]
    mark: str = "!"
    colour: str = WARNING

    @classmethod
    def of(cls, warning: str, slowdown: float = 1) -> "Note":
        return cls(warning, [slowdown * float(time) for time in _TIME.findall(warning)])


class Timeline:
    def __init__(self, page: Page) -> None:
        self.seconds, self._page, self._transport = 0.0, page, Transport(page)
        self._tracks: Sequence[Track] = ()
        self._scrubber = page.gui.add_slider("Time (s)", 0.0, 1.0, 0.01, 0.0)
        self._jumps = page.gui.add_button_group("Go to", ["0 s"], visible=False)
        self._notes = page.gui.add_html("")
        page.tickers.append(self._tick)

    @property
    def _length(self) -> float:
        return max(0.01, *(round(track.seconds, 2) for track in self._tracks))

    def set(self, tracks: Sequence[Track], notes: Sequence[Note]) -> None:
        """Viser cannot change a slider's marks or a group's buttons, so both are made anew."""
        self._tracks, page, old = tracks, self._page, (self._scrubber, self._jumps)
        marks = {min(time, self._length): note.mark for note in notes for time in note.times}
        times = {f"{time:.2f} s": time for time in sorted(marks)}
        self._scrubber = page.gui.add_slider(
            "Time (s)", 0.0, self._length, 0.01, 0.0, marks=(*marks.items(),), order=old[0].order
        )
        self._jumps = page.gui.add_button_group(
            "Go to", list(times) or ["0 s"], visible=bool(times), order=old[1].order
        )
        for control in old:
            control.remove()
        page.on(self._scrubber.on_update, self.pause_at)
        page.on(self._jumps.on_click, lambda label: self.pause_at(times[label]))
        self._notes.content = "".join(card(note.text, note.colour) for note in notes)
        show(page.scene, tracks, self.seconds)

    def pause_at(self, seconds: float) -> None:
        self._transport.play(False)
        self.seconds = max(0.0, seconds)

    def _tick(self, seconds: float) -> None:
        if not ((step := seconds * self._transport.speed) or self._page.has_changed):
            return
        self.seconds = min(self.seconds, self._length) + step
        if self.seconds > self._length:
            self.seconds = 0.0
        set_value(self._scrubber, round(self.seconds, 2))
        show(self._page.scene, self._tracks, self.seconds)
