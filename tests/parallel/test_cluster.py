"""Ingest and indexing on a Dask cluster, whose every part listens on this machine alone."""

import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import zarr
from distributed import LocalCluster

import mocaptk
from helpers import saved
from mocaptk import MocaptkError
from mocaptk.errors import UsageError
from mocaptk.parallel import cluster as stage
from mocaptk.parallel.workers import editing_with, in_order
from mocaptk.stages.ingest import _adopt

DIES_WRITING = (
    "import os, mocaptk.files; mocaptk.files.flush = lambda path: os.kill(os.getpid(), 9)"
)


def local_cluster(workers=0, **options):
    """Its own workers are threads of this process."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=2,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, **options},
    )


@contextmanager
def worker(cluster, folder, prelude="pass"):
    """A process with two threads and its own working directory."""
    folder.mkdir(exist_ok=True)
    code = f"{prelude}; from distributed.cli.dask_worker import main; main()"
    words = [cluster.scheduler_address, "--host", "127.0.0.1", "--nthreads", "2"]
    words += ["--no-nanny", "--no-dashboard", "--local-directory", folder]
    with subprocess.Popen([sys.executable, "-c", code, *words], cwd=folder) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def library(walk, tmp_path, monkeypatch):
    """A relative path to several jobs' worth of files."""
    monkeypatch.setattr("mocaptk.stages.ingest._SEGMENT_FILES", 2)
    monkeypatch.setattr("mocaptk.stages.build_index._JOB_CLIPS", 2)
    monkeypatch.chdir(tmp_path)
    for n in range(5):
        saved(walk.take(slice(n, 100)), tmp_path / "in" / f"{n}.bvh")
    (tmp_path / "in" / "empty.bvh").write_text("")
    (tmp_path / "in" / "notes.txt").write_text("notes")
    steps = np.arange(8.0).reshape(1, 4, 2)
    np.savez(tmp_path / "in" / "expert.npz", obs=steps, acs=-steps)
    return "in"


def everything(path):
    """All that a store holds, whatever its parts are named. None may be left unlisted."""
    root = zarr.open(path, mode="r")
    table = root.attrs.asdict()
    parts = [*table["segments"], *table["demonstrations"].values(), *table["indexes"].values()]
    assert sorted(entry.name for entry in path.iterdir()) == sorted(
        [*parts, "root-copy", "zarr.json"]
    )
    held = [list(table["segments"].values()), list(table["demonstrations"]), table["characters"]]
    for part in parts:
        nodes = root[part].members(max_depth=None)
        arrays = {key: node[:].tobytes() for key, node in nodes if isinstance(node, zarr.Array)}
        held += [root[part].attrs.asdict(), arrays]
    return held


def test_the_store_is_the_local_one_though_a_worker_is_killed(library, tmp_path):
    def build(store, **options):
        return mocaptk.ingest(library, store, **options), mocaptk.build_index(store, **options)

    reports = build("here")
    assert reports[0]["refused"][0]["message"].startswith("in/empty.bvh: ")
    with ThreadPoolExecutor() as background, local_cluster() as cluster:
        built = background.submit(build, "there", scheduler=cluster.scheduler_address)
        with worker(cluster, tmp_path / "first", DIES_WRITING) as first:
            assert first.wait(60) == -signal.SIGKILL
        assert any(tmp_path.glob("there/segment-*"))
        assert mocaptk.open_store("there").names == []
        with pytest.raises(MocaptkError, match="another mocaptk command"):
            mocaptk.ingest(library, "there")
        with worker(cluster, tmp_path / "second"):
            assert built.result(60) == reports
    assert everything(tmp_path / "there") == everything(tmp_path / "here")


def test_a_task_that_kills_its_workers_is_named(library, tmp_path):
    with (
        local_cluster(allowed_failures=0) as cluster,
        worker(cluster, tmp_path / "worker", DIES_WRITING),
        pytest.raises(MocaptkError, match=r"every worker.*in/0\.bvh.*--memory-limit"),
    ):
        mocaptk.ingest(library, "s", scheduler=cluster.scheduler_address)
    assert sorted(path.name for path in (tmp_path / "s").iterdir()) == ["root-copy", "zarr.json"]


def test_a_worker_without_mocaptk_is_named(library, tmp_path):
    with (
        local_cluster() as cluster,
        worker(cluster, tmp_path / "worker", "import sys; sys.modules['mocaptk'] = None") as bare,
        pytest.raises(MocaptkError, match=rf"process {bare.pid}\) cannot import mocaptk.*Install"),
    ):
        mocaptk.ingest(library, "s", scheduler=cluster.scheduler_address)


def test_a_worker_with_another_version_is_refused(library, monkeypatch):
    guarded = stage._guarded
    monkeypatch.setattr(stage, "_guarded", lambda task, _, sizes: guarded(task, "99", sizes))
    with local_cluster(1) as cluster, pytest.raises(MocaptkError, match="Install mocaptk 99"):
        mocaptk.ingest(library, "s", scheduler=cluster.scheduler_address)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("a.bvh", lambda path: path.unlink()),
        ("a.bvh", lambda path: path.write_text("an older copy")),
        ("s", lambda path: shutil.rmtree(next(path.glob("mark-*")))),
    ],
)
def test_a_worker_must_see_the_same_files_and_store(name, spoil, tmp_path):
    (tmp_path / "a.bvh").write_text("motion")
    with (
        local_cluster() as cluster,
        editing_with(tmp_path / "s", None, cluster.scheduler_address) as (_, pool),
    ):
        result = pool.submit(int, [tmp_path / "a.bvh"], threading.Event())
        spoil(tmp_path / name)
        cluster.scale(1)
        with pytest.raises(MocaptkError, match=f"cannot read {tmp_path / name},.*shared file"):
            result()


def test_more_is_handed_out_once_workers_join(tmp_path):
    with (
        local_cluster(1) as cluster,
        editing_with(tmp_path / "s", None, cluster.scheduler_address) as (_, pool),
    ):
        before = pool.depth()
        cluster.scale(2)
        cluster.wait_for_workers(2)
        assert pool.depth() == 2 * before
        assert list(in_order(abs, range(0, -20, -1), pool)) == list(range(20))


def test_ctrl_c_keeps_what_was_begun_and_the_rest_follows(library, tmp_path, monkeypatch):
    def adopt_and_interrupt(root, models):
        if _adopt(root, models):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(stage.Cluster, "depth", lambda pool: 1)
    with local_cluster(1) as cluster:
        with monkeypatch.context() as patch:
            patch.setattr("mocaptk.stages.ingest._adopt", adopt_and_interrupt)
            with pytest.raises(KeyboardInterrupt):
                mocaptk.ingest(library, "s", scheduler=cluster.scheduler_address)
        report = mocaptk.ingest(library, "s", scheduler=cluster.scheduler_address)
    assert (report["unchanged"], report["stored"]) == (["0", "1", "2", "3"], ["4", "expert"])


def test_a_cluster_with_no_workers_is_given_up(library, monkeypatch):
    with local_cluster() as cluster:
        with monkeypatch.context() as patch:
            patch.setattr("mocaptk.progress.say", lambda _: signal.raise_signal(signal.SIGINT))
            with pytest.raises(KeyboardInterrupt):
                mocaptk.ingest(library, "s", scheduler=cluster.scheduler_address)
        monkeypatch.setattr(stage, "_VACANT_SECONDS", 0)
        with pytest.raises(MocaptkError, match=r"has no workers.*dask worker tcp://127"):
            mocaptk.ingest(library, "s", scheduler=cluster.scheduler_address)


def test_a_lost_scheduler_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(stage, "_CONNECT_SECONDS", 1)
    with (
        local_cluster() as cluster,
        editing_with(tmp_path / "s", None, cluster.scheduler_address) as (_, pool),
    ):
        result = pool.submit(int, [], threading.Event())
        cluster.close()
        with pytest.raises(MocaptkError, match="the scheduler was lost"):
            result()


@pytest.mark.parametrize("listens", [False, True])
def test_no_scheduler_leaves_no_store(listens, walk_file, tmp_path, monkeypatch):
    monkeypatch.setattr(stage, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(MocaptkError, match=f"{address}: no Dask scheduler answered"):
            mocaptk.ingest(walk_file, tmp_path / "s", scheduler=address)
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize("address", ["", "8786", "tcp://127.0.0.1", "http://127.0.0.1:1", 8786])
def test_a_malformed_address_is_wrong_usage(address, own_store):
    with pytest.raises(UsageError, match="tcp://HOST:PORT"):
        mocaptk.build_index(own_store, scheduler=address)


def test_workers_and_a_scheduler_exclude_each_other(own_store):
    with pytest.raises(UsageError, match="not both"):
        mocaptk.build_index(own_store, workers=1, scheduler="")


def test_a_missing_extra_gives_the_install_command(own_store, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MocaptkError, match=r"pip install 'dask\[distributed\]'"):
        mocaptk.build_index(own_store, scheduler="")
