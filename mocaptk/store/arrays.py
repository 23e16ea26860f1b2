"""Writes and reads a part's arrays with zarr."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.abc.buffer import Buffer
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.core.buffer import default_buffer_prototype
from zarr.storage import LocalStore

_CHUNK_BYTES = 1 << 20
_CODECS = BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"), Crc32cCodec()


def write_arrays(
    folder: Path, arrays: Mapping[str, NDArray[Any]], dimensions: Mapping[str, tuple[str, ...]]
) -> None:
    """Write a new group.

    `dimensions` names the leading axes of arrays, by the last word of their keys or else the
    first. The other axes are named after their array.
    """
    group = zarr.create_group(folder)
    for key, array in arrays.items():
        rows = np.clip(_CHUNK_BYTES // max(array[:1].nbytes, 1), 1, max(len(array), 1))
        words = key.split("/")
        named = dimensions.get(words[-1]) or dimensions.get(words[0], ())
        others = ("_".join([*words, f"axis{n}"]) for n in range(len(named), array.ndim))
        # Every chunk is written, even one of zeros, so a missing chunk is always damage.
        group.create_array(
            key,
            data=array,
            chunks=(int(rows), *array.shape[1:]),
            compressors=_CODECS,
            dimension_names=[*named, *others],
            config={"write_empty_chunks": True},
        )


def read_array(store: Path, read: Callable[[str], bytes], key: str, rows: slice) -> NDArray[Any]:
    """`read` gives the checked content of one of the part's files."""
    array = zarr.open_array(_CheckedFiles(store, read), path=key, mode="r", zarr_format=3)
    return np.asarray(array[rows])


class _CheckedFiles(LocalStore):
    """Hands zarr only files that have been checked."""

    def __init__(self, store: Path, read: Callable[[str], bytes]) -> None:
        super().__init__(store, read_only=True)
        self._read = read

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Buffer:
        return default_buffer_prototype().buffer.from_bytes(self._read(key))
