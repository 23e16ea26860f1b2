import json

import numpy as np
import pytest

import mocaptk
from helpers import command
from mocaptk import InputError
from mocaptk.matching.controller import Matcher
from mocaptk.matching.database import Database
from mocaptk.matching.features import Weights
from mocaptk.runs.sources.clips import choose, fetch
from mocaptk.stages.match import match


def database_of(store, *patterns, kind="pose"):
    opened = mocaptk.open_store(store)
    return Database(opened.character, fetch(opened, choose(opened, patterns)), Weights(), kind)


def played(matcher, commands):
    rows, poses = [], []
    for velocity in commands:
        matcher.step(np.full(len(matcher.row), velocity, complex))
        rows.append(matcher.row.copy())
        poses.append(matcher.qpos())
    return np.array(rows), np.array(poses)


def test_with_no_jump_it_plays_the_clip_exactly(store):
    reference = mocaptk.open_store(store).reference("synthetic_walk")
    matcher = Matcher(database_of(store, "*walk"), 1, assist=0)
    heading = 2 * np.arctan2(reference.qpos[0, 6], reference.qpos[0, 3])
    matcher.start(np.arange(1), np.zeros(1, int), reference.qpos[0, :2] @ (1, 1j), heading)
    matcher.wait[:] = 99
    np.testing.assert_allclose(played(matcher, [1] * 60)[1][:, 0], reference.qpos[1:61], atol=1e-9)
    np.testing.assert_allclose(matcher.qvel()[0, 6:], reference.qvel[60, 6:], atol=1e-9)
    np.testing.assert_allclose(matcher.qvel()[0, :3], reference.qvel[60, :3], atol=1e-9)


@pytest.mark.parametrize("kind", ["pose", "phase"])
def test_it_changes_gait_on_command_with_no_pop_and_never_leaves_a_clip_by_its_end(store, kind):
    database = database_of(store, kind=kind)
    matcher = Matcher(database, 8, assist=0)
    matcher.start(np.arange(8), database.entries[::12][:8], 0j, 0.0)
    walk, run = database.speeds.min(), database.speeds.max()
    rows, qpos = played(matcher, [walk] * 150 + [run] * 150 + [walk] * 150)
    for frames, speed in ((slice(90, 150), walk), (slice(240, 300), run), (slice(390, 450), walk)):
        travel = np.abs(np.diff(qpos[frames, :, :2] @ (1, 1j), axis=0)).mean(axis=0) * 30
        np.testing.assert_allclose(travel, speed, rtol=0.1)
    assert database.left[rows].min() >= 1
    recorded = np.abs(np.diff(database.poses[database.entries[:40], 6:], 2, axis=0)).max()
    assert np.abs(np.diff(qpos[..., 7:], 2, axis=0)).max() < 1.5 * recorded
    assert np.abs(np.diff(database.poses[rows, 6:], 2, axis=0)).max() > 1.5 * recorded


def test_characters_in_a_batch_do_not_affect_each_other(store):
    database, results = database_of(store), []
    for count in (1, 5):
        matcher = Matcher(database, count, assist=0.3)
        matcher.start(np.arange(count), database.entries[::17][:count], 0j, 0.0)
        results.append(played(matcher, [2 + 1j] * 90)[1][:, 0])
    np.testing.assert_allclose(*results, atol=1e-9)


def test_clips_that_go_nowhere_are_refused(store):
    with pytest.raises(InputError, match="needs a clip that travels"):
        database_of(store, "*walk@0:0.2")


def test_a_figure_of_eight_is_followed(cmu, tmp_path):
    result = match(cmu.path, "eight", tmp_path / "eight.npz", clips=["16_*"])
    qpos = np.load(tmp_path / "eight.npz")["qpos"]
    places = qpos[:, :2] @ (1, 1j)
    misses = np.minimum(*(np.abs(np.abs(places - centre) - 2.5) for centre in (2.5j, -2.5j)))
    assert result["arrived"]
    assert misses.mean() < 0.15
    assert result["path_error"] == pytest.approx(misses.mean(), abs=0.03)
    assert (places.imag.min(), places.imag.max()) == pytest.approx((-5, 5), abs=0.4)
    assert cmu.character.place(qpos).clearance.min() > -0.005


def test_figures_are_those_of_the_written_motion_and_a_failure_is_told(store, tmp_path):
    (tmp_path / "stand.csv").write_text("time,vx,vy\n0,0,0\n")
    done = command(
        "match", store, "--path", tmp_path / "stand.csv", "--out", tmp_path / "a.npz", "--json"
    )
    speeds = np.abs(np.diff(np.load(tmp_path / "a.npz")["qpos"][:, :2] @ (1, 1j))) * 30
    assert json.loads(done.stdout)["velocity_error"] == pytest.approx(speeds.mean())
    assert "did not keep to its course" in done.stderr


@pytest.mark.parametrize("suffix", [".bvh", ".glb", ".npy", ".png"])
def test_timed_commands_are_written_in_any_format(store, tmp_path, suffix):
    (tmp_path / "go.csv").write_text("time,vx,vy\n0,0,1.3\n1,0,1.3\n")
    result = match(store, tmp_path / "go.csv", tmp_path / f"a{suffix}")
    assert result["velocity_error"] < 0.25
    assert result["seconds"] == pytest.approx(3, abs=0.05)
    if suffix == ".png":
        assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    else:
        root = mocaptk.read_motion(tmp_path / f"a{suffix}").positions[:, 0]
        assert np.linalg.norm(root[-1] - root[0]) == pytest.approx(3.9, abs=0.3)
