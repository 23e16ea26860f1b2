"""Names as people have them: like globs, in either Unicode form, not UTF-8, or with controls."""

import json
import os
import unicodedata

import numpy as np
import pytest
from typer.testing import CliRunner

import mocaptk
from helpers import ROBOT, TINY, saved
from mocaptk import InputError
from mocaptk.cli.main import app
from mocaptk.runs.sources.clips import choose
from mocaptk.stages.remove import remove
from mocaptk.stages.search import search


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, color=True)


def test_repeating_a_removal_takes_no_other_clip(walk, tmp_path):
    for name in ("walk[1]", "walk1", "walk2", "w?lk2"):
        saved(walk.take(slice(10)), tmp_path / "in" / f"{name}.bvh")
    mocaptk.ingest(tmp_path / "in", store := tmp_path / "s")
    for name in ("walk[1]", "w?lk2"):
        assert remove(store, [name]) == {"removed": [name]}
        assert remove(store, [name]) == {"removed": []}
    assert remove(store, ["walk[12]"]) == {"removed": ["walk1", "walk2"]}
    assert remove(store, ["walk[12]", "walk1"]) == {"removed": []}
    with pytest.raises(InputError, match="no clip named"):
        remove(store, ["walk3"])


@pytest.mark.parametrize("forms", [("NFD", "NFC"), ("NFC", "NFD")])
def test_either_unicode_form_finds_the_other(walk, tmp_path, forms):
    name, typed = (unicodedata.normalize(form, "détour_걷기") for form in forms)
    saved(walk.take(slice(20)), tmp_path / name / f"{name}.bvh")
    np.savez(tmp_path / name / f"{name}2.npz", obs=np.ones((1, 4, 2)), acs=np.ones((1, 4, 1)))
    store = tmp_path / "s"
    assert mocaptk.ingest(tmp_path / typed / f"{typed}.bvh", store)["stored"] == [name]
    assert mocaptk.ingest(tmp_path / typed, store)["unchanged"] == [name]
    mocaptk.build_index(store)
    opened = mocaptk.open_store(store)
    assert opened.motion(typed).frames == 20
    assert len(opened.index.phase(typed)) == opened.reference(typed).frames
    assert len(opened.episodes(f"{typed}2")) == 1
    assert list(choose(opened, [typed, f"*{typed[1:]}", f"{typed}@0:"])) == [name, f"{name}@0:"]
    assert search(store, typed, 0, 1)["matches"][0]["clip"] == name
    (tmp_path / name / f"{name}.bvh").rename(tmp_path / name / f"{typed}.bvh")
    assert mocaptk.ingest(tmp_path / name, store)["stored"] == []
    assert remove(store, [typed]) == {"removed": [name]}


@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9"), "a\x1b[2J\x07\r\nb\x9b\u202e"])
def test_every_command_prints_an_odd_name_safely(walk, tmp_path, name):
    folder = tmp_path / name
    try:
        path = saved(walk.take(slice(20)), folder / f"{name}.bvh")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    path.write_bytes(path.read_bytes().replace(b"ROOT ", b"ROOT \x1b[31m"))
    (robot := tmp_path / f"{name}.xml").write_bytes(ROBOT.read_bytes())
    store, run = folder / "s", folder / "r"
    train = ["train", "track", "--run", run, "--store", store, "--clips", name, "--samples", 9]
    for status, *words in [
        (0, "ingest", path, "--store", store),
        (1, "ingest", folder / "none.bvh", "--store", store),
        (0, "build-index", store),
        (0, "inspect", store),
        (0, "inspect", path),
        (0, "verify", store),
        (0, "search", store, "--clip", name, "--time", 0),
        (1, "search", store, "--clip", name, "--time", 99),
        (0, "export", store, "--clip", name, "--out", folder / "out.npz"),
        (0, *train, *(f"--set={key}={value}" for key, value in TINY.items())),
        (0, "inspect", run),
        (0, "verify", run),
        (0, "ingest", path, "--store", store, "--character", robot),
        (0, "inspect", store),
    ]:
        text, as_json = invoke(*words), invoke(*words, "--json")
        assert (text.exit_code, as_json.exit_code) == (status, status), text.output
        assert json.loads(as_json.stdout)
        assert (text.output + as_json.output).replace("\n", "").isprintable()
        assert "\nb" not in text.stderr
    assert "\x1b[2J" not in invoke("inspect", store, name).output
    assert invoke("remove", store, "--clips", name).exit_code == 0
    (run / "settings.toml").unlink()
    assert (
        json.loads(invoke("verify", run, "--json").stdout)["damaged"][0]["part"] == "settings.toml"
    )
