"""A run's `settings.toml`: what the run is, and the checksums of the files that never change."""

import json
import tomllib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, get_origin, get_type_hints

import tomli_w

from mocaptk.errors import InputError, UsageError
from mocaptk.files import checksum
from mocaptk.runs.folder.checksums import damaged, read_checked
from mocaptk.runs.folder.names import FORMAT, PLAN
from mocaptk.settings import parse_toml

VERSION = 2

_OWN_CHECKSUM = "settings_checksum"
"""It covers the values and not the bytes, so that comments and line endings do not matter."""
_ESCAPES = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
"""TOML holds only Unicode, so private-use characters stand for a path's bytes that are not."""


@dataclass(frozen=True)
class Plan:
    """The definition of a run. Only the budget may change after its first sample."""

    method: str
    seed: int
    character: str
    store: str
    patterns: list[str]
    clips: dict[str, str]
    """The version of each clip or demonstration that the patterns chose."""
    settings: dict[str, Any]
    budget: dict[str, float] = field(default_factory=dict)
    """`samples`, `minutes` or both."""
    init: dict[str, Any] = field(default_factory=dict)
    """The `run` whose weights this started from, and its `samples`."""
    env: str = ""
    """The ID of a Gymnasium environment. Such a run has no character, and may have no store."""

    def to_toml(self, checksums: dict[str, str] | None) -> bytes:
        """`checksums` is None for a run that was made without them."""
        document = {"format": FORMAT, "version": VERSION, **asdict(self)}
        if checksums is not None:
            document["checksums"] = {name: crc for name, crc in checksums.items() if name != PLAN}
        text = tomli_w.dumps(document).translate(_ESCAPES)
        if checksums is not None:  # this goes first, so that a file that is cut short still has it
            text = f'{_OWN_CHECKSUM} = "{_checksum_of(tomllib.loads(text))}"\n{text}'
        return text.encode()


def read_plan(folder: Path) -> tuple[Plan, dict[str, str]]:
    """The plan, and the checksums that its file holds by name, its own included."""
    path = folder / PLAN
    content = read_checked(path)
    try:
        document = parse_toml(path, content)
    except InputError:
        raise damaged(path, "it is not valid TOML") from None
    own = document.pop(_OWN_CHECKSUM, None)
    if own is None and document.get("format") != FORMAT:
        raise damaged(path, "it is not a mocaptk run's", "Choose another path, or restore it.")
    changed = own is not None and own != _checksum_of(document)
    document = tomllib.loads(content.decode().translate({v: k for k, v in _ESCAPES.items()}))
    document.pop(_OWN_CHECKSUM, None)
    if isinstance(version := document.get("version"), int) and version > VERSION:
        if changed:
            cure = "Upgrade mocaptk, or restore the file from a copy."
            raise damaged(path, f"it fails its checksum and claims version {version}", cure)
        raise InputError.at(folder, f"its format version, {version}, is newer. Upgrade mocaptk.")
    if changed:
        edited = f"if you edited it, delete its {_OWN_CHECKSUM} line"
        raise damaged(path, f"its checksum does not match ({edited})")
    try:
        del document["format"], document["version"]
        checksums = dict(document.pop("checksums", {})) | ({PLAN: own} if own else {})
        plan = Plan(**document)
        check_budget(**plan.budget)
    except (KeyError, TypeError, ValueError, UsageError):
        raise damaged(path, "a key is missing, unknown or wrong") from None
    for key, kind in get_type_hints(Plan).items():
        if not isinstance(getattr(plan, key), get_origin(kind) or kind):
            raise damaged(path, f"{key} has the wrong type")
    return plan, checksums


def check_budget(samples: float | None = None, minutes: float | None = None) -> dict[str, float]:
    """Check the limits that were given, and return them."""
    budget = {k: v for k, v in {"samples": samples, "minutes": minutes}.items() if v is not None}
    for key, value in budget.items():
        if not 0 < value < 2**63:
            raise UsageError(f"{key} must be a number above 0, not {value}.")
    return budget


def _checksum_of(document: dict[str, Any]) -> str:
    return checksum(json.dumps(document, sort_keys=True, default=str).encode())
