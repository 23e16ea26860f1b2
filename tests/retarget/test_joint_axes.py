import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import anatomy_of, rotation
from mocaptk.motion.motion import Motion, Skeleton
from mocaptk.retarget import retarget


@pytest.mark.parametrize("axis", "xyz")
def test_a_pelvis_whose_axes_are_turned_is_not_tilted(walk, character, axis):
    """As in CMU's skeleton, each limb hangs from a joint at the pelvis, which turns it back."""
    old, turn = walk.skeleton, Rotation.from_euler(axis, 70, degrees=True)
    limbs = np.flatnonzero(old.parents == 0)
    sources = np.r_[0, np.zeros_like(limbs), 1 : len(old.names)]
    helpers = slice(1, 1 + len(limbs))
    parents = np.r_[-1, np.zeros_like(limbs), old.parents[1:] + len(limbs)]
    parents[limbs + len(limbs)] = 1 + np.arange(len(limbs))
    offsets, translations = old.offsets[sources], walk.translations[:, sources]
    offsets[helpers] = translations[:, helpers] = 0
    rotations = walk.rotations[:, sources]
    rotations[:, 0] = (rotation(rotations[:, 0]) * turn).as_quat(scalar_first=True)
    rotations[:, helpers] = turn.inv().as_quat(scalar_first=True)
    names = (old.names[0], *(f"helper{limb}" for limb in limbs), *old.names[1:])
    skeleton = Skeleton(names, parents, offsets, old.tips[sources])
    turned = Motion(skeleton, walk.fps, translations, rotations)

    found, true = (retarget(m, anatomy_of(m), character).qpos[:, 3:7] for m in (turned, walk))
    assert np.degrees((rotation(found).inv() * rotation(true)).magnitude()).mean() < 0.5
