"""A character under CALM's low-level or high-level controller, stepped from Python."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from mocaptk.arrays import Floats
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.skills.library import SkillLibrary
from mocaptk.envs.skills.styles import Styles
from mocaptk.envs.tasks.calm import CalmTask
from mocaptk.envs.tasks.high_level import LatentTask
from mocaptk.errors import InputError
from mocaptk.evaluation.calm import style_player
from mocaptk.exports.animation import check_suffix, write_animation
from mocaptk.exports.overwrite import check_output
from mocaptk.learn.threads import one_thread
from mocaptk.runs.folder.names import StrPath
from mocaptk.runs.run import Run
from mocaptk.settings import refuse_unknown


class Puppet:
    """It starts at the origin, facing +X, in a pose of its first style."""

    def __init__(self, run: Run, seed: int) -> None:
        if not isinstance(run.task, CalmTask | LatentTask):
            raise InputError.at(run.folder, "it has no styles to direct. Train `calm` for that.")
        task, seed = replace(run.task, events={}), run.config(1, "evaluation", seed).seed
        self._player, self._calm = style_player(task, run.policy, seed), run.base or run
        self.styles = list(self._player.skills.styles.names)

    @property
    def qpos(self) -> Floats:
        """(7 + hinges,): the root's position and quaternion, then the angles."""
        return self._player.env.sim.state().qpos[0].numpy()

    @property
    def qvel(self) -> Floats:
        return self._player.env.sim.state().qvel[0].numpy()

    @property
    def fell(self) -> bool:
        """Whether it has fallen since it was last reset."""
        return bool(self._player.recorder.fell)

    def encode(self, name: str, store: StrPath | None = None) -> Floats:
        """The latent of a style, of one of the run's clips, or of a clip in a `store`."""
        skills = self._player.skills
        if store is not None:
            skills = self._encoded(Path(store), name)
            window = skills.typical(skills.is_recorded)
        elif name in self.styles:
            window = int(self._player.window(name))
        else:
            clips = [clip.name for clip in skills.motions.clips]
            names = dict.fromkeys([*self.styles, *clips])
            refuse_unknown([name], names, "style or clip of this run")
            window = skills.typical(skills.motions.clip == clips.index(name))
        return skills.latents[window].numpy().copy()

    def blend(self, first: ArrayLike, second: ArrayLike, share: float) -> Floats:
        """The latent that is `share` of the way along the arc from one to the other."""
        start, end = self._checked(first), self._checked(second)
        turns = np.arccos(np.clip(start @ end, -1, 1)) / np.pi
        if not 0 <= share <= 1:
            raise InputError(f"share must be from 0 to 1, not {share}.")
        parts = ((1 - share) * np.sinc((1 - share) * turns), share * np.sinc(share * turns))
        return self._checked(parts[0] * start + parts[1] * end)

    def reset(self, style: str | None = None) -> None:
        self._player.start(self.styles[0] if style is None else style)

    def step(
        self, latent: ArrayLike, *, to: ArrayLike | None = None, heading: float | None = None
    ) -> Floats:
        """Simulate one control step, and return `qpos`.

        A run of `direct` can also head for a place (x, y), or travel along a heading in radians.
        """
        aim = np.array([*np.ravel(() if to is None else to), *[heading] * (heading is not None)])
        size = 2 * (to is not None) or (heading is not None)
        if len(aim) != size or aim.dtype.kind not in "iuf" or not np.isfinite(aim).all():
            raise InputError("Give either to=(x, y) in metres, or a heading in radians.")
        wanted = torch.from_numpy(self._checked(latent)[None])
        with one_thread():
            self._player.step(wanted, None if to is None else complex(*aim), heading)
        return self.qpos

    def save(self, out: StrPath) -> None:
        """Write everything since the last reset, as motion or video by the file's suffix."""
        check_suffix(Path(out))
        check_output(Path(out), run=self._calm)
        if not self._player.recorder.steps:
            raise InputError.at(out, "there is nothing to save yet. Call step first.")
        write_animation(self._player.recorder.animation(), Path(out))

    def _checked(self, latent: ArrayLike) -> Floats:
        size, vector = self._player.skills.latents.shape[1], np.asarray(latent)
        if vector.shape != (size,) or not 0 < np.linalg.norm(vector) < np.inf:
            raise InputError(
                f"A latent is {size} finite numbers, not all zero. Get one from encode or blend."
            )
        return np.asarray(vector / np.linalg.norm(vector), np.float32)

    def _encoded(self, store: Path, name: str) -> SkillLibrary:
        run, settings = self._calm, self._calm.settings
        clips = [c if settings.loop else replace(c, loop=None) for c in run.fetch(store, [name])]
        motions, styles = MotionLib(run.character, clips), Styles([name], [0] * len(clips))
        skills = SkillLibrary(
            motions, settings.window, styles, torch.ones(len(clips)), settings.centred
        )
        return skills.encoded(run.policy.networks["encoder"])


def load_puppet(run: StrPath, *, seed: int = 0) -> Puppet:
    """A simulated character that a run of `calm` or `direct` moves."""
    return Puppet(Run(Path(run)), seed)
