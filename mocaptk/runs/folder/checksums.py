"""Reads and writes a run's files so that damage is noticed, and nothing else is called damage.

A checkpoint is rewritten as training goes on, so it carries its checksum inside, as the comment of
its zip archive. The two are then replaced in one step, and `torch.load` still reads the file.
"""

import io
import pickle
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import torch

from mocaptk.errors import InputError
from mocaptk.runs.folder.names import BASE, BEST, CURVES, LATEST, METRICS
from mocaptk.runs.memory import allocating

SPARE = "checkpoint.spare.pt"
"""A second copy of the latest checkpoint."""
NUMBERED = "checkpoints"

_DIGITS = 8
_ZIP_END = struct.Struct("<4s16xH")
"""The last record of a zip archive: its signature, and the length of the comment that follows."""
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)
_DOS_FOLDER = 0x10


class DamageError(InputError):
    """A file of a run is not as it was written."""

    def __init__(self, message: str, path: Path) -> None:
        super().__init__(message)
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        """So that it can leave a worker process."""
        return DamageError, (str(self), self.path)


def damaged(path: Path, cause: str, cure: str | None = None) -> DamageError:
    return DamageError(f"{path} is missing or damaged: {cause}. {cure or _cure(path)}", path)


def _cure(path: Path) -> str:
    if path.parent.name == NUMBERED and path.suffix == ".pt":
        return "Delete it, and use another checkpoint."
    is_frozen = path.parent.name == BASE and not (path.parent / LATEST).exists()
    if path.name in (LATEST, SPARE, BEST, METRICS, CURVES) and not is_frozen:
        return "Run `mocaptk train` on the run, which writes it again."
    return (
        "Restore it from a copy. If you have none, repeat the command that started the run "
        "with a new --run folder and --samples 1, and copy the file from there."
    )


def checksum(content: bytes | memoryview) -> str:
    return f"{zlib.crc32(content):08x}"


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise damaged(path, "there is no such file") from None
    except OSError as error:
        raise InputError.at(
            path, f"cannot read: {error.strerror or error}. Check the path and its rights."
        ) from None


def read_checked(path: Path, due: str | None) -> bytes:
    """The content of a file that never changes. Older runs have no checksum that is `due`."""
    with opened(path) as file:
        content = file.read()
    if due and checksum(content) != due:
        raise damaged(path, "its checksum does not match")
    if not due and path.suffix == ".npz":
        _check_members(path, io.BytesIO(content))
    return content


def checkpoint_bytes(content: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()  # torch reports a full disk as an obscure RuntimeError
    torch.save(content, buffer)
    buffer.seek(-2, io.SEEK_END)
    buffer.write(struct.pack("<H", _DIGITS))
    buffer.write(checksum(buffer.getbuffer()).encode())
    return buffer.getvalue()


def check_checkpoint(path: Path, file: BinaryIO) -> bool:
    """Whether it has a checksum of the whole. If not, those of its members are checked."""
    size = file.seek(0, io.SEEK_END)
    if size < _ZIP_END.size + _DIGITS:
        raise damaged(path, "it is cut short")
    file.seek(-_ZIP_END.size, io.SEEK_END)
    if _ZIP_END.unpack(file.read()) == (b"PK\5\6", 0):
        _check_members(path, file)
        return False
    file.seek(0)
    crc, left = 0, size - _DIGITS
    while block := file.read(min(left, 1 << 20)):
        crc, left = zlib.crc32(block, crc), left - len(block)
    if file.read() != b"%08x" % crc:
        raise damaged(path, "its checksum does not match")
    return True


def load_checkpoint(path: Path) -> dict[str, Any]:
    with opened(path) as file:
        is_sound = check_checkpoint(path, file)
        file.seek(0)
        try:
            with allocating():
                content = torch.load(file, torch.get_default_device(), weights_only=True)
        except (pickle.UnpicklingError, RuntimeError) as error:
            of_archive = "PytorchStreamReader" in str(error) or "inline_container" in str(error)
            if is_sound or not (of_archive or isinstance(error, pickle.UnpicklingError)):
                raise
            raise damaged(path, "it is not a checkpoint of tensors") from None
    match content:
        case {"learner": {"networks": dict(weights)}, "others": _, "device": _} if weights:
            return dict(content)
        case {"networks": dict(weights), "samples": int()} if weights:
            return dict(content)
    raise damaged(path, "it holds no weights")


@contextmanager
def fitting(path: Path) -> Iterator[None]:
    """Around loading a checkpoint's weights into networks."""
    try:
        yield
    except RuntimeError as error:
        if not str(error).startswith("Error(s) in loading state_dict"):
            raise
        cause = f"its weights do not fit the run's networks ({str(error).splitlines()[1].strip()})"
        raise damaged(path, cause, "Delete it, and run `mocaptk train` on the run.") from None


def _check_members(path: Path, file: BinaryIO) -> None:
    """Each has a CRC, which torch ignores. It also gives garbage for one marked as a folder."""
    try:
        with zipfile.ZipFile(file) as archive:
            is_sound = (
                not any(
                    member.external_attr & _DOS_FOLDER
                    or member.header_offset < 0
                    or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                    for member in archive.infolist()
                )
                and not archive.testzip()
            )
    except _ZIP_ERRORS:
        is_sound = False
    if not is_sound:
        raise damaged(path, "a checksum in it does not match")
