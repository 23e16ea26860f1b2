"""What a new user needs from the command line: help, a verdict, and the next command."""

import csv
import json
import os
import re
import shlex
import shutil
from dataclasses import fields
from importlib.metadata import version

import numpy as np
import pytest
import torch
from characters import dataset_of
from PIL import Image
from typer.main import get_command
from typer.testing import CliRunner

import mocaptk
from helpers import TINY, command
from mocaptk.cli.main import app
from mocaptk.methods import METHODS
from mocaptk.retarget.quality import QUALITY_LIMITS
from mocaptk.runs.integrity import verify_run
from mocaptk.settings import described, updated

COMMANDS = get_command(app).commands
STICK = (
    "HIERARCHY\nROOT stick\n{\nOFFSET 0 0 0\nCHANNELS 3 Zrotation Xrotation Yrotation\n"
    "End Site\n{\nOFFSET 0 1 0\n}\n}\nMOTION\nFrames: 3\nFrame Time: 0.1\n0 0 0\n1 0 0\n2 0 0\n"
)


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def suggested(result):
    """The words of the next command, which must parse."""
    assert result.exit_code == 0, result.output
    verdict, _, line = result.stderr.splitlines()[-1].partition(" Next: mocaptk ")
    assert verdict.endswith(".")
    name, *words = shlex.split(line)
    COMMANDS[name].make_context(name, list(words))
    return [name, *words]


@pytest.fixture(scope="module")
def runs(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, noise in (("$a_$", 0.1), ("b", 0.2)):
        settings = TINY | {"noise": noise}
        mocaptk.train(
            "track", folder / name, store=store, clips="*walk", samples=320, settings=settings
        )
    return folder


def test_the_version_is_the_package_s():
    assert invoke("--version").stdout == f"mocaptk {version('mocaptk')}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_ends_with_an_example_that_parses(name):
    example = shlex.split(invoke(name, "--help").stdout.strip().splitlines()[-1])
    assert example[:3] == ["Example:", "mocaptk", name]
    COMMANDS[name].make_context(name, example[3:])


@pytest.mark.parametrize("name", METHODS)
def test_a_method_s_help_lists_its_defaults_as_they_would_be_typed(name):
    shown, defaults = invoke("train", "--run", "r", name, "--help").stdout, METHODS[name].defaults
    assert shown.strip().splitlines()[-1].startswith(f"Example: mocaptk train {name} --")
    listed = dict(re.findall(r"^  ([\w.]+)=(\S*)", shown, re.MULTILINE))
    assert {key.removesuffix(".NAME") for key in listed} == {f.name for f in fields(defaults)}
    assert updated(defaults, {k: v for k, v in listed.items() if "." not in k}) == defaults


@pytest.mark.parametrize("name", METHODS)
def test_help_explains_every_setting_and_what_changes_the_defaults(name):
    method = METHODS[name]
    assert [key for key, text in described(method.defaults).items() if text.startswith("(")] == []
    assert bool(method.other_defaults) == bool(method.choose_preset)


@pytest.mark.parametrize("name", ["mimic", "track", "amp", "steer"])
def test_the_defaults_in_help_are_those_of_a_plain_walk(name, store):
    method = METHODS[name]
    preset = method.preset_for(dataset_of(store, "*walk"), method.defaults)
    assert preset.settings == method.defaults
    assert preset.samples == pytest.approx(method.preset.samples, rel=0.2)


def test_help_for_a_misspelled_method_says_so():
    assert "Did you mean mimic" in invoke("train", "mimc", "--help").stdout


def test_a_setting_is_explained_by_its_docstring():
    assert "loop=true Imitate one cycle" in " ".join(
        invoke("train", "amp", "--help").stdout.split()
    )


def test_the_suggestions_lead_from_a_file_to_training(walk_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(walk_file, "my $walk.bvh")
    assert suggested(invoke("inspect", "my $walk.bvh"))[:3] == ["run", "mimic", "my $walk.bvh"]
    words = ["inspect", "my $walk.bvh", "--fps", "60"]
    for due in ("ingest", "build-index", "train"):
        words = suggested(invoke(*words))
        assert words[0] == due
    assert suggested(invoke("inspect", "motions.zarr")) == words
    assert mocaptk.open_store("motions.zarr").clips.fps[0] == 60


def test_a_store_with_nothing_to_train_on_is_not_sent_to_be_indexed(tmp_path):
    (stick := tmp_path / "stick.bvh").write_text(STICK)
    store = tmp_path / "s.zarr"
    assert suggested(invoke("ingest", stick, "--store", store))[0] == "ingest"
    trained = invoke("train", "mimic", "--store", store, "--clips", "st*", "--run", tmp_path / "r")
    assert "only clips that were not retargeted" in trained.stderr
    assert suggested(invoke("remove", store, "--clips", "stick"))[0] == "ingest"


def test_demonstrations_that_name_no_environment_are_asked_for_one(tmp_path):
    steps = {"obs": np.zeros((4, 3)), "actions": np.zeros((4, 1)), "rewards": np.zeros(4)}
    for name in "ab":
        np.savez(tmp_path / name, **steps, episode_starts=np.arange(4) == 0)
    words = suggested(invoke("ingest", tmp_path, "--store", tmp_path / "s.zarr"))
    assert (words[:2], words[-4:]) == (["train", "bc"], ["--clips", "a", "--env", "ENV_ID"])


def test_a_store_of_muscles_is_sent_to_their_method(walk_file, tmp_path):
    mocaptk.ingest(walk_file, tmp_path / "s.zarr", character="myolegs")
    assert suggested(invoke("build-index", tmp_path / "s.zarr"))[:2] == ["train", "muscle"]


def test_the_wrong_kind_of_path_is_named_with_its_cure(runs, store, walk_file, tmp_path):
    video = "--out", tmp_path / "a.mp4"
    for cure, *words in [
        (str(runs / "b"), "evaluate", runs),
        (str(runs / "b"), "verify", runs),
        ("It is a store", "evaluate", store),
        ("mocaptk simulate", "export-video", walk_file, *video),
        ("takes no store or run", "simulate", store, *video),
        ("takes no store or run", "simulate", runs / "b", *video),
        ("no such store or run", "inspect", runs / "b", runs / "c"),
    ]:
        result = invoke(*words)
        assert (result.exit_code, cure in result.stderr) == (1, True), result.stderr


def test_other_commands_suggest_one_that_replaces_no_file(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mp4").touch()
    exported = invoke("export", store, "--clip", "synthetic_walk", "--out", "a.npz")
    assert suggested(exported)[2:] == ["--out", "a-2.mp4", "--clip", "synthetic_walk"]
    found = invoke("search", store, "--clip", "synthetic_walk", "--time", 1)
    assert suggested(found)[0] == "export-video"
    assert suggested(invoke("verify", store)) == ["inspect", str(store)]


def test_a_run_that_falls_says_so_and_how_to_go_on(runs):
    run = runs / "b"
    for words in (["train", "track", "--run"], ["evaluate", "--episodes", 2], ["inspect"]):
        result = invoke(*words, run)
        assert "It has not learned yet: survival is 0%" in result.stderr.splitlines()[-1]
        assert suggested(result) == ["train", "track", "--run", str(run), "--samples", "640"]
        assert json.loads(invoke(*words, run, "--json").stdout)["verdict"]["passed"] is False
    other = invoke("evaluate", run, "--episodes", 1, "--clips", "*run", "--strict")
    assert "That is on the chosen clips. The physics was strict." in other.stderr
    assert suggested(other)[:4] == ["train", "track", "--init", str(run)]


def test_the_last_evaluation_is_the_last_row_of_the_metrics(runs):
    *earlier, last = csv.DictReader((runs / "b" / "metrics.csv").read_text().splitlines())
    figures = torch.load(runs / "b" / "best.pt")["figures"]
    assert (last["samples"], float(last["pose_error_mm"])) == ("320", figures["pose_error_mm"])
    assert [row["pose_error_mm"] for row in earlier] == [""]
    assert json.loads(invoke("inspect", runs / "b", "--json").stdout)["best"] == figures
    assert not verify_run(runs / "b")["damaged"]


def test_runs_are_compared_in_a_table_and_a_plot(runs, store):
    shown = invoke("inspect", runs / "$a_$", runs / "b")
    assert re.search(r"^--set noise +0\.1 +0\.2$", shown.stdout, re.MULTILINE)
    assert re.search(r"^samples +320 +320$", shown.stdout, re.MULTILINE)
    assert "--set hidden" not in shown.stdout
    colours = Image.open(runs / "$a_$" / "comparison.png").convert("RGB").getcolors(1 << 16)
    assert {(31, 119, 180), (255, 127, 14)} <= {colour for _, colour in colours}
    refused = invoke("inspect", runs / "b", store)
    assert (refused.exit_code, "only runs are compared" in refused.stderr) == (1, True)


def test_inspect_imports_only_what_its_argument_needs(runs, store):
    for path in (runs / "b", store):
        done = command("inspect", path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert (done.returncode, "typer" in imported) == (0, True)
        assert not imported & {"torch", "mujoco", "numba", "scipy", "pandas", "zarr", "matplotlib"}
    assert set(QUALITY_LIMITS) <= set(mocaptk.open_store(store).clips.dropna(axis=1))


def test_inspect_runs_nothing_that_a_checkpoint_names(runs, tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    run = shutil.copytree(runs / "b", tmp_path / "run")
    torch.save({"networks": Maker(), "samples": 1}, run / "best.pt")
    assert "best.pt is missing or damaged" in invoke("inspect", run).stderr
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("pattern", ["st*", "stick", "st*@0:1"])
def test_a_pattern_of_clips_that_were_not_retargeted_says_why(own_store, tmp_path, pattern):
    (tmp_path / "stick.bvh").write_text(STICK)
    mocaptk.ingest(tmp_path / "stick.bvh", own_store)
    with pytest.raises(mocaptk.InputError, match=r"only clips that were not retargeted.*because"):
        mocaptk.train("track", tmp_path / "run", store=own_store, clips=pattern)
