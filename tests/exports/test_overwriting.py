"""What a command's --out may replace, and what it may not."""

import os
import shutil
import subprocess
import sys

import h5py
import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image
from runs.support import cheapen

import mocaptk
from helpers import TINY, contents, saved, tiny_settings
from mocaptk import InputError, files
from mocaptk.render.video.image_video import ImageVideo
from mocaptk.stages.export_video import write_video
from mocaptk.stages.match import match
from mocaptk.stages.record import record

ENV = "toys:Taught-v0"


@pytest.fixture(scope="module", autouse=True)
def _short_checks():
    with pytest.MonkeyPatch.context() as patch:
        cheapen(patch)
        yield


def project(folder, walk, method="track", **options):
    """A recording from another rig than the character's, its store, and a run on it."""
    file = saved(walk, folder / "walk.bvh")
    file.write_text(file.read_text().replace("JOINT ", "JOINT actor_"))
    mocaptk.ingest(file, folder / "store", **options)
    mocaptk.build_index(folder / "store")
    settings = tiny_settings(method)
    mocaptk.train(method, folder / "run", store=folder / "store", samples=1, settings=settings)
    return file, folder / "store", folder / "run"


@pytest.fixture(scope="module")
def made(walk, tmp_path_factory):
    return project(tmp_path_factory.mktemp("project"), walk, "calm")


@pytest.fixture(
    params=["export store", "export run", "match", "puppet", "video of store", "video of run"]
)
def write(request, made):
    """Each command that writes a character's motion, as a function of its --out."""
    _, store, run = made

    def save(out):
        puppet = mocaptk.load_puppet(run)
        puppet.step(puppet.encode(puppet.styles[0]))
        puppet.save(out)

    suffix = ".png" if "video" in request.param else ".bvh"
    return suffix, {
        "export store": lambda out: mocaptk.export(store, out),
        "export run": lambda out: mocaptk.export(run, out, seconds=0.1),
        "match": lambda out: match(store, "eight", out),
        "puppet": save,
        "video of store": lambda out: mocaptk.export_video(store, out, seconds=0.1),
        "video of run": lambda out: mocaptk.export_video(run, out, seconds=0.1),
    }[request.param]


def test_no_spelling_or_copy_of_a_recording_is_replaced(made, write, tmp_path):
    (file, _, _), (suffix, command) = made, write
    link, hard, copy = (tmp_path / f"{name}{suffix}" for name in ("link", "hard", "copy"))
    link.symlink_to(file)
    hard.hardlink_to(file)
    shutil.copy(file, copy)
    (tmp_path / "folder").symlink_to(file.parent)
    outs = [link, hard, copy, tmp_path / "absent" / ".." / copy.name]
    outs += [file, os.path.relpath(file), tmp_path / "folder" / file.name] * (suffix == ".bvh")
    before = contents(tmp_path), contents(file.parent)
    for out in outs:
        with pytest.raises(InputError, match="recording that walk was ingested from"):
            command(out)
    assert (contents(tmp_path), contents(file.parent)) == before


def test_nothing_is_written_inside_any_store(made, write, own_store, tmp_path):
    suffix, command = write
    (tmp_path / "link").symlink_to(next(own_store.glob("segment-*")))
    for folder in (made[1], own_store / "new" / "deep", tmp_path / "link"):
        with pytest.raises(InputError, match="inside the store"):
            command(folder / f"a{suffix}")
        assert not (folder / f"a{suffix}").exists()


def test_an_earlier_export_is_replaced(made, write, tmp_path):
    suffix, command = write
    earlier = mocaptk.export_video if suffix == ".png" else mocaptk.export
    earlier(made[1], out := tmp_path / f"walk{suffix}", seconds=0.5)
    before = out.read_bytes()
    command(out)
    assert out.read_bytes() != before
    assert list(tmp_path.iterdir()) == [out]


def test_a_run_s_files_and_a_command_s_inputs_are_kept(made, tmp_path):
    _, store, run = made
    (tmp_path / "link.npz").symlink_to(run / "clips.npz")
    for out in (run / "clips.npz", tmp_path / "link.npz", run / "character.npy"):
        with pytest.raises(InputError, match="part of a run"):
            mocaptk.export(store, out)
    (path := tmp_path / "path.bvh").write_text("x,y\n0,0\n1,0\n")
    with pytest.raises(InputError, match="an input of the command"):
        match(store, path, path)
    with pytest.raises(InputError, match="an input of the command"):
        mocaptk.export(run, path, script=path)
    (tmp_path / "folder.bvh").mkdir()
    with pytest.raises(InputError, match="not a file"):
        mocaptk.export(store, tmp_path / "folder.bvh")


def test_an_edited_recording_and_one_of_another_store_are_kept(walk, tmp_path):
    _, _, run = project(tmp_path / "own", walk)
    mocaptk.ingest(file := saved(walk.mirrored(), tmp_path / "other.bvh"), tmp_path / "store")
    saved(walk.take(slice(20)), file)
    with pytest.raises(InputError, match="other was ingested from"):
        mocaptk.export(run, file, store=tmp_path / "store", clip="other")


@pytest.mark.parametrize("options", [{}, {"unit": "cm"}], ids=["detected", "given"])
def test_a_run_whose_store_has_gone_keeps_its_recording(walk, tmp_path, options):
    file, store, run = project(tmp_path, walk, **options)
    shutil.rmtree(store)
    outs = file, shutil.copy(file, tmp_path / "copy.bvh")
    for out in outs:
        with pytest.raises(InputError, match="is a recording that"):
            mocaptk.export(run, out)
    for seconds in (0.1, 0.2):
        mocaptk.export(run, tmp_path / "source.bvh", seconds=seconds, skeleton="source")
    (run / "recordings.npz").unlink()  # only the hashes in its settings are left
    for out in outs:
        with pytest.raises(InputError, match=f"{'may be' if options else 'is'} a recording that"):
            mocaptk.export(run, out)
    for suffix in (".bvh", ".glb", ".npy", ".npz"):
        mocaptk.export(run, out := tmp_path / f"a{suffix}", seconds=0.1)
        before = out.read_bytes()
        mocaptk.export(run, out, seconds=0.2)
        assert out.read_bytes() != before


def test_record_replaces_only_its_own_hdf5(tmp_path):
    record("expert", out := tmp_path / "a.hdf5", env=ENV, episodes=12)
    assert record("expert", out, env=ENV, episodes=2)["episodes"] == 2
    ours = out.read_bytes()
    for change in (
        lambda file: file.attrs.update(author="me"),
        lambda file: file.update(notes=[1]),
        lambda file: file["episode_1"].update(labels=[1]),
        lambda file: file.attrs.clear(),
    ):
        out.write_bytes(ours)
        with h5py.File(out, "a") as file:
            change(file)
        before = out.read_bytes()
        with pytest.raises(InputError, match="did not write"):
            record("expert", out, env=ENV, episodes=1)
        assert out.read_bytes() == before
    out.write_bytes(before[:2000])
    with pytest.raises(InputError, match="did not write"):
        record("expert", out, env=ENV, episodes=1)


def test_record_keeps_the_demonstrations_that_its_run_learned_from(tmp_path):
    record("expert", out := tmp_path / "a.hdf5", env=ENV, episodes=2)
    mocaptk.ingest(out, store := tmp_path / "store")
    mocaptk.train("gail", tmp_path / "run", env=ENV, store=store, samples=1, settings=TINY)
    for cause in ("a was ingested from", "the run was trained on"):
        with pytest.raises(InputError, match=cause):
            record(tmp_path / "run", out, episodes=1)
        shutil.rmtree(store, ignore_errors=True)


def test_two_writers_of_one_file_each_leave_it_whole(tmp_path):
    out = tmp_path / ("n" * 250)
    with files.replacing(out) as first, first.open("wb", buffering=0) as stream:
        stream.write(b"first, ")
        files.write(out, "the second writer's")
        stream.write(b"finished")
        assert out.read_text() == "the second writer's"
    assert out.read_text() == "first, finished"
    assert list(tmp_path.iterdir()) == [out]


def test_the_next_writer_clears_up_after_a_killed_one(tmp_path):
    (out := tmp_path / "a.mp4").write_text("old")
    code = """if True:
        import os, pathlib, sys, mocaptk.files
        with mocaptk.files.replacing(pathlib.Path(sys.argv[1])) as partial:
            partial.write_text("half")
            os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", code, out], check=False).returncode == -9
    assert (out.read_text(), len(list(tmp_path.iterdir()))) == ("old", 2)
    files.write(out, "new")
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("suffix", [".mp4", ".gif", ".png"])
def test_a_cut_or_altered_video_is_made_again(tmp_path, suffix):
    random = np.random.default_rng(0)
    film = ImageVideo([np.full((40, 80, 3), shade, np.uint8) for shade in (0, 99, 200)], 10)
    write_video(film, out := tmp_path / f"a{suffix}")
    whole = out.read_bytes()
    flipped = bytearray(whole)
    flipped[random.integers(len(whole))] ^= 1
    for damaged in (whole[:-1], whole[: len(whole) // 2], b"", flipped):
        out.write_bytes(damaged)
        assert [write_video(film, out), write_video(film, out)] == [False, True]
    ffmpeg = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "warning", "-i", out, "-f", "null", "-"]
    assert subprocess.run(ffmpeg, capture_output=True, check=True).stderr == b""
    if suffix == ".png":
        with Image.open(out) as image:
            image.verify()
