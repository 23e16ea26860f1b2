"""Names as people have them: in either Unicode form, not in UTF-8, or with control characters."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control characters, those that break or reorder a line, and bytes that were not UTF-8."""


def printable(text: str) -> str:
    """One line that is safe on a terminal, with escapes such as \\x1b for what is not."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def abridged(names: Sequence[str]) -> str:
    """The first few of a list, for a message."""
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)


def valid_unicode(name: str) -> str:
    """A file's name, with U+FFFD in place of any bytes that are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def canonical(name: str) -> str:
    """A form that is equal for names that look equal. macOS saves é as e and then an accent."""
    return unicodedata.normalize("NFC", valid_unicode(name))


def clip_names(source: Path, suffix: str = "") -> Iterator[str]:
    """A file's stem, then with one folder after another in front of it, then with a number."""
    source = Path(valid_unicode(str(source)))
    name = source.stem + suffix
    yield name
    for folder in reversed(source.parent.parts[1:]):
        name = f"{folder}_{name}"
        yield name
    yield from (f"{source.stem}{suffix}_{number}" for number in count(2))


def spelled(name: str, known: Collection[str]) -> str:
    """The known name that is equivalent to this one, or else this one."""
    if name in known:
        return name
    wanted = canonical(name)
    return next((each for each in known if canonical(each) == wanted), name)


def matching(pattern: str, known: Collection[str]) -> list[str]:
    """The known name that a pattern spells, or else all that match it as a glob."""
    if (name := spelled(pattern, known)) in known:
        return [name]
    return [each for each in known if fnmatchcase(canonical(each), canonical(pattern))]


def as_saved(path: Path) -> Path:
    """A path with each of its names in the Unicode form that it has on the disk."""
    found = Path()
    for name in path.parts:
        if not name.isascii() and name == valid_unicode(name):
            with suppress(OSError):
                name = spelled(name, os.listdir(found))  # noqa: PTH208
        found /= name
    return found
