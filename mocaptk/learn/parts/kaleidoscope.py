"""Kaleidoscope replay (Lin et al., 2020): an episode's mirror images are as good as episodes."""

from collections.abc import Callable, Sequence

from mocaptk.envs.protocol import GoalTask, Trajectory
from mocaptk.learn.parts.part import Part
from mocaptk.learn.replay import has_moved


class Kaleidoscope(Part):
    def __init__(
        self, task: GoalTask, mirrors: Sequence[Callable[[Trajectory], Trajectory]]
    ) -> None:
        self._task, self._mirrors = task, mirrors

    def retell(self, episode: Trajectory) -> list[Trajectory]:
        """Its image in the first mirror or, if it achieved anything, in every combination."""
        moved, images = has_moved(episode.observations[:, self._task.achieved]), [episode]
        for mirror in self._mirrors if moved else self._mirrors[:1]:
            images += [mirror(image) for image in images]
        return images
