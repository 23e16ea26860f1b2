"""Tells the layouts of demonstration files apart, by the fields that they hold."""

from collections.abc import Callable, Iterator
from pathlib import Path

from mocaptk.formats import hdf5_files
from mocaptk.formats.baselines import read_baselines, read_stable_baselines
from mocaptk.formats.d4rl import read_d4rl
from mocaptk.formats.episodes import Demonstration, Draft, assemble
from mocaptk.formats.hdf5_files import Group, is_hdf5, open_hdf5
from mocaptk.formats.imitation import read_imitation
from mocaptk.formats.minari import metadata_files, minari_env, read_minari
from mocaptk.formats.numpy_files import npz_names
from mocaptk.formats.refusals import ForeignError, refusing
from mocaptk.formats.robomimic import read_robomimic, robomimic_env
from mocaptk.formats.text import refuse_foreign

NPZ_LAYOUTS: dict[str, tuple[Callable[[bytes], Iterator[Draft]], list[set[str]]]] = {
    "stable-baselines": (read_stable_baselines, [{"episode_starts"}, {"obs", "actions"}]),
    "imitation": (read_imitation, [{"acts"}, {"obs", "indices"}]),
    "baselines HER": (read_baselines, [{"acs", "info"}, {"obs", "info"}]),
    "baselines GAIL": (read_baselines, [{"acs"}, {"obs"}]),
}
"""An archive has the first layout of which it holds any one set of fields. The sets are small, so
that a file that lacks a field is told which."""


def holds_episodes(path: Path, content: bytes) -> bool:
    """Whether a file is one for `decode_episodes`, and no motion. This reads no arrays."""
    is_named = path.suffix.lower() in hdf5_files.SUFFIXES
    return is_named or is_hdf5(content) or _npz_layout(content) is not None


def decode_episodes(path: Path, content: bytes) -> Demonstration:
    """Raises InputError, naming the file, the field and the cause."""
    with refusing(path):
        if layout := _npz_layout(content):
            return assemble(layout, NPZ_LAYOUTS[layout][0](content), None)
        refuse_foreign(path, content)
        with open_hdf5(content) as file:
            return assemble(*_hdf5_layout(path, file))


def _npz_layout(content: bytes) -> str | None:
    names = npz_names(content)
    fitting = (name for name, (_, marks) in NPZ_LAYOUTS.items() if any(m <= names for m in marks))
    return next(fitting, None)


def _hdf5_layout(path: Path, file: Group) -> tuple[str, Iterator[Draft], str | None]:
    """Its name, its episodes and its environment."""
    if "observations" in file or "actions" in file:
        return "D4RL", read_d4rl(file), None
    if "data" in file and (robomimic_env(file) or any(file.group("data").numbered("demo"))):
        return "robomimic", read_robomimic(file), robomimic_env(file)
    if any(file.numbered("episode")) or metadata_files(path):
        return "Minari", read_minari(file), minari_env(path, file)
    raise ForeignError(
        "there are no episodes in it, which would be `observations` and `actions` (D4RL), "
        "`data/demo_0` (robomimic) or `episode_0` (Minari)",
        "Give a file of demonstrations.",
    )
