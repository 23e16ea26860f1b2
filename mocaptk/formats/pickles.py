"""Reads pickles of plain containers and numpy arrays, without running them.

`pickle.Unpickler` with a list of allowed names is not enough. It sizes its memo as the file says
and hashes whatever the file builds, and numpy's reconstructors allocate any shape and will take raw
bytes for object pointers. So the opcodes are followed here, and each allowed name stands for a
function of this module that can only give a view or a copy of what the file holds.
"""

import math
import pickletools
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mocaptk.formats.errors import TORCH_CURE, FormatError, NotMotionError

MAX_OPCODES = 5_000_000
"""An array takes a few, whatever its size. A list takes one for each number."""

_CURE = "Save it again, with only numpy arrays, lists, dicts, numbers and text."
_JOBLIB_CURE = "Load it with joblib, and save it with pickle.dump or numpy.savez instead."
_CURES = {"joblib": _JOBLIB_CURE, "torch": TORCH_CURE}
_LITERAL = re.compile(r"(SHORT_)?(BIN)?(INT|LONG|FLOAT|STRING|UNICODE|BYTES|BYTEARRAY)\d?")
_LITERALS = {opcode.name for opcode in pickletools.opcodes if _LITERAL.fullmatch(opcode.name)}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}


def load_pickle(content: bytes) -> Any:
    """Dicts, lists, tuples, numbers, text and arrays. A pickle of anything else is refused."""
    if re.match(rb"x[\x01^\x9c\xda]", content):  # zlib's header
        raise FormatError("it is compressed, as by joblib.dump", _JOBLIB_CURE)
    machine = _Unpickler(limit=16 * len(content))
    try:
        for opcode, argument, _ in islice(pickletools.genops(content), MAX_OPCODES):
            if opcode.name == "STOP":
                return machine.stack.pop()
            machine.step(opcode.name, argument)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        cure = "Export or download it again."
        raise FormatError("it is not a pickle, or is damaged or cut short", cure) from None
    raise FormatError(f"its pickle has over {MAX_OPCODES} parts", "Save arrays, not lists.")


@dataclass
class _Pending:
    """numpy pickles an array or a dtype in two steps: an empty one, and then its state."""

    finish: Callable[..., Any]
    value: Any = None


def _dtype(code: str, *_: object) -> _Pending:
    if not re.fullmatch(r"[biufOSU]\d{1,6}", code):
        raise FormatError(f"it holds an array of the type {code[:20]!r}", _CURE)
    plain = np.dtype("O" if code[0] == "O" else code)
    return _Pending(lambda _version, byte_order, *_: plain.newbyteorder(byte_order))


def _from_buffer(data: Any, dtype: Any, shape: Any, order: Any = "C") -> NDArray[Any]:
    if not isinstance(dtype, np.dtype) or len(shape) > 8 or any(type(n) is not int for n in shape):
        raise TypeError
    if not dtype.hasobject:
        raw = data.encode("latin-1") if isinstance(data, str) else data
        return np.frombuffer(raw, dtype).reshape(shape, order=order)
    if not isinstance(data, list) or len(data) != math.prod(shape):
        raise TypeError
    return np.fromiter(data, object, len(data)).reshape(shape)


def _array(_version: int, shape: Any, dtype: Any, is_fortran: Any, data: Any) -> NDArray[Any]:
    return _from_buffer(data, dtype, shape, "F" if is_fortran else "C")


_ALLOWED: dict[str, Callable[..., Any] | None] = {
    "collections.OrderedDict": lambda: {},  # noqa: PIE807 - `dict` would take arguments
    "_codecs.encode": lambda text, _encoding: text,  # bytes, before protocol 3
    "__builtin__.bytes": lambda: b"",  # `bytes` would take a size
    "numpy.dtype": _dtype,
    "numpy.ndarray": None,  # named as an argument, never called
    "numpy.core.multiarray._reconstruct": lambda *_: _Pending(_array),
    "numpy.core.multiarray.scalar": lambda dtype, data: _from_buffer(data, dtype, ()).item(),
    "numpy.core.numeric._frombuffer": _from_buffer,
}


def _allowed(module: object, name: object) -> Callable[..., Any] | None:
    if not (isinstance(module, str) and isinstance(name, str)):
        raise TypeError
    full = f"{module[:80]}.{name[:80]}"
    key = full.replace("numpy._core.", "numpy.core.")
    if key not in _ALLOWED:
        cause = f"its pickle names {full!r}, which could run code; it was not run"
        raise NotMotionError(cause, _CURES.get(module.partition(".")[0], _CURE))
    return _ALLOWED[key]


class _Unpickler:
    """The part of pickle's stack machine that plain data needs."""

    def __init__(self, limit: int) -> None:
        self.stack: list[Any] = []
        self.marked: list[list[Any]] = []  # the stacks that each open MARK put aside
        self.memo: dict[int, Any] = {}
        self.limit = limit  # bytes left for arrays, since many could share one source

    def step(self, name: str, argument: Any) -> None:
        stack = self.stack
        if name in _LITERALS:
            stack.append(argument)
        elif name in _CONSTANTS:
            stack.append(_CONSTANTS[name])
        elif name in ("EMPTY_LIST", "EMPTY_DICT"):
            stack.append([] if name == "EMPTY_LIST" else {})
        elif name == "MARK":
            self.marked.append(stack)
            self.stack = []
        elif name in ("MEMOIZE", "PUT", "BINPUT", "LONG_BINPUT"):
            self.memo[len(self.memo) if argument is None else argument] = stack[-1]
        elif name in ("GET", "BINGET", "LONG_BINGET"):
            item = self.memo[argument]
            stack.append(item.value if isinstance(item, _Pending) else item)
        elif name in ("GLOBAL", "STACK_GLOBAL"):
            stack.append(_allowed(*(argument.split(" ", 1) if argument else self._pop(2))))
        elif name == "REDUCE":
            function, arguments = self._pop(2)
            stack.append(self._call(function, arguments))
        elif name == "BUILD":
            target, state = self._pop(2)
            target.value = self._call(target.finish, state)
            stack.append(target.value)
        elif name not in ("PROTO", "FRAME"):
            self._collect(name)

    def _collect(self, name: str) -> None:
        """The opcodes that put items into a container."""
        counts = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}
        if name in counts:
            items = self._pop(counts[name])
        elif name in ("TUPLE", "LIST", "DICT", "APPENDS", "SETITEMS"):
            items, self.stack = self.stack, self.marked.pop()
        else:
            raise NotMotionError(f"its pickle uses {name}, which is not plain data", _CURE)
        if name in ("LIST", "DICT"):
            self.stack.append([] if name == "LIST" else {})
        if name.startswith("TUPLE"):
            self.stack.append(tuple(items))
        elif name.startswith(("APPEND", "LIST")):
            list.extend(self.stack[-1], items)
        else:
            # Formats name their fields, and hashing any other key could take for ever.
            pairs = zip(items[::2], items[1::2], strict=True)
            dict.update(self.stack[-1], [pair for pair in pairs if isinstance(pair[0], str)])

    def _pop(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _call(self, function: Callable[..., Any], arguments: object) -> Any:
        if not isinstance(arguments, tuple) or len(arguments) > 9:
            raise TypeError
        result = function(*arguments)
        self.limit -= len(result) if isinstance(result, str) else getattr(result, "nbytes", 0)
        if self.limit < 0:
            raise FormatError("its pickle unfolds to far more data than it holds", _CURE)
        return result
