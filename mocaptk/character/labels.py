"""Parses clip labels: `NAME`, or `NAME@START:STOP` in seconds. A name may end in _mirror."""

import re

RANGE = re.compile(r"(?P<name>.+)@(?P<start>\d*\.?\d*):(?P<stop>\d*\.?\d*)")


def recording_of(label: str) -> str:
    """The recording's name, without `_mirror` or a time range."""
    timed = RANGE.fullmatch(label)
    return (timed["name"] if timed else label).removesuffix("_mirror")


def unvaried(label: str) -> str:
    """The label of the clip that a variation was made from."""
    return label.partition(" stride=")[0]


def unmirrored(label: str) -> str:
    timed = RANGE.fullmatch(label)
    return recording_of(label) + (label[timed.end("name") :] if timed else "")


def first_frame(label: str, fps: float) -> int:
    """The frame of its recording at which the clip starts."""
    timed = RANGE.fullmatch(label)
    return round(float(timed["start"].rstrip(".") or 0) * fps) if timed else 0
