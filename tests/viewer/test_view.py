"""The `view` command and exported pages, as far as they can be tested without a browser."""

import importlib.util
import json
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from unittest.mock import MagicMock
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
import torch
from legged import write_robot
from typer.testing import CliRunner

import mocaptk
from helpers import MOCAPTK
from mocaptk import progress
from mocaptk.character.robot.importer import import_robot
from mocaptk.cli.main import app
from mocaptk.stages.view import view
from mocaptk.viewer import server
from mocaptk.viewer.figures import CharacterFigure
from mocaptk.viewer.scene import Scene
from mocaptk.viewer.steering import Destination, StyleMixer
from mocaptk.viewer.store import distinct
from mocaptk.viewer.timeline import Note


def refusal(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (1, "")
    return result.stderr


@contextmanager
def loaded(path):
    with view(path, port=0) as page:
        for _ in range(3):
            page.work()
            page.tick(0)
        yield page


def test_it_prints_its_address_listens_on_loopback_and_stops_at_ctrl_c(walk_file):
    with subprocess.Popen(
        [MOCAPTK, "view", walk_file, "--port", "0", "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            address = json.loads(process.stdout.readline())["address"]
            assert urlsplit(address).hostname == "127.0.0.1"
            assert b"<html" in build_opener(ProxyHandler({})).open(address).read()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60) == ("", "")
        finally:
            process.kill()
    assert process.returncode == 0


def test_another_host_gets_a_warning(monkeypatch):
    """Nothing listens, so that no port is exposed."""
    monkeypatch.setattr(progress, "say", (said := []).append)
    monkeypatch.setattr(socket, "create_server", MagicMock())
    monkeypatch.setattr(server, "_Server", MagicMock())
    probe = socket.create_server.return_value.__enter__.return_value
    for host, warnings in (("127.0.0.2", 0), ("::1", 0), ("0.0.0.0", 1)):
        probe.getsockname.return_value = host, 0
        with server.listening(host):
            assert sum("no password" in each for each in said) == warnings


def test_a_busy_port_is_refused(walk_file):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert f"Port {port} is in use" in refusal("view", walk_file, "--port", port)


def test_a_missing_extra_is_named(store, tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install viser" in refusal("view", store)
    assert "pip install viser" in refusal("export-video", store, "--out", tmp_path / "a.html")


def test_bad_input_is_refused_before_any_address_is_printed(store, runs, tmp_path):
    (tmp_path / "cut.bvh").write_text("HIERARCHY\nROOT hips\n{")
    broken = shutil.copytree(runs / "track", tmp_path / "runs" / "broken")
    (broken / "best.pt").write_bytes(b"no checkpoint")
    for words, cause in (
        ([tmp_path / "cut.bvh"], "cut.bvh"),
        ([tmp_path / "none.bvh"], "none.bvh"),
        ([runs / "files"], "neither a store nor a run"),
        ([runs], "it holds several runs"),
        ([broken.parent], "best.pt is missing or damaged"),
        ([store, "--fps", 30], "are for a file"),
        ([store, "--character", "nobody"], "it has no character 'nobody'"),
    ):
        assert cause in refusal("view", *words, "--port", 0)


@pytest.mark.parametrize("name", ["amp", "amp-heading", "calm", "carry", "steer", "bc"])
def test_a_run_plays_in_real_time(runs, name):
    with loaded(runs / name) as page:
        page.tick(0.301)
        assert ">0.3 s. " in page._status.content
        assert not page._error.content


def root_of(page):
    """Of the figure that is drawn last, as the page has it."""
    return page.tickers[0].__self__._live._actors[-1].figure.body._bodies[1].position.copy()


def push_over(page):
    live = page.tickers[0].__self__._live
    live._impulse.value = live._impulse.max
    live._push("Left")


@pytest.mark.parametrize("name", ["steer", "direct"])
def test_a_steered_character_gets_up_and_its_policy_takes_over(runs, name):
    with loaded(runs / name) as page:
        push_over(page)
        roots = [root_of(page)]
        while len(roots) < 10 or "gets it up" in page._status.content:
            page.tick(0.1)
            roots.append(root_of(page))
        assert "Click on the floor" in page._status.content
        heights = np.array(roots)[:, 2]
        assert heights.min() < 0.3 < 0.8 < heights[-1]
        assert np.linalg.norm(np.diff(roots, axis=0), axis=1).max() < 0.8  # it never jumps


@pytest.mark.parametrize("name", ["muscle", "carry"])
def test_a_character_that_cannot_get_up_drops_to_the_floor(runs, name):
    with loaded(runs / name) as page:
        push_over(page)
        page.tick(2.2)
        assert "It fell." in page._status.content
        assert root_of(page)[2] < 0.35


def test_a_character_that_strays_from_its_place_is_called_back(store):
    with view(store, port=0) as page:
        destination = Destination(page)
        assert destination.ahead(5j) is None
        page.scene.floor_point = lambda click: 3 + 0j
        destination._choose(None)
        assert [destination.ahead(x) for x in (0, 2.4, 2.6, 3.9, 4.1, 3.6)] == [
            3,
            3,
            None,
            None,
            3,
            3,
        ]


def test_speed_blends_only_gaits_that_go_forwards(store):
    velocities = {"stand": 0, "back": -0.8, "sneak": 0.6, "side": 1j, "walk": 1.4, "run": 3}
    velocity = torch.tensor(list(velocities.values()))
    skills = MagicMock(velocity=velocity, speeds=velocity.abs(), by_style=lambda values: values)
    skills.styles.names = list(velocities)
    with view(store, port=0) as page:
        mixer = StyleMixer(page, skills, has_speed=True)
        assert mixer.style == mixer.easiest == "walk"
        mixer._set_speed(1)
        np.testing.assert_allclose(
            mixer.blend(torch.eye(6))[0] ** 2, [0, 0, 0.5, 0, 0.5, 0], atol=1e-6
        )


def test_a_slow_stretch_is_one_similar_moment():
    nearest = [*(("a", 1 + n / 10) for n in range(30)), ("b", 1), ("a", 9), ("b", 1.3), ("b", 1.6)]
    matches = [{"clip": clip, "time": time} for clip, time in nearest]
    assert distinct(("a", 1), matches) == [("b", 1), ("a", 9)]


def test_robots_have_their_maker_s_meshes_and_stand_clear_of_each_other(tmp_path):
    path, shell = write_robot(tmp_path, 4), tmp_path / "shell.obj"
    sides = "f 2 6 9\nf 6 8 9\nf 8 4 9\nf 4 2 9"  # a dent, which the hull's 12 faces do not have
    shell.write_text(
        shell.read_text().replace("f 2 6 8 4", sides).replace("f 1 2 4 3", "v 0.4 0 0\nf 1 2 4 3")
    )
    robot = import_robot(path)[0]
    with server.listening() as listener:
        scene = Scene(listener)
        pair = [CharacterFigure(scene, label, robot) for label in ("reference", "simulated")]
        scene.arrange([(figure, 0j) for figure in pair])
        assert len(next(iter(pair[0].body._meshes.values())).faces) == 14
        apart = np.linalg.norm(pair[0].node.position - pair[1].node.position)
        assert apart > np.ptp(robot.rest.positions[:, 0])


@pytest.mark.parametrize(
    ("warning", "times"),
    [
        ("Tracking drops out at 0.5 s (until 0.9 s), 2.0 s and 4 more times.", [0.5, 2.0]),
        ("The body is off the floor from 0.1 to 1.3 s, as if on a slope.", [0.1]),
        ("The root jerks at up to 250 m/s^2, most at 12.4 s, which no body can do.", [12.4]),
        ("The jump at 1.5 s falls at 2.4 g. Feet slide at 0.30 m/s for 1.2 s.", [1.5]),
    ],
)
def test_a_warning_s_times_are_found(warning, times):
    assert Note.of(warning).times == times


@pytest.mark.parametrize("name", ["carry", "her", "ppo"])
def test_a_page_holds_the_episode_of_a_video(runs, name, tmp_path):
    page = mocaptk.export_video(runs / name, tmp_path / "a.html", seconds=0.2)
    video = mocaptk.export_video(runs / name, tmp_path / "a.png", seconds=0.2)
    assert page | {"out": video["out"]} == video
    assert mocaptk.export_video(runs / name, tmp_path / "a.html", seconds=0.2)["unchanged"]
    with pytest.raises(mocaptk.InputError, match="Leave out --camera"):
        mocaptk.export_video(runs / name, tmp_path / "a.html", cameras="side")
