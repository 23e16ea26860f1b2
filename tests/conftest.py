import fcntl
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from released.box_clips import write_box_clips

import mocaptk
from mocaptk.character.character import default_character
from mocaptk.stages.ingest.samples import write_samples

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # its pool would spin on the cores of the tests that run beside these


def pytest_collection_modifyitems(items):
    """The slow ones go first, so that the workers finish together."""
    items.sort(key=lambda item: item.path.parent.name not in ("stages", "sim", "cli", "external"))


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("MOCAPTK_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no real recordings at {folder}; set MOCAPTK_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Gives a folder that pytest's workers share, locked while one of them makes what is in it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    @contextmanager
    def folder(name):
        with (base / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield base / name

    return folder


@pytest.fixture(scope="session")
def character():
    return default_character()


@pytest.fixture(scope="session")
def walk_file(shared):
    """The synthetic walk, in a folder with the synthetic run."""
    with shared("samples") as path:
        return write_samples(path, "walk")


@pytest.fixture(scope="session")
def walk(walk_file):
    return mocaptk.read_motion(walk_file)


@pytest.fixture(scope="session")
def store(walk_file, shared):
    """The path of an indexed store of both samples. Not to be changed."""
    with shared("samples.zarr") as path:
        if not path.exists():
            mocaptk.ingest(walk_file.parent, path)
            mocaptk.build_index(path)
    return path


@pytest.fixture
def own_store(store, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(store, tmp_path / "own.zarr")


@pytest.fixture(scope="session")
def walker(store, shared):
    """The path of a run that has been trained to track the walk. Not to be changed."""
    with shared("walker") as path:
        if not path.exists():
            mocaptk.train("track", path, store=store, clips="*walk", samples=300_000)
    return path


@pytest.fixture(scope="session")
def cmu(data, shared):
    """An opened and indexed store of the CMU and ACCAD clips."""
    with shared("cmu.zarr") as path:
        if not path.exists():
            assert not mocaptk.ingest([data / "cmu", data / "accad"], path)["refused"]
            mocaptk.build_index(path)
    return mocaptk.open_store(path)


@pytest.fixture(scope="session")
def muscle_store(walk_file, tmp_path_factory):
    """The path of an indexed store of the walk on myolegs. Not to be changed."""
    path = tmp_path_factory.mktemp("store") / "muscles.zarr"
    mocaptk.ingest(walk_file, path, character="myolegs")
    mocaptk.build_index(path)
    return path


@pytest.fixture(scope="session")
def legs(muscle_store):
    return mocaptk.open_store(muscle_store).character


@pytest.fixture(scope="session")
def box_store(walk_file, shared):
    """The path of an indexed store of the synthetic clips that `carry` needs. Not to be changed."""
    with shared("boxes.zarr") as path:
        if not path.exists():
            write_box_clips(walk_file, path.with_suffix(""))
            mocaptk.ingest(path.with_suffix(""), path)
            mocaptk.build_index(path)
    return path
