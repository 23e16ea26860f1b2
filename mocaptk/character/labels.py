"""What a clip's label says: `NAME`, or `NAME@START:STOP` in seconds. A name may end in _mirror."""

import re

RANGE = re.compile(r"(?P<name>.+)@(?P<start>\d*\.?\d*):(?P<stop>\d*\.?\d*)")


def recording_of(label: str) -> str:
    """What a clip has in common with its mirror image, and with any time range of either."""
    timed = RANGE.fullmatch(label)
    return (timed["name"] if timed else label).removesuffix("_mirror")


def unvaried(label: str) -> str:
    """The label of the clip that a variation was made from."""
    return label.partition(" stride=")[0]


def unmirrored(label: str) -> str:
    timed = RANGE.fullmatch(label)
    return recording_of(label) + (label[timed.end("name") :] if timed else "")


def first_frame(label: str, fps: float) -> int:
    """Where in its recording the clip starts."""
    timed = RANGE.fullmatch(label)
    return round(float(timed["start"].rstrip(".") or 0) * fps) if timed else 0
