"""One character's way along a course, with no physics."""

from collections.abc import Callable, Iterable

import numpy as np

from mocaptk.arrays import Complexes
from mocaptk.character.performance import Performance
from mocaptk.character.reference import FPS
from mocaptk.matching.controller import Matcher
from mocaptk.matching.courses import Course
from mocaptk.retarget import regrounded


def travel(matcher: Matcher, course: Course, most_steps: int) -> Performance:
    """With plain queries."""
    matcher.start(np.arange(1), *matcher.database.setting_out(course))

    def steps() -> Iterable[None]:
        for frame in range(most_steps):
            if frame >= course.seconds * FPS:
                return
            matcher.step(np.array([course.command(frame / FPS, complex(matcher.place[0]))]))
            yield

    return watch(matcher, steps(), lambda: course.marks, course)


def watch(
    matcher: Matcher, steps: Iterable[object], marks: Callable[[], Complexes], course: Course | None
) -> Performance:
    """Record a matcher as it is, and after each of the steps that play it."""
    database = matcher.database
    frames = [(matcher.qpos()[0], matcher.row[0], marks())]
    frames += [(matcher.qpos()[0], matcher.row[0], marks()) for _ in steps]
    qpos, rows, marked = (np.array(column) for column in zip(*frames, strict=True))
    # A blend of two planted feet slides, and may dip under the floor.
    character = database.character
    planted = regrounded(character, qpos)
    qpos, qvel = planted.qpos, planted.qvel
    figures = course.figures(qpos[:, :2] @ (1, 1j), FPS) if course else {}
    figures["jumps"] = int(np.sum(np.diff(rows) != 1))
    return Performance(character, "matched", qpos, qvel, marks=marked, figures=figures)
