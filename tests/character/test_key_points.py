import mujoco
import numpy as np
from numpy.testing import assert_allclose

from mocaptk.character.key_points import KeyPoints


def test_a_humanoid_has_heels_and_toes_on_the_floor_and_then_a_head_and_hands(character):
    points, rest = KeyPoints(character), character.model.qpos0
    places = points.motion(rest[None], np.zeros((1, len(rest) - 1)))[0, 0, :-1] + rest[:3]
    assert (points.on_feet, len(points)) == (4, 7)
    assert_allclose(places[:4, 2] - points.radii[:4], 0, atol=1e-9)
    assert_allclose(places[:4, 0], [-0.055, 0.155] * 2)
    assert places[4, 2] > 1.5 > places[5, 2] == places[6, 2]


def test_velocities_and_the_centre_of_mass_agree_with_mujoco(character):
    model, random, points = character.model, np.random.default_rng(0), KeyPoints(character)
    data = mujoco.MjData(model)
    for _ in range(5):
        data.qpos, data.qvel = random.normal(size=model.nq), random.normal(size=model.nv)
        mujoco.mj_normalizeQuat(model, data.qpos)
        mujoco.mj_forward(model, data)
        mujoco.mj_subtreeVel(model, data)
        places, velocities = points.motion(data.qpos[None], data.qvel[None])[0]
        assert_allclose(places[-1] + data.qpos[:3], data.subtree_com[1], atol=1e-9)
        assert_allclose(velocities[-1], data.subtree_linvel[1], atol=1e-9)
        later = data.qpos.copy()
        mujoco.mj_integratePos(model, later, data.qvel, 1e-7)
        moved = points.motion(later[None], data.qvel[None])[0, 0] + later[:3]
        assert_allclose(velocities, (moved - places - data.qpos[:3]) / 1e-7, atol=1e-4)
