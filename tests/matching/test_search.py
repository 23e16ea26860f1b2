import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import mocaptk
from helpers import saved, standing
from mocaptk.character.reference import Reference
from mocaptk.matching.features import pose_features
from mocaptk.matching.search import Search
from mocaptk.motion.loops import Loop
from mocaptk.stages.search import search


@given(
    st.integers(0, 1000), st.integers(1, 20_000), st.sampled_from([1, 12, 27]), st.integers(1, 40)
)
def test_search_gives_brute_force_s_neighbours(seed, rows, columns, count):
    random = np.random.default_rng(seed)
    table = random.normal(size=(rows, columns)).cumsum(axis=0) / 10 + 50
    table[rows // 2 :: 7] = table[0]
    queries = random.choice(table, 8) + random.normal(size=(8, columns))
    distances, found = Search.over(table).nearest(queries, count)
    truth = cdist(queries, table)
    np.testing.assert_allclose(distances, np.sort(truth, axis=1)[:, :count], rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(truth, found, 1), distances, rtol=1e-5, atol=1e-5)
    assert all(len(set(row)) == len(row) for row in found)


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


def test_by_phase_the_likest_moments_are_at_the_same_point_of_the_stride(store):
    matches = search(store, "synthetic_walk", 1.5, 2, "phase")["matches"]
    assert [abs(m["time"] - 1.5) for m in matches] == pytest.approx([1.1, 1.1])


def test_the_stored_search_is_used_and_not_built_again(store, monkeypatch):
    monkeypatch.delattr(Search, "over")
    assert len(search(store, "synthetic_run", 0.5, 500)["matches"]) > 100


def test_weights_rebuild_the_index_and_outlast_new_clips(own_store, walk, tmp_path):
    before = search(own_store, "synthetic_walk", 1.5, 3)["matches"][-1]["distance"]
    doubled = {"foot_positions": 1.5, "foot_velocities": 2, "root_velocity": 2}
    doubled |= {"future_positions": 2, "future_directions": 3}
    assert mocaptk.build_index(own_store, settings=doubled)["changed"] == list(doubled)
    after = search(own_store, "synthetic_walk", 1.5, 3)["matches"][-1]["distance"]
    assert after == pytest.approx(2 * before, rel=1e-4)
    mocaptk.ingest(saved(walk, tmp_path / "new.bvh"), own_store)
    with pytest.raises(mocaptk.InputError, match="stale: new changed"):
        search(own_store, "synthetic_walk", 1.5, 3)
    assert mocaptk.build_index(own_store)["changed"] == ["new"]
    assert mocaptk.build_index(own_store, settings=doubled)["changed"] == []


def test_a_clip_s_features_owe_nothing_to_its_neighbours(store, walk_file, tmp_path):
    mocaptk.ingest(walk_file, tmp_path / "alone")
    mocaptk.build_index(tmp_path / "alone")
    alone, both = (mocaptk.open_store(path).index for path in (tmp_path / "alone", store))
    rows = both.rows("synthetic_walk")
    np.testing.assert_array_equal(alone.array("pose_features"), both.array("pose_features")[rows])


def test_left_heel_strike_is_at_a_quarter_cycle_in_walks_and_runs(cmu):
    for name in ("35_01", "07_01", "16_15", "16_35", "35_17", "09_01", "Male1_B3_Walk"):
        left, phase = cmu.reference(name).contacts[:, 0], cmu.index.phase(name)[1:, 0]
        angles = np.angle(phase[left[1:] & ~left[:-1], :2] @ (1, 1j)) / (2 * np.pi)
        assert len(angles)
        np.testing.assert_allclose(angles, 0.25, atol=0.06)
