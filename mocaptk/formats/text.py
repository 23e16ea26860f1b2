"""Decodes text and JSON, and recognises files that are not what their suffix says."""

import codecs
import json
import os
import re
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from mocaptk.files import read_bytes
from mocaptk.formats.errors import TORCH_CURE, FormatError, NotMotionError, errors_naming

_LOOKALIKES = [
    (rb"Kaydara FBX|; FBX", ".fbx", "an FBX file", "Rename it to end in .fbx."),
    (rb"version https://git-lfs", None, "a Git LFS pointer, not the data", "Run `git lfs pull`."),
    (rb"(?i:<!doctype html|<html)", None, "an HTML web page", "Download the raw file instead."),
    (rb"PK.*/data\.pkl|\x80\x02\x8a\nl\xfc\x9c", None, "a file from torch.save", TORCH_CURE),
    (rb"PK.*(_Types\]\.xml|xl/|_rels/|docProps/|opendocument)", None, "a spreadsheet or document",
     "Save it as CSV."),
    (rb"PK.*\.npy", ".npz", "an .npz archive", "Rename it to end in .npz."),
    (rb"PK\x03\x04|\x1f\x8b", ".npz", "a compressed archive", "Unpack it first."),
]  # fmt: skip
"""How such a file starts, the suffix under which it is read, what it is, and the cure."""
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp932"]
_TYPESET = {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{BYTE ORDER MARK}": ""}


def files_in(folder: Path, suffix: str) -> list[Path]:
    """A folder's visible files with this suffix in any letter case, if it can be listed."""
    names = next(os.walk(folder), ((), (), ()))[2]
    found = (folder / name for name in sorted(names) if name.lower().endswith(suffix))
    return [file for file in found if not file.name.startswith(".") and file.is_file()]


def refuse_lookalikes(path: Path, content: bytes) -> None:
    """Refuse what is often downloaded or saved by mistake in place of a data file."""
    if not content or content.isspace():
        error = NotMotionError if path.suffix.lower() == ".txt" else FormatError
        raise error("the file is empty", "Export or download it again.")
    start = content[:256].removeprefix(codecs.BOM_UTF8).lstrip()
    for pattern, suffix, what, cure in _LOOKALIKES:
        if suffix != path.suffix.lower() and re.match(pattern, start, re.DOTALL):
            raise FormatError(f"this is {what}", cure)


def plain_text(content: bytes) -> bytes:
    """As UTF-8, with a line feed ending each line and plain spaces and minus signs."""
    decoded = from_bytes(content, cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise FormatError("it is not text, or is damaged", "Save it as UTF-8 text.")
    text = str(decoded)
    for typeset, plain in _TYPESET.items():
        text = text.replace(typeset, plain)
    content = text.encode()
    if re.search(rb"\r[^\r\n]", content[:4096]):
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content


def read_text(path: Path) -> bytes:
    """A text file's content, as `plain_text` gives it."""
    with errors_naming(path):
        return plain_text(read_bytes(path))


def parse_json(text: bytes) -> Any:
    """Parse UTF-8 text, ignoring the padding that some programs leave at the end of a file."""
    try:
        return json.loads(text.rstrip(b"\0\x1a \t\r\n").decode(errors="replace"))
    except json.JSONDecodeError as error:
        cause = f"its JSON is damaged or cut short ({error.msg.removesuffix(' at').lower()})"
        raise FormatError(cause, line=error.lineno) from None


def json_field(text: str | bytes | None, key: str) -> str | None:
    """The string under a key of a JSON object, or None. This is for optional metadata."""
    try:
        value = json.loads(text or "")[key]
    except (KeyError, RecursionError, TypeError, ValueError):
        return None
    return value if isinstance(value, str) else None


def line_at(text: bytes, offset: int) -> int:
    """The number of the line that an offset is on, from 1."""
    return text.count(b"\n", 0, offset) + 1
