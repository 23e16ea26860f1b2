"""Reading, and writing that survives a crash, a full disk and a second writer."""

import errno
import fcntl
import os
import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mocaptk.errors import InputError, MocaptkError

MAX_BYTES = 2**30


def read_bytes(path: Path) -> bytes:
    """A file's content, or an InputError that says why it cannot be read."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError.at(path, "this is not a file. Give the path of a file.")
        if status.st_size > MAX_BYTES:
            raise InputError.at(path, f"larger than the limit of {MAX_BYTES >> 30} GiB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError.at(path, f"{error.strerror}. Check the path and its rights.") from None


def checksum(content: bytes | memoryview) -> str:
    """CRC-32. A CRC-32C would be the same for every zarr chunk, as each ends in its own CRC-32C."""
    return f"{zlib.crc32(content):08x}"


def file_checksum(path: Path) -> str:
    """The `checksum` of a file that may be too large to hold in memory."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 24):
            crc = zlib.crc32(block, crc)
    return f"{crc:08x}"


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the system's errors while writing to `path` into messages with a cure."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cause = f"the disk is full ({error.strerror})" if full else error.strerror or error
        cure = "Free some space" if full else "Check the path and its rights"
        raise MocaptkError(
            f"{path}: cannot write: {cause}. What was saved before is intact. "
            f"{cure}, then run the same command again."
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which atomically replaces `path` when the block succeeds.

    Each writer has its own, so when several write at once, the last to finish wins.
    """
    with explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with _scratch_folder(path) as folder:
            yield (partial := folder / path.name)
            flush(partial)
            partial.replace(path)
        flush(path.parent)


@contextmanager
def _scratch_folder(path: Path) -> Iterator[Path]:
    """A new hidden folder beside `path`, which is locked for as long as its writer lives.

    So an unlocked one was left by a killed writer of this path, and is deleted here. The lock is
    not on the file itself, since on an SMB share that would stop ffmpeg from writing to it.
    """
    prefix = f".partial-{checksum(os.fsencode(path.name))}-"
    for abandoned in path.parent.glob(f"{prefix}*"):
        with suppress(OSError), _opened(abandoned) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(abandoned)
    with ExitStack() as stack:
        while True:  # another writer may delete a new folder before it is locked
            folder = Path(tempfile.mkdtemp(prefix=prefix, dir=path.parent))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            with suppress(OSError):  # where nothing can be locked, nothing is deleted either
                fcntl.flock(stack.enter_context(_opened(folder)), fcntl.LOCK_EX)
            if folder.exists():
                break
        yield folder


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def write(path: Path, content: bytes | str) -> None:
    """Replace a file atomically."""
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on the disk."""
    with _opened(path) as descriptor:
        os.fsync(descriptor)


def finished_files(folder: Path) -> set[str]:
    """The names in a folder, less hidden ones such as those that a crash left half written."""
    return {entry.name for entry in folder.iterdir() if not entry.name.startswith(".")}


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Make a folder if need be, and lock it. The system unlocks it however the process ends."""
    if folder.exists() and not folder.is_dir():
        raise InputError.at(
            folder, "this is a file, where a folder is needed. Choose another path."
        )
    with explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with _opened(folder) as descriptor:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise MocaptkError(
                    f"{folder}: locked, because another mocaptk command is writing to it. "
                    "Wait until that one ends, then run this one again."
                ) from None
            yield
