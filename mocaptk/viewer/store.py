"""A store: a list of clips to search and play, and the moments that are like the one in view."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from mocaptk.errors import InputError
from mocaptk.names import canonical, matching
from mocaptk.store.store import Store
from mocaptk.viewer.figures import CharacterFigure
from mocaptk.viewer.page import INFO, Choices, Page, card
from mocaptk.viewer.scene import Scene
from mocaptk.viewer.timeline import Note, Timeline
from mocaptk.viewer.tracks import Track, character_track, skeleton_track

Moment = tuple[str, float]
"""A clip and a time."""
Search = Callable[[str, float, int], Sequence[Mapping[str, Any]]]
"""From a clip, a time and a count to the `clip` and `time` of the nearest frames in the index."""

_ROWS, _NEAREST, _MOMENTS = 8, 2000, 16
_SAME_MOMENT = 0.5
"""Seconds. A frame's nearest neighbours are those just before and after it, which tell nothing."""


def clip_tracks(
    scene: Scene, store: Store, name: str, figure: CharacterFigure | None = None
) -> list[Track]:
    """The recording, and its reference if it has one. `figure` is the character's, if it exists."""
    motion, reference = (
        store.motion(name),
        store.reference(name) if name in store.versions else None,
    )
    tracks = [skeleton_track(scene, motion)]
    if reference:
        figure = figure or CharacterFigure(scene, "retargeted", store.character)
        tracks.append(character_track(figure, reference.qpos, reference.fps))
    scene.aim([track.figure for track in tracks], tracks[-1].heading)
    return tracks


class StoreMode:
    def __init__(self, page: Page, store: Store, search: Search) -> None:
        if not store.names:
            raise InputError.at(store.path, "it holds no clips. Add some with `mocaptk ingest`.")
        self._page, self._store, self._search, gui = page, store, search, page.gui
        self._figure = CharacterFigure(page.scene, "retargeted", store.character)
        self._tracks: list[Track] = []
        self._timeline = Timeline(page)
        with gui.add_folder("Show"):
            page.add_switches("recorded", "retargeted")
        panel = gui.add_panel()
        panel.dock_left()
        panel.set_width(260)
        with panel.add_tab("Clips"):
            self._query = gui.add_text("Search", "", hint="Part of a name or a warning, or a glob.")
            self._only_doubtful = gui.add_checkbox("With warnings", False)
            self._clips = Choices(page, _ROWS)
            self._nothing = gui.add_html(card("No clip matches."))
            gui.add_divider()
            self._find = gui.add_button("Find similar moments")
            self._moments = Choices(page, _ROWS)
        page.on(self._query.on_update, lambda _: self._list())
        page.on(self._only_doubtful.on_update, lambda _: self._list())
        page.on(self._find.on_click, lambda _: self._find_similar())
        self._list()
        self._open(store.names[0])

    def _warnings(self, name: str) -> list[str]:
        """Those that `inspect` lists. What reading its file mended is only a remark."""
        entry = self._store.entry(name)
        return entry.problems(self._store.character_name) if entry.references else entry.warnings

    def _list(self) -> None:
        query, choices = canonical(self._query.value).strip(), []
        globbed = set(matching(query, self._store.names))
        for name in sorted(self._store.names):
            warnings = self._warnings(name)
            text = canonical("\n".join([name, *warnings])).casefold()
            is_found = name in globbed or query.casefold() in text
            if is_found and (warnings or not self._only_doubtful.value):
                choices.append((_label(name, warnings), partial(self._open, name)))
        self._clips.set(choices)
        self._nothing.visible = not choices

    def _open(self, name: str, at: float | None = None) -> None:
        tracks = clip_tracks(self._page.scene, self._store, name, self._figure)
        if self._tracks:
            self._tracks[0].figure.node.remove()
        self._name, self._tracks, self._timeline.seconds = name, tracks, 0
        if at is not None:
            self._timeline.pause_at(at)
        self._figure.node.visible, self._find.disabled = len(tracks) > 1, len(tracks) == 1
        warnings = self._warnings(name)
        self._clips.mark(_label(name, warnings))
        self._moments.mark("")
        remarks = [
            Note(e, (), colour=INFO) for e in self._store.entry(name).warnings if e not in warnings
        ]
        self._timeline.set(tracks, [*map(Note.of, warnings), *remarks])
        facts = self._store.describe(name)
        self._page.say("{name}: {seconds:.1f} s at {fps:g} fps, {joints} joints.".format(**facts))

    def _find_similar(self) -> None:
        asked = self._name, min(self._timeline.seconds, self._tracks[-1].seconds)
        self._timeline.pause_at(asked[1])

        def show(found: Sequence[Moment]) -> None:
            self._moments.set([(f"{c} at {t:.2f} s", partial(self._open, c, t)) for c, t in found])

        self._page.later(lambda: distinct(asked, self._search(*asked, _NEAREST))[:_MOMENTS], show)


def distinct(asked: Moment, matches: Sequence[Mapping[str, Any]]) -> list[Moment]:
    """Those that are better than all around them, so that one slow stretch cannot fill the list."""
    better, found = defaultdict(list, {asked[0]: [asked[1]]}), []
    for clip, time in ((match["clip"], match["time"]) for match in matches):
        if all(abs(time - other) > _SAME_MOMENT for other in reversed(better[clip])):
            found.append((clip, time))
        better[clip].append(time)
    return found


def _label(name: str, warnings: Sequence[str]) -> str:
    return name + f" · {len(warnings)} warning{'s' * (len(warnings) > 1)}" * bool(warnings)
