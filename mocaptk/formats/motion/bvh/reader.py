"""Reads BVH files. docs/formats.md lists what is repaired and what is refused."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mocaptk.arrays import Floats, Ints, compiled
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.bvh.header import Header
from mocaptk.formats.motion.bvh.table import Table, read_table
from mocaptk.formats.motion.checks import check_size, round_fps
from mocaptk.formats.motion.conventions import FPS_RANGE, RawMotion
from mocaptk.formats.text import line_at, plain_text
from mocaptk.motion.anatomy import SAMPLE_FRAMES
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import length

_FIELD = re.compile(
    rb"(?:\s|(?:\#|//)[^\n]*)*+"
    rb"(?:(?P<frames>frames)|frame[ \t_]*time)[ \t]*:?[ \t]*(?P<value>\S*)",
    re.IGNORECASE,
)


def read_bvh(path: Path, content: bytes, fps: float | None) -> RawMotion:
    text = plain_text(content)
    header = Header(text)
    declared = frame_time = None
    start = declared_at = header.end
    while field := _FIELD.match(text, start):
        value = field["value"].decode(errors="replace")
        if field["frames"]:
            declared = int(value) if value.isdecimal() and len(value) < 12 else None
            declared_at = field.end()
        else:
            frame_time = value
        start = field.end()
    fps = fps or _frame_rate(frame_time, line=line_at(text, start))

    def on_joint(joint: int) -> str:
        return f"line {line_at(text, header.starts[joint])}: "

    table = read_table(text, start)
    rows, warnings = _rows(table, header, declared)
    if declared not in (len(rows), len(rows) + len(warnings)):  # a cut row has been reported
        said = "There is no usable Frames line" if declared is None else f"Frames says {declared}"
        warnings.append(
            f"line {line_at(text, declared_at)}: {said}, but {len(rows)} rows were found and read. "
            "If the clip should have another length, copy or export it again."
        )
    joints, codes = np.array(header.channels).T.copy()
    if codes.max() >= 6 and np.any(np.abs(rows[:, codes >= 6] - 1) > 1e-3):
        warnings.append(
            f"{on_joint(joints[codes.argmax()])}The scale channels were ignored. "
            "If the proportions look wrong, apply the scale to the rig and export it again."
        )
    translations = np.empty((len(rows), len(header.skeleton.names), 3), np.float32)
    rotations = np.empty((*translations.shape[:2], 4), np.float32)
    halves = rows * np.float32(np.pi / 360)
    sines, cosines = np.sin(halves), np.cos(halves, out=halves)
    offsets = header.skeleton.offsets
    spans = np.array(header.spans)
    _compose(rows, sines, cosines, spans, codes, offsets, translations, rotations)
    motion = Motion(header.skeleton, fps, translations, rotations, tuple(warnings))

    driven = np.zeros(offsets.shape, bool)
    driven[joints[codes < 3], codes[codes < 3]] = True
    placed = _add_relative_offsets(motion, offsets * driven, on_joint)
    channels = header.channel_letters((placed.translations[0] != translations[0]).any(axis=1))
    return RawMotion(placed, first_line=int(table.lines[0]), channels=channels)


def _frame_rate(frame_time: str | None, line: int) -> float:
    cure = "Give the frame rate with --fps."
    if frame_time is None:
        raise FormatError("the Frame Time is missing", cure, line)
    try:
        fps = 1 / float(frame_time.replace(",", "."))
    except (ValueError, ZeroDivisionError):
        fps = 0
    if not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
        raise FormatError(f"Frame Time {frame_time} is not usable", cure, line)
    return round_fps(fps)


def _rows(table: Table, header: Header, declared: int | None) -> tuple[Floats, list[str]]:
    """The table as (frames, channels), and what had to be repaired to get that."""
    width, counts = len(header.channels), table.counts
    frames, spare = divmod(len(table.values), width)
    check_size(max(frames, bool(len(counts))), len(header.skeleton.names))

    # A frame may be wrapped over lines, but a short row must never pull later rows into its gap.
    wrong = np.flatnonzero(counts[:-1] != width)
    if len(wrong) > len(counts) / 2 - 1 and _is_wrapped(counts, width, declared):
        wrong = wrong[:0]
    elif counts[-1] > width or not (frames or table.bad_word):
        wrong = np.append(wrong, len(counts) - 1)
    if len(wrong):
        row = wrong[0]
        cause = f"frame {row} has {counts[row]} values for {width} channels"
        raise FormatError(cause, line=int(table.lines[row]))

    if word := table.bad_word:
        index = len(table.values) - 1
        if word not in ("-", "+") or frames == 0:  # a bare sign is where a cut file stops
            frame, column = divmod(index, width)
            line = table.lines[np.searchsorted(np.cumsum(counts), index, side="right")]
            cause = f"{header.describe(column)} in frame {frame} is {word!r}, not a usable number"
            raise FormatError(cause, line=int(line))
        frames, spare = divmod(index, width)

    warnings = []
    if spare:
        warnings.append(
            f"line {table.lines[-1]}: The file stops inside frame {frames}, after {spare} of "
            f"{width} values, so that frame was dropped. "
            "If the clip should be longer, copy or export it again."
        )
    return table.values[: frames * width].reshape(frames, width), warnings


def _is_wrapped(counts: Ints, width: int, declared: int | None) -> bool:
    """Whether lines and frames differ only in how the exporter broke its lines."""
    ends = np.cumsum(counts)
    frames = int(ends[-1]) // width
    if declared is not None and ends[-1] == declared * width:
        return True
    return frames > 0 and len(counts) != declared and np.count_nonzero(ends % width == 0) == frames


def _add_relative_offsets(
    motion: Motion, replaced: Floats, on_joint: Callable[[int], str]
) -> Motion:
    """Position channels replace the OFFSET, but a few exporters mean them to be added to it.

    `replaced` (joints, 3) holds the parts of the offsets that a channel replaced.
    """
    if not replaced.any():
        return motion
    added = np.zeros_like(replaced)
    sample = motion.sample(SAMPLE_FRAMES)
    bones = 1 + np.flatnonzero(replaced[1:].any(axis=1))
    kept = length(sample.translations[:, bones]).mean(axis=0) / length(replaced[bones])
    if len(bones) > 1 and np.median(kept) < 0.25:
        added[1:] = replaced[1:]
        motion = motion.warn(
            f"{on_joint(bones[0])}The position channels would collapse the bones, so the OFFSETs "
            "were added to them. If the proportions look wrong, export positions for the root only."
        )
    for axis in (1, 2):
        height = replaced[0, axis]
        lowest = np.median(sample.positions[..., axis].min(axis=1))
        root = np.median(sample.positions[:, 0, axis])
        if abs(lowest + height) < 0.25 * height and abs(root) < 0.25 * height:
            added[0] = replaced[0]
            motion = motion.warn(
                f"{on_joint(0)}The feet would be far below the ground, so the root OFFSET was "
                "added. If the height looks wrong, export it with a root OFFSET of zero."
            )
            break
    return replace(motion, translations=motion.translations + added.astype(np.float32))


@compiled
def _compose(
    rows: Floats,
    sines: Floats,
    cosines: Floats,
    spans: Ints,
    codes: Ints,
    offsets: Floats,
    translations: Floats,
    rotations: Floats,
) -> None:
    """Apply each joint's span of columns in turn. Sines and cosines are of half the angle."""
    one, zero = np.float32(1), np.float32(0)
    for f in range(len(rows)):
        for j in range(len(offsets)):
            w, x, y, z = one, zero, zero, zero
            for axis in range(3):
                translations[f, j, axis] = offsets[j, axis]
            for column in range(spans[j, 0], spans[j, 1]):
                k = np.uintp(column)
                code, s, c = codes[k], sines[f, k], cosines[f, k]
                if code < 3:
                    translations[f, j, code] = rows[f, k]
                elif code == 3:
                    w, x, y, z = w * c - x * s, x * c + w * s, y * c + z * s, z * c - y * s
                elif code == 4:
                    w, x, y, z = w * c - y * s, x * c - z * s, y * c + w * s, z * c + x * s
                elif code == 5:
                    w, x, y, z = w * c - z * s, x * c + y * s, y * c - x * s, z * c + w * s
            rotations[f, j, 0], rotations[f, j, 1] = w, x
            rotations[f, j, 2], rotations[f, j, 3] = y, z
