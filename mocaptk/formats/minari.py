"""Reads the main_data.hdf5 of a Minari dataset."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from mocaptk.files import read_bytes
from mocaptk.formats.episodes import Draft, check_rows
from mocaptk.formats.hdf5_files import Group
from mocaptk.formats.text import json_field

_MAIN = "main_data"
_JPEG = b"\xff\xd8\xff\xe0\x00\x10JFIF"


def read_minari(file: Group) -> Iterator[Draft]:
    for episode in file.numbered("episode"):
        episode.require("observations", "observations")
        actions = episode.array("actions", "actions")
        flags = {name: episode.optional(name) for name in ("terminations", "truncations")}
        check_rows(flags, "actions", actions)
        observations = episode.observations("observations")
        yield Draft(
            {key: None if _is_jpeg(rows) else rows for key, rows in observations.items()},
            actions,
            episode.optional("rewards"),
            {key: _of_steps(rows, len(actions)) for key, rows in episode.below("infos").items()},
            *(flag is not None and bool(flag[-1:].any()) for flag in flags.values()),
        )


def minari_env(path: Path, file: Group) -> str | None:
    """Minari kept the environment's spec in the file, before it moved it to metadata.json."""
    spec = file.attribute("env_spec")
    for metadata in metadata_files(path):
        spec = spec or json_field(read_bytes(metadata), "env_spec")
    return json_field(spec, "id")


def metadata_files(path: Path) -> list[Path]:
    metadata = path.with_name("metadata.json")
    return [metadata] if path.stem == _MAIN and metadata.is_file() else []


def dataset_path(path: Path) -> Path:
    """What a file is named after. Every dataset is DATASET/data/main_data.hdf5."""
    folder = path.parent.parent if path.parent.name == "data" else path.parent
    return (
        folder.with_name(folder.name + path.suffix) if path.stem == _MAIN and folder.name else path
    )


def _of_steps(info: NDArray[Any] | None, steps: int) -> NDArray[Any] | None:
    """Less the row that the reset gave."""
    return info[1:] if info is not None and info.shape[:1] == (steps + 1,) else info


def _is_jpeg(rows: NDArray[Any] | None) -> bool:
    return rows is not None and rows.ndim == 2 and rows[:1, : len(_JPEG)].tobytes() == _JPEG
