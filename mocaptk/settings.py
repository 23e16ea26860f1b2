"""Settings are frozen dataclasses. This fills them from what users type, and checks them."""

import dataclasses
import difflib
import math
import re
import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from mocaptk.errors import InputError

MAX_NESTING = 100
"""Of TOML's tables and arrays."""
_LONG_KEY = re.compile(
    rb"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){%d}""" % MAX_NESTING
)
"""A dotted key, which takes the parser time and memory as the square of its length."""

_Value = TypeVar("_Value")
_Settings = TypeVar("_Settings")


def within(default: _Value, least: float, most: float) -> _Value:
    """A field for a number, or a tuple of numbers, with inclusive limits."""
    return dataclasses.field(default=default, metadata={"limits": (least, most)})


def one_of(*choices: str) -> str:
    """A field for a word. The first is the default."""
    return dataclasses.field(default=choices[0], metadata={"choices": choices})


def table(item: _Value, least: float = 0, most: float = 0) -> dict[str, _Value]:
    """A field for values under names of the user's own, each a number or words as `item` is."""
    return dataclasses.field(default_factory=dict, metadata={"item": item, "limits": (least, most)})


def updated(settings: _Settings, changes: Mapping[str, Any]) -> _Settings:
    """A copy with changes, whose values may be text as typed after `--set KEY=`."""
    original: Any = settings
    fields = {field.name: field for field in dataclasses.fields(original)}
    values: dict[str, Any] = {}
    for key, value in changes.items():
        name, dot, entry = key.partition(".")
        refuse_unknown([name], fields, "setting")
        field = fields[name]
        if "item" not in field.metadata:
            refuse_unknown([key], fields, "setting")
            values[key] = _checked(key, field.default, field.metadata, value)
            continue
        entries = {entry: value} if dot else value
        if not isinstance(entries, Mapping) or "" in entries:
            raise InputError(f"{name} is a table. Give each entry as {name}.NAME=VALUE.")
        values[name] = values.get(name, {}) | {
            entry: _checked(f"{name}.{entry}", field.metadata["item"], field.metadata, each)
            for entry, each in entries.items()
        }
    result: _Settings = dataclasses.replace(original, **values)
    return result


def refuse_unknown(
    given: Collection[str], known: Collection[str], what: str, error: type[InputError] = InputError
) -> None:
    for key in given:
        if key not in known:
            close = difflib.get_close_matches(key, list(known), n=1)
            hint = f"Did you mean {close[0]}? " if close else ""
            raise error(f"{key!r} is not a {what}. {hint}Choose from: {', '.join(known)}.")


def parse_toml(path: Path, text: bytes) -> dict[str, Any]:
    """`text` is the file's content as UTF-8."""
    too_deep = InputError.at(path, f"nested deeper than the limit of {MAX_NESTING}. Flatten it.")
    if _LONG_KEY.search(text):
        raise too_deep
    try:
        document = tomllib.loads(text.decode())
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError.at(path, f"not valid TOML: {error}. Correct it.") from None
    level: list[Any] = [document]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise too_deep
    return document


def _checked(name: str, default: Any, rules: Mapping[str, Any], given: Any) -> Any:
    value = given
    if isinstance(default, bool):
        if str(value).lower() not in ("true", "false"):
            raise InputError(f"{name} must be true or false, not {given!r}.")
        return str(value).lower() == "true"

    if isinstance(default, str):
        if value not in (choices := rules["choices"]):
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {given!r}.")
        return value

    if default == ("",):
        words = value.split(",") if isinstance(value, str) else value
        if not isinstance(words, list | tuple) or not all(isinstance(w, str) for w in words):
            words = ()
        if not (words := tuple(word.strip() for word in words if word.strip())):
            raise InputError(f"{name} must be a list of names, not {given!r}.")
        return words

    many = isinstance(default, tuple)
    if many and isinstance(value, str):
        value = value.strip("[]() ").split(",")
    kind: Any = type(default[0] if isinstance(default, tuple) else default)
    least, most = rules["limits"]
    numbers = [
        _number(item) for item in (value if many and isinstance(value, list | tuple) else [value])
    ]
    if not numbers or not all(least <= n <= most and n == kind(n) for n in numbers):
        noun = "whole number" if kind is int else "number"
        noun = f"a list of {noun}s" if many else f"a {noun}"
        raise InputError(f"{name} must be {noun} from {least:g} to {most:g}, not {given!r}.")
    return tuple(map(kind, numbers)) if many else kind(numbers[0])


def _number(value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool):
            return float(value)
    return math.nan
