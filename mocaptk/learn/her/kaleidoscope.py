"""Kaleidoscope replay (Lin et al., 2020): an episode's mirror images are as good as episodes."""

from collections.abc import Callable, Sequence

from mocaptk.envs.goal_env import GoalEnv, Trajectory
from mocaptk.learn.her.option import HerOption
from mocaptk.learn.storage.replay import has_moved


class Kaleidoscope(HerOption):
    def __init__(self, env: GoalEnv, mirrors: Sequence[Callable[[Trajectory], Trajectory]]) -> None:
        self._env, self._mirrors = env, mirrors

    def augment(self, episode: Trajectory) -> list[Trajectory]:
        """Its image in the first mirror or, if it achieved anything, in every combination."""
        moved, images = has_moved(episode.observations[:, self._env.achieved]), [episode]
        for mirror in self._mirrors if moved else self._mirrors[:1]:
            images += [mirror(image) for image in images]
        return images
