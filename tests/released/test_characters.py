"""Stores and runs of imported characters, although the importer now writes other MJCF.

For each of its two MJCF files, the fixture holds what mocaptk 0.1.0 wrote on these commands:

    mocaptk ingest walk.bvh --store NAME.zarr --character NAME.xml
    mocaptk build-index NAME.zarr
    mocaptk train track --store NAME.zarr --run NAME --samples 160 --set hidden=4 \
        --set simulations=20 --set steps=8 --set minibatch=80

On `stubby`, that version took a twist link for the elbow, and added no bodies for the hands.
"""

import shutil

import pytest
from released import support

import mocaptk

SMALL = {"simulations": 20, "steps": 8, "minibatch": 80}


@pytest.fixture(params=["robot", "stubby"])
def name(request, tmp_path, monkeypatch):
    monkeypatch.chdir(support.unpack(support.FIXTURES / "characters-0.1.0.tar.xz", tmp_path))
    return request.param


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def new_store(name, path):
    mocaptk.ingest("walk.bvh", path, character=f"{name}.xml")
    mocaptk.build_index(path)
    return path


def test_a_run_takes_a_new_store_of_the_same_file_and_keeps_its_character(name, tmp_path):
    held = (tmp_path / name / "character.xml").read_text()
    store = new_store(name, "new.zarr")
    assert mocaptk.open_store(store).character.mjcf != held
    assert support.result("evaluate", name, "--store", store)["clips"]
    assert mocaptk.train("track", name, store=store, samples=320)["samples"] == 320
    assert (tmp_path / name / "character.xml").read_text() == held
    mocaptk.train("track", "next", store=store, init=name, samples=160, settings=SMALL)
    assert support.plan(tmp_path / "next")["init"]["samples"] > 0


def test_a_run_refuses_a_store_of_another_mechanism(name, tmp_path):
    edit(tmp_path / f"{name}.xml", 'range="-150 150"', 'range="-100 150"')
    with pytest.raises(mocaptk.InputError, match="is not the run's"):
        mocaptk.evaluate(name, store=new_store(name, "new.zarr"))


def test_the_same_file_adds_clips_to_the_character_that_the_store_holds(name, tmp_path):
    store, held = f"{name}.zarr", (tmp_path / name / "character.xml").read_text()
    mocaptk.ingest(shutil.copy("walk.bvh", "again.bvh"), store, character=f"{name}.xml")
    opened = mocaptk.open_store(store)
    assert (opened.characters, opened.character.mjcf) == ([name], held)
    assert opened.reference("again").frames == opened.reference("walk").frames


def test_an_edited_file_is_still_another_character(name, tmp_path):
    weaker = {
        "robot": ('gear="130"', 'gear="99"'),
        "stubby": ("<joint", '<joint actuatorfrcrange="-9 9"'),
    }
    edit(tmp_path / f"{name}.xml", *weaker[name])
    mocaptk.ingest("walk.bvh", f"{name}.zarr", character=f"{name}.xml")
    assert mocaptk.open_store(f"{name}.zarr").characters == [name, f"{name}_2"]
