import io
import pickle
import zipfile
import zlib
from collections import OrderedDict

import numpy as np
import pytest
import torch
from formats.support import refusal
from numpy.lib import format as npy

from mocaptk.formats import NotMotionError
from mocaptk.formats.errors import FormatError
from mocaptk.formats.numpy_files import load_npy
from mocaptk.formats.pickles import load_pickle

RECONSTRUCT = np.zeros(1).__reduce__()[0]


class Call:
    """Pickles as a call of a function, and then a state for its result."""

    def __init__(self, *recipe):
        self.recipe = recipe

    def __reduce__(self):
        return self.recipe


@pytest.mark.parametrize("protocol", range(6))
def test_gives_what_pickle_gives(protocol):
    shared = np.arange(6.0).reshape(2, 3)
    value = OrderedDict(
        arrays=[shared, shared, shared.T, shared.astype(">f4"), np.array(["ab", "c"]), np.ones(0)],
        scalars=(np.float32(1.5), np.int64(3), np.str_("x"), True, None, -7, 2**70, 0.1, "text"),
        nested={"objects": np.array([{"a": [1]}, None])},
    )
    np.testing.assert_equal(load_pickle(pickle.dumps(value, protocol)), dict(value))


@pytest.mark.parametrize("suffix", [".pkl", ".npy", ".npz"])
def test_a_pickle_that_calls_something_is_not_run(tmp_path, suffix):
    marker, path = tmp_path / "ran", tmp_path / f"clip{suffix}"
    payload = np.array(Call(open, (str(marker), "w")))
    with path.open("wb") as file:
        if suffix == ".pkl":
            pickle.dump(payload, file)
        elif suffix == ".npy":
            np.save(file, payload)
        else:
            np.savez(file, poses=payload)
    refusal(path, "not run")
    assert not marker.exists()


@pytest.mark.parametrize(
    "value",
    [
        Call(np.ndarray, ((2**40,),)),
        Call(np.ndarray, ((1,), "O", b"12345678")),
        Call(RECONSTRUCT, (np.ndarray, (0,), b"b"), (1, (2**40,), np.dtype("O"), False, [])),
        Call(RECONSTRUCT, (np.ndarray, (0,), b"b"), (1, (1,), np.dtype("O"), False, b"12345678")),
        Call(RECONSTRUCT, (np.ndarray, (0,), b"b"), (1, (2**40,), np.dtype("f8"), False, b"")),
        Call(bytes, (2**40,)),
        np.zeros(1, [("a", "O")]),
        {1, 2},
    ],
)
def test_reconstructors_cannot_be_misused(value):
    with pytest.raises(FormatError):
        load_pickle(pickle.dumps(value, 2))


def test_arrays_cannot_multiply_one_source():
    state = (1, (10_000,), np.dtype("O"), False, [None] * 10_000)
    copies = [Call(RECONSTRUCT, (np.ndarray, (0,), b"b"), state) for _ in range(100)]
    with pytest.raises(FormatError, match="unfolds"):
        load_pickle(pickle.dumps(copies))


def test_a_huge_memo_index_costs_nothing():
    assert load_pickle(b"\x80\x02K\x01r\xff\xff\xff\xff.") == 1


def test_every_cut_of_a_pickle_is_refused():
    content = pickle.dumps({"frames": np.ones((2, 3))})
    for end in range(len(content)):
        with pytest.raises(FormatError):
            load_pickle(content[:end])


def test_a_declared_shape_is_not_allocated():
    file = io.BytesIO()
    npy.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (2**50,)})
    with pytest.raises(FormatError, match="cut short"):
        load_npy(file.getvalue())


def test_a_zip_bomb_is_not_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "clip.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("poses.npy", bytes(40 << 20))
    refusal(tmp_path / "clip.npz", "over the limit")


def test_other_data_is_not_motion(tmp_path):
    np.save(tmp_path / "a.npy", np.ones(3))
    np.savez(tmp_path / "b.npz", betas=np.ones(3))
    (tmp_path / "c.pkl").write_bytes(pickle.dumps({"loss": [1.0]}))
    for path in tmp_path.iterdir():
        assert isinstance(refusal(path, "is not"), NotMotionError)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".pkl"])
@pytest.mark.parametrize("as_zip", [True, False])
def test_a_file_from_torch_is_named_as_that(tmp_path, suffix, as_zip):
    path = tmp_path / f"a{suffix}"
    torch.save({"poses": torch.ones(3)}, path, _use_new_zipfile_serialization=as_zip)
    refusal(path, "torch.save. Convert each tensor")


@pytest.mark.parametrize(
    ("content", "cure"),
    [
        (b"\x80\x02cjoblib.numpy_pickle\nNumpyArrayWrapper\n.", "Load it with joblib"),
        (zlib.compress(pickle.dumps({})), "Load it with joblib"),
        (pickle.dumps(torch.ones(3)), "Convert each tensor"),
    ],
    ids=["joblib", "compressed", "tensor"],
)
def test_the_cure_fits_the_library_that_saved_the_pickle(tmp_path, content, cure):
    (tmp_path / "a.pkl").write_bytes(content)
    refusal(tmp_path / "a.pkl", cure)
