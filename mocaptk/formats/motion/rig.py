"""Rig files: TOML that overrides the detected unit, axes or joints. See docs/retargeting.md."""

from pathlib import Path
from typing import Any

from mocaptk.errors import InputError
from mocaptk.formats.text import read_text
from mocaptk.motion.anatomy import LIMBS, TRUNK
from mocaptk.settings import parse_toml, refuse_unknown

_OPTIONS: dict[str, Any] = {"unit": str | int | float, "up": str, "fps": int | float}


def read_rig(path: Path) -> tuple[dict[str, Any], dict[str, str | list[str]]]:
    """The options (`unit`, `up`, `fps`) that it sets, and the joints of each body part."""
    document = parse_toml(path, read_text(path))
    try:
        refuse_unknown(document, [*_OPTIONS, *TRUNK, *LIMBS], "key of a rig file")
    except InputError as error:
        raise InputError.at(path, str(error)) from None
    for key, value in document.items():
        if key in LIMBS:
            is_list = isinstance(value, list) and all(isinstance(name, str) for name in value)
            if not (is_list and len(value) in (3, 4)):
                raise InputError.at(path, f"{key} must list 3 or 4 names, from the trunk outwards.")
        elif not isinstance(value, _OPTIONS.get(key, str)) or isinstance(value, bool):
            wanted = "a number" if key == "fps" else "a name in quotes"
            raise InputError.at(path, f"{key} must be {wanted}, not {value!r}.")
    options = {key: document.pop(key) for key in _OPTIONS if key in document}
    return options, document
