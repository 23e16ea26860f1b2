"""Settings are frozen dataclasses. This fills them from what users type, and checks them."""

import ast
import dataclasses
import difflib
import inspect
import math
import re
import textwrap
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from mocaptk.errors import InputError

MAX_NESTING = 100
"""How deeply TOML's tables and arrays may be nested."""
_LONG_KEY = re.compile(
    rb"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){%d}""" % MAX_NESTING
)
"""A dotted key, for which the parser's time and memory grow with the square of its length."""

_Value = TypeVar("_Value")
_Settings = TypeVar("_Settings")


def within(default: _Value, least: float, most: float) -> _Value:
    """A field for a number, or a tuple of numbers, with inclusive limits."""
    return dataclasses.field(default=default, metadata={"limits": (least, most)})


def one_of(*choices: str) -> str:
    """A field for a word. The first is the default."""
    return dataclasses.field(default=choices[0], metadata={"choices": choices})


def table(item: _Value, least: float = 0, most: float = 0) -> dict[str, _Value]:
    """A field for a table with keys of the user's own. Its values are like `item`, if not None."""
    return dataclasses.field(default_factory=dict, metadata={"item": item, "limits": (least, most)})


def updated(settings: _Settings, changes: Mapping[str, Any]) -> _Settings:
    """A copy with changes, whose values may be text as typed after `--set KEY=`."""
    return dataclasses.replace(settings, **checked(settings, changes))  # type: ignore[type-var]


def checked(settings: Any, changes: Mapping[str, Any], what: str = "setting") -> dict[str, Any]:
    """The changes alone, each converted to its field's type and checked against its limits."""
    fields = {field.name: field for field in dataclasses.fields(settings)}
    values: dict[str, Any] = {}
    for key, value in changes.items():
        name, dot, entry = key.partition(".")
        refuse_unknown([name], fields, what)
        field = fields[name]
        if "item" not in field.metadata:
            refuse_unknown([key], fields, what)
            values[key] = _converted(key, field.default, field.metadata, value)
            continue
        entries = {entry: value} if dot else value
        if not isinstance(entries, Mapping) or "" in entries:
            raise InputError(f"{name} is a table. Give each entry as {name}.NAME=VALUE.")
        values[name] = values.get(name, {}) | {
            entry: _converted(f"{name}.{entry}", field.metadata["item"], field.metadata, each)
            for entry, each in entries.items()
        }
    return values


def described(settings: Any) -> dict[str, str]:
    """Each setting as it is typed after `--set`, with its docstring and its allowed values."""
    notes: dict[str, str] = {}
    for kind in filter(dataclasses.is_dataclass, reversed(type(settings).mro())):
        with suppress(OSError):  # Python keeps a field's docstring only in the source
            notes |= _docstrings(inspect.getsource(kind))
    result = {}
    for field in dataclasses.fields(settings):
        name, value, rules = field.name, getattr(settings, field.name), field.metadata
        typed = ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()
        values = " or ".join(rules.get("choices", ("true", "false") * isinstance(value, bool)))
        if any(limits := rules.get("limits", ())):
            values = _span(*limits)
        assignment = f"{name}.NAME=VALUE" if "item" in rules else f"{name}={typed}"
        result[assignment] = f"{notes.get(name, '')} ({values or 'text'})".lstrip()
    return result


def _span(least: float, most: float) -> str:
    return " to ".join(f"{n}" if isinstance(n, int) else f"{n:g}" for n in (least, most))


def _docstrings(source: str) -> Iterator[tuple[str, str]]:
    for node in ast.walk(ast.parse(textwrap.dedent(source))):
        for pair in pairwise(node.body if isinstance(node, ast.ClassDef) else ()):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    yield name, " ".join(text.split())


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


def _converted(name: str, default: Any, rules: Mapping[str, Any], given: Any) -> Any:
    """`given`, as a value like `default`."""

    def refusal(wanted: str) -> InputError:
        return InputError(f"{name} must be {wanted}, not {given!r}.")

    items = given if isinstance(given, list | tuple) else [given]
    match default:
        case None:
            return given
        case bool():
            if str(given).lower() not in ("true", "false"):
                raise refusal("true or false")
            return str(given).lower() == "true"
        case str():
            if "choices" in rules and given not in rules["choices"]:
                raise refusal(f"one of {', '.join(rules['choices'])}")
            if not isinstance(given, str | int | float) or isinstance(given, bool):
                raise refusal("text")
            return str(given)
        case () | ("",) if not all(isinstance(item, str) for item in items):
            raise refusal("a list of names")
        case ():  # each is taken whole, as a file's name may have a comma in it
            return list(items)
        case ("",):
            words = given.split(",") if isinstance(given, str) else given
            if not (words := tuple(word.strip() for word in words if word.strip())):
                raise refusal("a list of names")
            return words
    many = isinstance(default, tuple)
    kind: Any = type(default[0] if many else default)
    items = given.strip("[]() ").split(",") if isinstance(given, str) else items
    numbers, (least, most) = list(map(_number, items if many else [given])), rules["limits"]
    if not numbers or not all(least <= n <= most and n == kind(n) for n in numbers):
        noun = "whole number" if kind is int else "number"
        raise refusal(f"a {f'list of {noun}s' if many else noun} from {_span(least, most)}")
    return tuple(map(kind, numbers)) if many else kind(numbers[0])


def _number(value: Any) -> float:
    """NaN for what is not one. An int stays exact."""
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool):
            return value if isinstance(value, int) else float(value)
    return math.nan


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**63:
        raise InputError(f"The seed must be from 0 to 2^63 - 1, not {seed}.")
