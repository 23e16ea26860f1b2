import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from helpers import standing
from mocaptk.character.reference import Reference
from mocaptk.matching.features import pose_features
from mocaptk.matching.search import Search
from mocaptk.motion.loops import Loop
from mocaptk.stages.search import search


@given(st.integers(0, 1000), st.integers(1, 400))
def test_search_gives_brute_force_s_neighbours(seed, rows):
    random = np.random.default_rng(seed)
    table, queries = (random.normal(size=(n, 27)) * np.arange(27) for n in (rows, 8))
    distances, found = Search(table).nearest(queries, 3)
    truth = cdist(queries, table)
    np.testing.assert_array_equal(found, truth.argsort(axis=1)[:, :3])
    np.testing.assert_allclose(distances, np.sort(truth, axis=1)[:, :3])


def test_the_future_of_a_circle_is_its_arc_even_past_the_clip_s_end(character):
    qpos, times = standing(character, 40)
    qpos[:, 0], qpos[:, 1] = 2 * np.sin(times), -2 * np.cos(times)
    qpos[:, 3], qpos[:, 6] = np.cos(times / 2), np.sin(times / 2)
    reference = Reference.from_poses(30, qpos, np.ones((40, 2), bool))
    ahead = np.array([1 / 3, 2 / 3, 1])
    path = np.column_stack([2 * np.sin(ahead), 2 - 2 * np.cos(ahead)])
    expected = np.append(path, np.column_stack([np.cos(ahead), np.sin(ahead)]))
    looped = pose_features(character, reference, Loop(0, 30, 0, 0, 1))
    np.testing.assert_allclose(looped[:, 15:], np.tile(expected, (40, 1)), atol=1e-9)
    straight_on = pose_features(character, reference, None)[-1, 15:]
    np.testing.assert_allclose(straight_on, [2 / 3, 0, 4 / 3, 0, 2, 0, 1, 0, 1, 0, 1, 0], atol=0.04)


def test_the_likest_moments_of_a_walk_are_whole_strides_away(store):
    matches = search(store, "synthetic_walk", 1.5, 2)["matches"]
    assert {(m["clip"], m["time"]) for m in matches} == {
        ("synthetic_walk", 0.4),
        ("synthetic_walk", 2.6),
    }
