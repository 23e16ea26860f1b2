"""Reads and writes a run's files so that damage is noticed, and nothing else is called damage.

A checkpoint is rewritten as training goes on, so it carries its checksum inside, as the comment of
its zip archive. The two are then replaced in one step, and `torch.load` still reads the file.
"""

import io
import pickle
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from mocaptk.errors import DamageError, InputError
from mocaptk.files import checksum
from mocaptk.runs.folder.names import BASE, BEST, CURVES, LATEST, METRICS, NUMBERED, SPARE
from mocaptk.runs.memory import allocating

_DIGITS = 8
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)
_DOS_FOLDER = 0x10


def damaged(path: Path, cause: str, cure: str | None = None) -> DamageError:
    error = DamageError(f"{path} is missing or damaged: {cause}. {cure or _cure(path)}")
    error.path = path
    return error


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


def read_checked(path: Path, expected: str | None = None) -> bytes:
    """A file's content, checked against the `expected` checksum or else against any inside it."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise damaged(path, "there is no such file") from None
    except OSError as error:
        cause = f"cannot read: {error.strerror or error}. Check the path and its rights."
        raise InputError.at(path, cause) from None
    checks = {".pt": _is_sound_checkpoint, ".npz": _is_sound_zip, ".png": _is_sound_png}
    is_sound = checks.get(path.suffix, lambda _: True)
    if not (checksum(content) == expected if expected else is_sound(content)):
        raise damaged(path, "its checksum does not match")
    return content


def checkpoint_bytes(content: dict[str, Any]) -> bytes:
    import torch  # it is slow to import, and `load_figures` does without it

    buffer = io.BytesIO()  # torch reports a full disk as an obscure RuntimeError
    torch.save(content, buffer)
    buffer.seek(-2, io.SEEK_END)
    buffer.write(_DIGITS.to_bytes(2, "little"))  # an archive ends with the length of its comment
    buffer.write(checksum(buffer.getbuffer()).encode())
    return buffer.getvalue()


def load_checkpoint(path: Path) -> dict[str, Any]:
    import torch

    content = read_checked(path)
    try:
        with allocating():
            saved = torch.load(io.BytesIO(content), torch.get_default_device(), weights_only=True)
    except (pickle.UnpicklingError, RuntimeError) as error:
        of_archive = "PytorchStreamReader" in str(error) or "inline_container" in str(error)
        if _has_comment(content) or not (of_archive or isinstance(error, pickle.UnpicklingError)):
            raise
        raise damaged(path, "it is not a checkpoint of tensors") from None
    return _with_weights(path, saved)


def load_figures(path: Path) -> dict[str, Any]:
    """A checkpoint with placeholders for its tensors, which needs no torch."""
    content = read_checked(path)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            saved = _PlainValues(io.BytesIO(archive.read(name))).load()
    except (*_ZIP_ERRORS, pickle.UnpicklingError, AttributeError, LookupError, TypeError):
        raise damaged(path, "it is not a checkpoint of tensors") from None
    return _with_weights(path, saved)


class _Placeholder(dict[Any, Any]):
    """Stands for a tensor or an OrderedDict. Unlike a plain dict, it can be given attributes."""


class _PlainValues(pickle.Unpickler):
    """Imports nothing that the file names, so the file cannot run any code."""

    def find_class(self, module: str, name: str) -> Any:
        return lambda *_: _Placeholder()

    def persistent_load(self, pid: Any) -> None:
        return None


def _with_weights(path: Path, saved: Any) -> dict[str, Any]:
    match saved:
        case {"learner": {"networks": dict(weights)}, "others": _, "device": _} if weights:
            return dict(saved)
        case {"networks": dict(weights), "samples": int()} if weights:
            return dict(saved)
    raise damaged(path, "it holds no weights")


def _has_comment(archive: bytes) -> bool:
    """A checkpoint of run format 1 has none, and so ends with the zip's 22-byte last record."""
    return (archive[-22:-18], archive[-2:]) != (b"PK\5\6", b"\0\0")


def _is_sound_checkpoint(content: bytes) -> bool:
    if not _has_comment(content):
        return _is_sound_zip(content)
    return checksum(memoryview(content)[:-_DIGITS]).encode() == content[-_DIGITS:]


def _is_sound_zip(content: bytes) -> bool:
    """Each member has a CRC, which torch ignores. It reads garbage from one marked as a folder."""
    with suppress(*_ZIP_ERRORS), zipfile.ZipFile(io.BytesIO(content)) as archive:
        is_odd = any(
            member.external_attr & _DOS_FOLDER
            or member.header_offset < 0
            or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            for member in archive.infolist()
        )
        return not (is_odd or archive.testzip())
    return False


def _is_sound_png(content: bytes) -> bool:
    """After the signature, each chunk is a length, a type, its data and a CRC of those two."""
    start = 8
    while start < len(content):
        end = start + 8 + int.from_bytes(content[start : start + 4])
        if zlib.crc32(content[start + 4 : end]).to_bytes(4) != content[end : end + 4]:
            return False
        start = end + 4
    return content.startswith(b"\x89PNG\r\n\x1a\n") and content[-8:-4] == b"IEND"
