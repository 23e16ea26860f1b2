"""A recording. Its skeleton comes first, and the retargeted and simulated characters join it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from mocaptk.character.animation import Animation
from mocaptk.character.character import default_character
from mocaptk.character.reference import Reference
from mocaptk.errors import InputError
from mocaptk.files import read_bytes
from mocaptk.formats import decode
from mocaptk.formats.demos.reader import holds_episodes
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.sim.forces import Forces, replay_forces
from mocaptk.viewer.figures import Arrows, CharacterFigure
from mocaptk.viewer.page import ERROR, WARNING, Page
from mocaptk.viewer.timeline import Note, Timeline
from mocaptk.viewer.tracks import animation_track, character_track, skeleton_track

_WEIGHT_ARROW = 0.9
"""The length in metres of a force that equals the body's weight."""


class Retargeted(Protocol):
    @property
    def reference(self) -> Reference: ...

    @property
    def slowdown(self) -> float: ...

    @property
    def warnings(self) -> list[str]: ...


class FileMode:
    def __init__(
        self, page: Page, path: Path, options: ReadOptions, retarget: Callable[[], Retargeted]
    ) -> None:
        if holds_episodes(path, content := read_bytes(path)):
            raise InputError.at(path, "demonstrations have no skeleton to show. Use `inspect`.")
        motion, found = decode(path, content, options)
        self._page, self._timeline = page, Timeline(page)
        self._tracks = [recorded := skeleton_track(page.scene, motion)]
        self._notes = list(map(Note.of, motion.warnings))
        if isinstance(found.anatomy, str):
            page.scene.aim([recorded.figure], recorded.heading)
            page.add_switches()
            cure = "If it is a humanoid, name its joints with --rig."
            page.say(f"It cannot be retargeted, because {found.anatomy}. {cure}", WARNING)
        else:
            forward = found.anatomy.forward(motion.sample(32).with_tips().positions).sum(axis=0)
            self._heading = float(np.arctan2(forward[1], forward[0]))
            page.scene.aim([recorded.figure], self._heading)
            with page.gui.add_folder("Show"):
                page.add_switches("recorded", "retargeted", "simulated")
                self._shows_forces = page.gui.add_checkbox("Contact forces", False, disabled=True)
            page.say("Retargeting...")
            page.later(retarget, self._add_retargeted)
        self._timeline.set(self._tracks, self._notes)

    def _add_retargeted(self, retargeted: Retargeted) -> None:
        page, character, reference = self._page, default_character(), retargeted.reference
        figure = CharacterFigure(page.scene, "retargeted", character, blue=True)
        track = character_track(figure, reference.qpos, character.fps)
        self._tracks = [self._tracks[0].slowed(retargeted.slowdown), track]
        self._notes = [Note.of(warning, retargeted.slowdown) for warning in retargeted.warnings]
        self._timeline.set(self._tracks, self._notes)
        page.scene.aim([each.figure for each in self._tracks], self._heading)
        page.say("Simulating with the pretrained tracker...")
        page.later(partial(_simulate, reference), self._add_simulated)

    def _add_simulated(self, played: Animation) -> None:
        page, metrics = self._page, played.metrics
        # On its reference's path, so that any drift between the two is seen as it is.
        track = replace(animation_track(page.scene, played), path=self._tracks[1].path)
        self._tracks.append(track)
        if metrics["completed"]:
            error = metrics["pose_error_mm"]
            page.say(f"The simulation completes the clip, with {error:.0f} mm of pose error.")
        else:
            failure = f"The simulation fails at {metrics['failed_at']:.2f} s. {metrics['cause']}"
            self._notes.insert(0, Note(failure, [metrics["failed_at"]], "fails", ERROR))
            page.say("The first try fails. `mocaptk simulate` fine-tunes the tracker on the clip.")
        self._timeline.set(self._tracks, self._notes)

        replay = (played.replay[key] for key in ("mjcf", "state", "ctrl"))
        measure = [partial(replay_forces, played.character, *replay)]

        def switch_forces(is_on: bool) -> None:
            """Measuring them takes longer than the simulation did, so it waits to be asked for."""
            assert isinstance(track.figure, CharacterFigure)
            track.figure.body.set_opacity(0.4 if is_on else None)  # or the legs would hide them
            if measure:
                page.later(measure.pop(), self._add_forces)

        self._shows_forces.disabled = False
        page.on(self._shows_forces.on_update, switch_forces)

    def _add_forces(self, forces: Forces) -> None:
        """An arrow from each foot's centre of pressure, and one for the rest of the body."""
        track, character = self._tracks[-1], default_character()
        arrows, weight = Arrows(track.figure, "forces"), 9.81 * character.model.body_mass.sum()
        starts = np.insert(np.nan_to_num(forces.centres_of_pressure), 2, 0, axis=2)

        def pose(frame: float) -> None:
            track.pose(frame)
            step, is_shown = min(int(frame), len(starts) - 1), self._shows_forces.value
            scale = (is_shown and frame <= len(starts)) * _WEIGHT_ARROW / weight
            arrows.show(starts[step], scale * forces.ground[step])

        self._tracks[-1] = replace(track, pose=pose)
        self._timeline.set(self._tracks, self._notes)


def _simulate(reference: Reference) -> Animation:
    from mocaptk.pretrained.playback import play  # torch is slow to import
    from mocaptk.viewer.falls import collapse

    (trajectory,) = play([reference])
    played = trajectory.animation()
    if not trajectory.fell:
        return played
    return replace(played, qpos=np.vstack([played.qpos[: played.real_frames], *collapse(played)]))
