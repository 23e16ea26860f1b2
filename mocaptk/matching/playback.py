"""Plays motion matching for one character, with no physics."""

import numpy as np

from mocaptk.arrays import Complexes, Floats
from mocaptk.character.animation import Animation
from mocaptk.matching.controller import Matcher
from mocaptk.matching.courses import Course
from mocaptk.retarget import regrounded


class MatchRecorder:
    """Records the frames of a matcher that has one character."""

    def __init__(self, matcher: Matcher, course: Course | None) -> None:
        self._matcher, self._course = matcher, course
        self._frames: list[tuple[Floats, int, Complexes]] = []

    def record(self, marks: Complexes) -> None:
        self._frames.append((self._matcher.qpos()[0], self._matcher.row[0], marks))

    def animation(self) -> Animation:
        qpos, rows, marks = (np.array(column) for column in zip(*self._frames, strict=True))
        character, course = self._matcher.database.character, self._course
        planted = regrounded(character, qpos)  # a blend slides, and may dip under the floor
        metrics = course.metrics(planted.qpos[:, :2] @ (1, 1j), character.fps) if course else {}
        metrics["jumps"] = int(np.sum(np.diff(rows) != 1))
        return Animation(
            character, "matched", planted.qpos, planted.qvel, marks=marks, metrics=metrics
        )


def follow(matcher: Matcher, course: Course, max_seconds: float) -> Animation:
    """Follow a course with the controller's own queries, and no learned offset."""
    matcher.start(np.arange(1), *matcher.database.departure(course))
    recorder, frame = MatchRecorder(matcher, course), 0
    recorder.record(course.marks)
    while frame < min(course.seconds, max_seconds) * matcher.fps:
        matcher.step(np.array([course.command(frame / matcher.fps, complex(matcher.place[0]))]))
        recorder.record(course.marks)
        frame += 1
    return recorder.animation()
