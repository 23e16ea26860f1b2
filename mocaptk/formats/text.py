"""Text files as they are really saved: any encoding, line ending and spelling of numbers."""

import codecs
import json
import os
import re
from pathlib import Path
from typing import Any

from mocaptk.errors import InputError
from mocaptk.formats.refusals import FormatError, NotMotionError

_FOREIGN = {
    rb"Kaydara FBX|; FBX": "this is an FBX file. Export it as BVH or glTF, as Blender can.",
    rb"version https://git-lfs": "this is a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"(?i:<!doctype html|<html)": "this is an HTML web page. Download the raw file instead.",
    rb"PK\x03\x04|\x1f\x8b": "this is a compressed archive. Unpack it first.",
}
_WIDE = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_TYPESET = {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{BYTE ORDER MARK}": ""}


def files_in(folder: Path, suffix: str) -> list[Path]:
    """A folder's visible files with this suffix in any letter case, if it can be listed."""
    try:
        with os.scandir(folder) as entries:
            names = [e.name for e in entries if e.name.lower().endswith(suffix) and e.is_file()]
    except OSError:
        return []
    return [folder / name for name in sorted(names) if not name.startswith(".")]


def refuse_foreign(path: Path, content: bytes) -> None:
    """Refuse, by name, what often turns up in place of a motion file."""
    if not content or content.isspace():
        error = NotMotionError if path.suffix.lower() == ".txt" else InputError
        raise error.at(path, "the file is empty. Export or download it again.")
    if path.suffix.lower() == ".npz" and content.startswith(b"PK"):
        return
    start = content[:256].removeprefix(codecs.BOM_UTF8).lstrip()
    for pattern, message in _FOREIGN.items():
        if re.match(pattern, start):
            raise InputError.at(path, message)


def plain_text(content: bytes) -> bytes:
    """As UTF-8, with a line feed ending each line and plain spaces and minus signs."""
    encoding = next((name for mark, name in _WIDE.items() if content.startswith(mark)), None)
    if encoding is None and content[:8].count(0) == 4:
        encoding = "utf-16-le" if content[0] else "utf-16-be"
    if encoding or not content.isascii():
        try:
            text = content.decode(encoding or "utf-8", "replace" if encoding else "strict")
        except UnicodeDecodeError:
            text = content.decode("cp1252", "replace")
        for fancy, plain in _TYPESET.items():
            text = text.replace(fancy, plain)
        content = text.encode()
    if re.search(rb"\r[^\r\n]", content[:4096]):
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content


def parse_json(text: bytes) -> Any:
    """Parse plain text, less the padding that some programs leave at a file's end."""
    try:
        return json.loads(text.rstrip(b"\0\x1a \t\r\n").decode(errors="replace"))
    except json.JSONDecodeError as error:
        cause = f"its JSON is damaged or cut short ({error.msg.removesuffix(' at').lower()})"
        raise FormatError(cause, line=error.lineno) from None


def json_field(text: str | bytes | None, key: str) -> str | None:
    """The text under a key of a JSON object, for metadata that a file can be read without."""
    try:
        value = json.loads(text or "")[key]
    except (KeyError, RecursionError, TypeError, ValueError):
        return None
    return value if isinstance(value, str) else None


def line_at(text: bytes, offset: int) -> int:
    """The number of the line that an offset is on, from 1."""
    return text.count(b"\n", 0, offset) + 1
