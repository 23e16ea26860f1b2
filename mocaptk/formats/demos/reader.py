"""Recognises the layout of a demonstration file by the fields that it holds, and reads it."""

from collections.abc import Callable, Iterator
from pathlib import Path

from mocaptk.formats.demos import hdf5_files
from mocaptk.formats.demos.episodes import Demonstration, RawEpisode, assemble
from mocaptk.formats.demos.hdf5_files import Group, is_hdf5, open_hdf5
from mocaptk.formats.demos.hdf5_layouts import (
    metadata_files,
    minari_env,
    read_d4rl,
    read_minari,
    read_robomimic,
    robomimic_env,
)
from mocaptk.formats.demos.npz_layouts import read_baselines, read_imitation, read_stable_baselines
from mocaptk.formats.errors import NotMotionError, errors_naming
from mocaptk.formats.numpy_files import npz_names
from mocaptk.formats.text import refuse_lookalikes

NPZ_LAYOUTS: dict[str, tuple[Callable[[bytes], Iterator[RawEpisode]], list[set[str]]]] = {
    "stable-baselines": (read_stable_baselines, [{"episode_starts"}, {"obs", "actions"}]),
    "imitation": (read_imitation, [{"acts"}, {"obs", "indices"}]),
    "baselines HER": (read_baselines, [{"acs", "info"}, {"obs", "info"}]),
    "baselines GAIL": (read_baselines, [{"acs"}, {"obs"}]),
}
"""Each layout's reader, and the sets of fields that identify it. The first match is used. The sets
are small, so that a file with a field missing is still recognised and the error names the field."""


def holds_episodes(path: Path, content: bytes) -> bool:
    """Whether a file holds demonstrations, as opposed to motion. This reads no arrays."""
    is_named = path.suffix.lower() in hdf5_files.SUFFIXES
    return is_named or is_hdf5(content) or _npz_layout(content) is not None


def decode_episodes(path: Path, content: bytes) -> Demonstration:
    """Raises InputError, naming the file, the field and the cause."""
    with errors_naming(path):
        if layout := _npz_layout(content):
            return assemble(layout, NPZ_LAYOUTS[layout][0](content), None)
        refuse_lookalikes(path, content)
        with open_hdf5(content) as file:
            return assemble(*_hdf5_layout(path, file))


def _npz_layout(content: bytes) -> str | None:
    names = npz_names(content)
    fitting = (name for name, (_, marks) in NPZ_LAYOUTS.items() if any(m <= names for m in marks))
    return next(fitting, None)


def _hdf5_layout(path: Path, file: Group) -> tuple[str, Iterator[RawEpisode], str | None]:
    """The layout's name, the episodes, and the id of their environment."""
    if "observations" in file or "actions" in file:
        return "D4RL", read_d4rl(file), None
    if "data" in file and (robomimic_env(file) or any(file.group("data").numbered("demo"))):
        return "robomimic", read_robomimic(file), robomimic_env(file)
    if any(file.numbered("episode")) or metadata_files(path):
        return "Minari", read_minari(file), minari_env(path, file)
    raise NotMotionError(
        "there are no episodes in it, which would be `observations` and `actions` (D4RL), "
        "`data/demo_0` (robomimic) or `episode_0` (Minari)",
        "Give a file of demonstrations.",
    )
