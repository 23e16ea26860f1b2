"""File formats. A reader gives a file's own unit and axes, and `read_motion` converts them."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from mocaptk.errors import InputError
from mocaptk.files import read_bytes
from mocaptk.formats.demos import hdf5_files
from mocaptk.formats.demos.hdf5_layouts import metadata_files
from mocaptk.formats.demos.reader import holds_episodes
from mocaptk.formats.errors import ROBOT_CURE, FormatError, NotMotionError, errors_naming
from mocaptk.formats.motion.acclaim import find_asf, read_amc
from mocaptk.formats.motion.arrays import read_arrays
from mocaptk.formats.motion.bvh.reader import read_bvh
from mocaptk.formats.motion.checks import check_duration
from mocaptk.formats.motion.conventions import (
    Conventions,
    RawMotion,
    ReadOptions,
    Take,
    standardise,
)
from mocaptk.formats.motion.deepmimic import character_files, read_deepmimic
from mocaptk.formats.motion.fbx.reader import read_fbx
from mocaptk.formats.motion.gltf.container import buffer_files
from mocaptk.formats.motion.gltf.reader import read_gltf
from mocaptk.formats.text import plain_text, refuse_lookalikes
from mocaptk.motion.anatomy import PartsError
from mocaptk.motion.motion import Motion

__all__ = ["NotMotionError", "decode", "read_motion"]

Reader = Callable[[Path, bytes, float | None], RawMotion | list[Take]]

READERS: dict[str, Reader] = {
    ".bvh": read_bvh,
    ".amc": read_amc,
    ".fbx": read_fbx,
    **dict.fromkeys([".glb", ".gltf", ".vrma"], read_gltf),
    **dict.fromkeys([".npy", ".npz", ".pkl"], read_arrays),
    ".txt": read_deepmimic,
}
"""By lower-case suffix. A reader takes the path, its content and the user's frame rate. It returns
a list of takes if its format can hold several."""

_CONVERSIONS = {
    ".c3d .trc": "it holds marker positions and no skeleton. Solve it in Motive, Shogun, QTM or "
    "MotionBuilder and export BVH or FBX, or fit SMPL to it with MoSh++",
    ".mot .sto": "it needs its OpenSim model. Convert the two to BVH or glTF",
    ".blend .dae .abc .usd .usda .usdc .usdz .vmd .htr": "open it in Blender, with an add-on if it "
    "needs one, and export glTF, FBX or BVH",
    ".anim .bip .ma .mb .max .mvn .mvnx .tak .uasset": "open it in the program that saved it, and "
    "export FBX or BVH",
    ".pt .pth": "if it holds motion, convert each tensor with `.numpy()` and save with numpy.savez",
}
UNREAD = {
    suffix: f"A {suffix} file is not read: {cure}."
    for suffixes, cure in _CONVERSIONS.items()
    for suffix in suffixes.split()
}
"""How to convert each kind of motion file that has no reader."""

SUFFIXES = (*READERS, *hdf5_files.SUFFIXES)
"""The suffixes of motion files and of demonstration files."""

_MOST_LISTED = 30
_UNKNOWN = "not a format that mocaptk reads", f"Export it as one of: {', '.join(READERS)}."
_COMPANIONS: dict[str, Callable[[Path], list[Path]]] = {
    ".amc": lambda path: [find_asf(path)],
    ".glb": buffer_files,
    ".gltf": buffer_files,
    ".vrma": buffer_files,
    ".hdf5": metadata_files,
    ".txt": character_files,
}


def read_motion(
    path: str | PathLike[str],
    *,
    unit: str | float | None = None,
    up: str | None = None,
    fps: float | None = None,
) -> Motion:
    """Read a motion file, in metres with Z up.

    `unit` (a name such as "cm", or metres per unit), `up` ("y", "-z", ...) and `fps` override
    what is found in the file. Raises InputError, naming the file, the line and the cause.
    """
    options = ReadOptions.parse(unit, up, fps)
    content = read_bytes(Path(path))
    if holds_episodes(Path(path), content):
        raise InputError.at(path, "this is a file of demonstrations. Read it with `ingest`.")
    return decode(Path(path), content, options)[0]


def decode(path: Path, content: bytes, options: ReadOptions) -> tuple[Motion, Conventions]:
    """The motion in a file's content, and the unit and up axis that it was saved in."""
    takes = list_takes(path, content, options)
    return decode_take(path, longest_take(takes), options)


def list_takes(path: Path, content: bytes, options: ReadOptions) -> list[Take]:
    """A file's animations: at least one, each with a name of its own."""
    with errors_naming(path):
        refuse_lookalikes(path, content)
        found = _reader(path, content)(path, content, options.fps)
        if isinstance(found, RawMotion):
            return [Take("", (found.motion.frames - 1) / found.motion.fps, lambda: found)]
        if not found:
            raise FormatError("no animation moves its nodes", "Export it again, with animation.")
    takes: dict[str, Take] = {}
    for index, take in enumerate(found):
        name = take.name.encode(errors="replace").decode() or str(index)
        name = f"{name} {index}" if name in takes else name
        takes[name] = take._replace(name=name)
    return list(takes.values())


def longest_take(takes: list[Take]) -> Take:
    """The take to read by default. Its motion has a warning that lists the others."""
    take = max(takes, key=lambda each: each.seconds)
    if len(takes) == 1:
        return take
    listed = ", ".join(f"{each.name!r} ({each.seconds:.2f} s)" for each in takes[:_MOST_LISTED])
    listed += f" and {len(takes) - _MOST_LISTED} more" * (len(takes) > _MOST_LISTED)
    warning = (
        f"The file has the animations {listed}. Only the longest, {take.name!r}, was read. "
        "To store each as a clip, use `ingest --all-takes`."
    )

    def read() -> RawMotion:
        raw = take.read()
        return replace(raw, motion=raw.motion.warn(warning))

    return take._replace(read=read)


def decode_take(path: Path, take: Take, options: ReadOptions) -> tuple[Motion, Conventions]:
    with errors_naming(path):
        check_duration(take.seconds)
        raw = take.read()
    try:
        return standardise(raw, options)
    except PartsError as error:
        cure = "Correct the rig file; `mocaptk inspect` shows joint names."
        raise InputError.at(path, f"{error}. {cure}") from None


def companions(path: Path) -> list[Path]:
    """The other files that decide what a file reads as, such as an .amc's skeleton.

    Only files that exist are listed. This never raises: reading the file will say what is wrong.
    """
    find = _COMPANIONS.get(path.suffix.lower())
    try:
        with errors_naming(path):
            return [file for file in find(path) if file.is_file()] if find else []
    except (InputError, OSError):
        return []


def _reader(path: Path, content: bytes) -> Reader:
    """Choose by suffix. BVH is also recognised by its content, in a .txt or any unknown file."""
    suffix = path.suffix.lower()
    if suffix == ".asf":
        cure = "Give its .amc file, and keep this one beside it."
        raise NotMotionError("this is a skeleton, with no motion", cure)
    if suffix == ".csv":
        raise FormatError("a CSV is read only as a robot's joint angles", ROBOT_CURE)
    if suffix in UNREAD:
        raise InputError.at(path, UNREAD[suffix])
    if suffix == ".txt" or suffix not in READERS:
        try:
            start = plain_text(content)[:1024].upper()
        except FormatError:
            raise NotMotionError(*_UNKNOWN) from None
        if re.search(rb"\A\s*HIERARCHY\s+ROOT\b" if suffix == ".txt" else b"HIERARCHY", start):
            return read_bvh
    if suffix not in READERS:
        raise FormatError(*_UNKNOWN)
    return READERS[suffix]


def content_hash(path: Path, content: bytes) -> str:
    """SHA-256 of a file's content, followed by that of any files that it needs."""
    digest = hashlib.sha256(content)
    for companion in companions(path):
        digest.update(read_bytes(companion))
    return digest.hexdigest()
