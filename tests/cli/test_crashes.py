"""Kills, Ctrl-C and a full disk."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
import torch

import mocaptk
from helpers import MOCAPTK, TINY, command, contents, saved
from mocaptk.runs.integrity import verify_run
from mocaptk.store.root import editing


def crashes(work, folder, monkeypatch):
    """Run `work` once, and yield the folder as a kill at each of its writes would have left it."""
    copies, counter = [], itertools.count()

    def copying(function):
        def wrapped(*arguments, **options):
            copy = folder.with_name(f"{folder.name}-{next(counter)}")
            with suppress(shutil.Error):  # a file may be renamed while this copies
                copies.append(shutil.copytree(folder, copy))
            return function(*arguments, **options)

        return wrapped

    with monkeypatch.context() as patch:
        for name in ("replace", "link"):
            patch.setattr(os, name, copying(getattr(os, name)))
        work(folder)
    assert len(copies) > 3
    return copies


def test_ingest_and_index_finish_after_a_kill_at_any_write(walk, tmp_path, monkeypatch):
    monkeypatch.setattr("mocaptk.stages.ingest._SEGMENT_FILES", 1)
    paths = [saved(walk.take(slice(n, 40)), tmp_path / f"{n}.bvh") for n in range(2)]

    def work(store):
        mocaptk.ingest(paths, store)
        mocaptk.build_index(store)

    def swept(store):
        with editing(store):
            return {path.relative_to(store): held for path, (held, _) in contents(store).items()}

    # Between two commits, all that a kill leaves is swept to the same store, so two stand for all.
    between_commits = {}
    for store in crashes(work, tmp_path / "s", monkeypatch):
        root = store / "zarr.json"
        between_commits.setdefault(root.exists() and root.read_bytes(), []).append(store)
    chosen = set()
    for stores in between_commits.values():
        chosen |= {stores[0], stores[-1]}
        left = [swept(store) for store in stores[:-1]]
        assert all(each == left[0] for each in left)
    assert len(between_commits) == 5

    for store in sorted(chosen):
        committed = mocaptk.open_store(store).names if (store / "zarr.json").exists() else []
        assert mocaptk.ingest(paths, store)["unchanged"] == committed
        mocaptk.build_index(store)
        opened = mocaptk.open_store(store)
        assert [opened.motion(name).frames for name in opened.index.clips] == [40, 39]
        assert len(list(store.iterdir())) == 5


def latest(run):
    return torch.load(run / "checkpoint.pt")["learner"]


def test_training_finishes_the_same_after_a_kill_at_any_write(store, tmp_path, monkeypatch):
    monkeypatch.setattr("mocaptk.runs.trainer._SAVE_SECONDS", 0)

    def work(run):
        mocaptk.train("track", run, store=store, samples=320, settings=TINY)

    for run in crashes(work, tmp_path / "run", monkeypatch):
        assert not (run / "best.pt").exists() or not verify_run(run)["damaged"]
        work(run)
        torch.testing.assert_close(latest(run), latest(tmp_path / "run"), rtol=0, atol=0)
        assert sorted(os.listdir(run)) == sorted(os.listdir(tmp_path / "run"))  # noqa: PTH208
        assert len((run / "metrics.csv").read_text().splitlines()) == 3


def start(words, ready, program=(MOCAPTK,)):
    process = subprocess.Popen(
        [*program, *map(str, words)], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    while not ready():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    return process


def test_ctrl_c_saves_and_a_kill_frees_the_lock(store, tmp_path):
    run = tmp_path / "run"
    words = ["train", "track", "--run", run, "--store", store, "--clips", "*walk"]
    words += ["--checkpoint-every", 2000]
    first = start(words, (run / "checkpoints" / "000004000.pt").exists)
    with pytest.raises(mocaptk.MocaptkError, match="another mocaptk command"):
        mocaptk.train("track", run)
    first.send_signal(signal.SIGINT)
    assert "Interrupted" in first.communicate()[1]
    samples = latest(run)["samples"]
    assert samples >= 4000

    second = start(words, (run / "checkpoints" / f"{samples + 2000:09}.pt").exists)
    second.kill()
    second.communicate()
    for folder in (run, tmp_path / "whole"):
        mocaptk.train("track", folder, store=store, clips="*walk", samples=samples + 4000)
    torch.testing.assert_close(latest(run), latest(tmp_path / "whole"), rtol=0, atol=0)


def test_workers_end_with_an_interrupted_or_killed_ingest(walk, tmp_path):
    path = saved(walk.take(slice(20)), tmp_path / "in" / "0.bvh")
    for number in range(1, 12):
        shutil.copy(path, path.with_stem(str(number)))
    code = "import mocaptk.stages.ingest as stage; stage._SEGMENT_FILES = 1"
    program = sys.executable, "-c", f"{code}; from mocaptk.cli.main import main; main()"
    words = ["ingest", path.parent, "--store", tmp_path / "s", "--workers", 2]
    process = start(words, (tmp_path / "s" / "zarr.json").exists, program)
    time.sleep(0.3)
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does, while the workers are starting
    complaint = process.communicate()[1]
    assert ("Interrupted" in complaint, "Traceback" in complaint) == (True, False)
    before = set(tmp_path.glob("s/segment-*"))
    process = start(words, lambda: set(tmp_path.glob("s/segment-*")) - before, program)
    process.kill()
    process.communicate(timeout=60)  # the workers hold this pipe for as long as they live
    assert mocaptk.ingest(path.parent, tmp_path / "s")["stored"]
    assert len(mocaptk.open_store(tmp_path / "s").names) == 12


def test_a_full_disk_is_explained_and_loses_nothing(own_store, walk, walker, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    run, video = shutil.copytree(walker, tmp_path / "run"), tmp_path / "a.mp4"
    mocaptk.export_video(run, video, seconds=0.1)
    before = {path: path.read_bytes() for path in (video, run / "best.pt", run / "checkpoint.pt")}
    for words in (
        ["ingest", saved(walk.mirrored(), tmp_path / "new.bvh"), "--store", own_store],
        ["train", "track", "--run", run, "--samples", 302_000],
        ["export-video", run, "--out", video, "--seconds", 1],
    ):
        result = command(*words, preexec_fn=small_disk)
        assert (result.returncode, "the disk is full" in result.stderr) == (1, True), result.stderr
        assert "Traceback" not in result.stderr
    assert before == {path: path.read_bytes() for path in before}
    assert mocaptk.open_store(own_store).names == ["synthetic_run", "synthetic_walk"]
    assert not list(tmp_path.rglob(".partial*"))
