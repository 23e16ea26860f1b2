"""Finds the damaged files of a run, and mends its checkpoint."""

import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mocaptk import files, progress
from mocaptk.runs.folder.checksums import (
    NUMBERED,
    SPARE,
    DamageError,
    check_checkpoint,
    damaged,
    load_checkpoint,
    opened,
    read_checked,
)
from mocaptk.runs.folder.names import (
    BASE,
    BEST,
    CHARACTER,
    CLIPS,
    CURVES,
    DEMOS,
    LATEST,
    METRICS,
    PLAN,
    run_folder,
)
from mocaptk.runs.logger import metrics_table
from mocaptk.runs.run import Run

_PNG, _PNG_END = b"\x89PNG\r\n\x1a\n", b"IEND\xaeB`\x82"
_UNRESUMABLE = (
    "The run has no sound checkpoint to resume from. Restore one from a copy, or train into a new "
    "folder with --init to start from this run's weights."
)


def verify_run(folder: Path) -> dict[str, Any]:
    """Read everything. Gives the `damaged` parts with their cures, and the `unchecked` ones.

    Those have no checksum. The `.pt` and `.npz` files of older runs have their zip members' CRCs.
    """
    folder = (run_folder(folder) or folder).absolute()
    found = _Findings(folder)
    if run := found.settings_and_inputs(folder):
        if run.method.rests_on:
            found.settings_and_inputs(folder / BASE)
            found.checkpoint(folder / BASE / BEST)
        found.training(run)
    for path in sorted(folder.glob(f"{NUMBERED}/[0-9]*.pt")):
        found.checkpoint(path)
    parts = [{"part": part, "message": message} for part, message in found.damaged.items()]
    return {"damaged": parts, "unchecked": found.unchecked}


def has_learned(folder: Path) -> bool:
    """Whether a run has saved anything from after its first sample."""
    if any((folder / name).exists() for name in (BEST, METRICS, NUMBERED)):
        return True
    saved = [folder / name for name in (LATEST, SPARE) if (folder / name).exists()]
    for path in saved:
        with suppress(DamageError):
            return bool(load_checkpoint(path)["learner"]["samples"])
    return False


def mend_checkpoint(run: Run) -> None:
    """Leave a sound checkpoint and spare. A run that has learned nothing may be left none."""
    latest, spare = run.folder / LATEST, run.folder / SPARE
    if _is_sound(latest):
        if (run.checksums or spare.exists()) and not _is_sound(spare):
            _copy(latest, spare)
    elif not has_learned(run.folder):
        latest.unlink(missing_ok=True)
    elif _is_sound(spare):
        progress.say(
            f"warning: {latest} is missing or damaged. Going on from the last sound checkpoint, "
            f"{SPARE}."
        )
        _copy(spare, latest)
    else:
        raise damaged(latest, "no sound copy of it is left", _UNRESUMABLE)


def damaged_reports(folder: Path, checkpoint: dict[str, Any]) -> list[str]:
    """Which of the files that can be written again from this checkpoint need to be."""
    found = _Findings(folder)
    found.reports(checkpoint)
    return list(found.damaged)


class _Findings:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged: dict[str, str] = {}
        self.unchecked: list[str] = []

    @contextmanager
    def checking(self) -> Iterator[None]:
        try:
            yield
        except DamageError as error:
            self.damaged[self._part(error.path)] = str(error)

    def settings_and_inputs(self, folder: Path) -> Run | None:
        with self.checking():
            read_checked(folder / PLAN, None)  # a run without it is not recognised as one
            run = Run(folder)
            readers: dict[str, Callable[[], object]] = {
                CHARACTER: lambda: run.character,
                CLIPS: lambda: run.dataset,
                DEMOS: lambda: run.demos,
            }
            for name in run.inputs:
                with self.checking():
                    run.read(name)
                    readers.get(name, object)()
            bare = {PLAN, CHARACTER} & {PLAN, *run.inputs} - run.checksums.keys()
            self.unchecked += sorted(self._part(folder / name) for name in bare)
            return run
        return None

    def checkpoint(self, path: Path) -> dict[str, Any] | None:
        with self.checking():
            return load_checkpoint(path)
        return None

    def training(self, run: Run) -> None:
        folder, learned = self.folder, has_learned(self.folder)
        due = {LATEST: learned, SPARE: learned and bool(run.checksums)}
        names = [name for name in due if due[name] or (folder / name).exists()]
        sound = [saved for name in names if (saved := self.checkpoint(folder / name))]
        if sound:
            self.reports(sound[0])
        elif learned:
            self.checkpoint(folder / BEST)
            for name in self.damaged.keys() & {LATEST, SPARE, BEST}:
                error = damaged(folder / name, "it cannot be written again", _UNRESUMABLE)
                self.damaged[name] = str(error)

    def reports(self, checkpoint: dict[str, Any]) -> None:
        folder, rows = self.folder, checkpoint["rows"]
        best = self.checkpoint(folder / BEST) if rows or (folder / BEST).exists() else None
        if not rows:
            return
        # The checkpoint is written last, so a kill may leave the other files one save ahead of it.
        if best and best.get("totals", {}).get("samples", 0) > checkpoint["learner"]["samples"]:
            self.unchecked.append(METRICS)
        else:
            with self.checking():
                table = read_checked(folder / METRICS, None)
                if table.splitlines() != metrics_table(rows).splitlines():
                    raise damaged(folder / METRICS, "it differs from the checkpoint's rows")
        if checkpoint["result"] is not None or (folder / CURVES).exists():
            with self.checking():
                if not _is_sound_png(read_checked(folder / CURVES, None)):
                    raise damaged(folder / CURVES, "a checksum in it does not match")

    def _part(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()


def _is_sound(path: Path) -> bool:
    with suppress(DamageError), opened(path) as file:
        return check_checkpoint(path, file) or "learner" in load_checkpoint(path)
    return False


def _copy(source: Path, target: Path) -> None:
    with files.replacing(target) as partial:
        shutil.copyfile(source, partial)


def _is_sound_png(content: bytes) -> bool:
    """Each chunk is a length, a type, its data and a CRC of those two."""
    start = len(_PNG)
    while start < len(content):
        end = start + 8 + int.from_bytes(content[start : start + 4])
        if zlib.crc32(content[start + 4 : end]).to_bytes(4) != content[end : end + 4]:
            return False
        start = end + 4
    return content.startswith(_PNG) and content.endswith(_PNG_END)
