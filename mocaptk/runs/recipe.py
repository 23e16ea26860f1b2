"""Finds and parses a recipe, without waiting for torch or the stages to be imported."""

from pathlib import Path
from typing import Any

from mocaptk.built_in import recipes
from mocaptk.formats.text import read_text
from mocaptk.settings import parse_toml, refuse_unknown


def read_recipe(name: str) -> tuple[Path, dict[str, Any]]:
    """The file and the tables of a built-in recipe or a TOML file."""
    path = Path(name)
    if not path.is_file() and not path.suffix:
        refuse_unknown([name], recipes(), "built-in recipe")
        path = recipes()[name]
    return path, parse_toml(path, read_text(path))
