import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import mocaptk
from helpers import ROBOT, command, contents
from mocaptk.cli.main import app


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def imports(*arguments):
    report = command(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return {line.split("|")[-1].strip() for line in report.splitlines()}


def test_help_and_ingest_import_only_what_they_need(walk_file, tmp_path):
    for_help = imports("--help")
    assert "typer" in for_help
    assert not for_help & {"torch", "mujoco", "numba", "numpy", "dask"}
    for_ingest = imports("ingest", walk_file, "--store", tmp_path / "s")
    assert not for_ingest & {"torch", "pandas", "dask"}


def test_every_public_name_exists():
    code = "from mocaptk import *; print(train.__module__)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"mocaptk.stages.train"
    assert all(getattr(mocaptk, name).__doc__ for name in mocaptk.__all__)


@pytest.mark.parametrize("as_json", [[], ["--json"]])
def test_every_command_prints_text_or_one_object(walk_file, tmp_path, as_json):
    store, run = tmp_path / "s", tmp_path / "r"
    for key, *words in [
        ("stored", "ingest", walk_file, "--store", store, "--mirror"),
        ("removed", "remove", store, "--clips", "*mirror"),
        ("loop", "build-index", store),
        ("distance", "search", store, "--clip", "synthetic_walk", "--time", 1),
        (
            "samples",
            "train",
            "track",
            "--run",
            run,
            "--store",
            store,
            "--samples",
            9,
            "--set",
            "hidden=8,8",
        ),
        ("foot_slide", "evaluate", run, "--episodes", 2),
        ("a.npz", "export", store, "--out", tmp_path / "a.npz"),
        ("a.png", "export-video", run, "--out", tmp_path / "a.png"),
        ("left_shin", "inspect", walk_file),
        ("left_calf", "inspect", ROBOT),
        ("limb_error_deg", "inspect", store),
        ("train_seconds", "inspect", run),
    ]:
        result = invoke(*words, *as_json)
        assert (result.exit_code, key in result.stdout) == (0, True), result.output
        assert not as_json or isinstance(json.loads(result.stdout), dict)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("inspect nothing.bvh", 1, "nothing.bvh"),
        ("build-index nothing", 1, "mocaptk ingest"),
        ("evaluate .", 1, "no run here"),
        ("export STORE --out a.npz", 1, "--clip"),
        ("export STORE --out a.xyz", 1, ".bvh"),
        ("export STORE --out a.onnx", 1, "no policy"),
        ("export-video STORE --out a.mp4 --seconds 1e9", 2, "at most 600"),
        ("ingest a.bvh --store s --unit furlong", 2, "not a unit"),
        ("run dmeo --out d", 1, "Did you mean demo"),
        ("train track --run r", 1, "--store"),
        ("train track --run r --set noise", 2, "KEY=VALUE"),
        ("train trak --run r", 2, "Did you mean track"),
        ("ingest", 2, "Missing"),
    ],
)
def test_mistakes_get_a_message_and_leave_nothing(
    store, tmp_path, monkeypatch, words, status, message
):
    monkeypatch.chdir(tmp_path)
    result = invoke(*(store if word == "STORE" else word for word in words.split()))
    assert (result.exit_code, message in result.stderr) == (status, True), result.output
    assert not list(tmp_path.iterdir())


def test_one_refused_file_fails_the_command_but_not_the_others(walk_file, tmp_path):
    (tmp_path / "bad.bvh").write_text("")
    result = invoke("ingest", tmp_path / "bad.bvh", walk_file, "--store", tmp_path / "s", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["stored"], len(report["refused"])) == (
        1,
        ["synthetic_walk"],
        1,
    )


def test_a_recipe_runs_every_stage_once(walk_file, tmp_path):
    (tmp_path / "my walk.bvh").write_bytes(walk_file.read_bytes())
    text = '[ingest]\npaths = ["my walk.bvh"]\n[train]\nsamples = 4e3\n[video]\nseconds = 0.2\n'
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    words = "run", tmp_path / "mine.toml", "--out", tmp_path / "out"
    first = invoke(*words)
    assert first.stdout.splitlines()[-1] == str(tmp_path / "out" / "video.mp4")
    assert first.stderr.splitlines()[-1].startswith("It has not learned yet: survival is")
    described = json.loads(invoke("inspect", tmp_path / "out", "--json").stdout)
    assert (described["run"], described["samples"]) == (str(tmp_path / "out" / "run"), 4000)
    before = contents(tmp_path / "out")
    assert json.loads(invoke(*words, "--json").stdout)["evaluation"]["samples"] == 4000
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize(
    "text",
    [
        "[trian]",
        "train = 3",
        "[train]\nsamples = 'many'",
        "[train]\nmethod = 'x'",
        "[video]\nseconds = -1",
    ],
)
def test_a_bad_recipe_is_refused_before_any_work(tmp_path, text):
    (tmp_path / "bad.toml").write_text(text)
    result = invoke("run", tmp_path / "bad.toml", "--out", tmp_path / "out")
    assert (result.exit_code, "bad.toml" in result.stderr) == (1, True)
    assert not (tmp_path / "out").exists()


def test_ingest_prints_a_repeated_warning_once(walk_file, tmp_path):
    for name in ("a.c3d", "b.c3d", "c.c3d", "d.c3d", "e.c3d", "a.blend"):
        (tmp_path / name).touch()
    words = "ingest", tmp_path, walk_file, "--store", tmp_path / "s", "--workers", 1
    many, one = (line for line in invoke(*words).stderr.splitlines() if "warning:" in line)
    assert f"{tmp_path / 'c.c3d'} and 2 more: A .c3d file is not read" in many
    assert one.startswith(f"warning: {tmp_path / 'a.blend'}: A .blend file")
    assert len(json.loads(invoke(*words, "--json").stdout)["warnings"]) == 6
