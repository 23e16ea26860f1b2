"""Finds the damaged files of a run, and restores its checkpoint from the spare."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from mocaptk import files, progress
from mocaptk.arrays import StateDict
from mocaptk.errors import DamageError
from mocaptk.runs.folder import names
from mocaptk.runs.folder.checksums import damaged, load_checkpoint, read_checked
from mocaptk.runs.folder.names import BASE, BEST, CURVES, LATEST, METRICS, NUMBERED, PLAN, SPARE
from mocaptk.runs.logger import metrics_table, with_final
from mocaptk.runs.run import Run

_Content = TypeVar("_Content")


class Findings:
    """The damaged files of a run, each with its message, and those that have no checksum."""

    def __init__(self) -> None:
        self.damaged: dict[Path, str] = {}
        self.unchecked: list[Path] = []

    def attempt(self, read: Callable[..., _Content], *arguments: object) -> _Content | None:
        try:
            return read(*arguments)
        except DamageError as error:
            self.damaged[error.path] = str(error)
            return None

    def check_inputs(self, folder: Path) -> Run | None:
        is_there = self.attempt(read_checked, folder / PLAN) is not None
        if run := self.attempt(Run, folder) if is_there else None:
            for name in run.inputs:
                self.attempt(run.read, name)
            self.attempt(lambda: run.demos if run.method.is_gym else run.dataset)
            texts = {PLAN, names.CHARACTER} & {PLAN, *run.inputs}  # the rest have their zips' CRCs
            self.unchecked += [folder / name for name in sorted(texts - run.checksums.keys())]
        return run

    def check_training(self, run: Run) -> None:
        folder, learned = run.folder, has_learned(run.folder)
        needed = {folder / LATEST: learned, folder / SPARE: learned and bool(run.checksums)}
        copies = [self.attempt(load_checkpoint, p) for p in needed if needed[p] or p.exists()]
        if checkpoint := next(filter(None, copies), None):
            self.check_reports(folder, checkpoint)
        elif learned:
            self.attempt(load_checkpoint, folder / BEST)
            for path in self.damaged.keys() & {*needed, folder / BEST}:
                cure = _unresumable(run)
                self.damaged[path] = str(damaged(path, "it cannot be written again", cure))

    def check_weights(self, run: Run) -> None:
        """Check that each checkpoint of an otherwise sound run fits its networks."""
        if run.method.is_gym and names.SPACES not in run.inputs:
            return  # the networks' sizes would take the environment, which may not be installed
        paths = [run.folder / name for name in (LATEST, SPARE, BEST)] + _numbered(run.folder)
        for path in filter(Path.exists, paths):
            saved = load_checkpoint(path)
            self.attempt(run.policy_of, path, saved.get("learner", saved)["networks"])

    def check_reports(self, folder: Path, checkpoint: StateDict) -> None:
        """Check the files that training can write again from this checkpoint."""
        rows, best = with_final(checkpoint["rows"], checkpoint.get("final", {})), None
        if rows or (folder / BEST).exists():
            best = self.attempt(load_checkpoint, folder / BEST)
        if not rows:
            return
        # The checkpoint is written last, so a kill may leave the other files one save ahead of it.
        if best and best.get("totals", {}).get("samples", 0) > checkpoint["learner"]["samples"]:
            self.unchecked.append(folder / METRICS)
        else:
            self.attempt(_compare_table, folder / METRICS, metrics_table(rows))
        if checkpoint["result"] is not None or (folder / CURVES).exists():
            self.attempt(read_checked, folder / CURVES)


def verify_run(folder: Path) -> dict[str, Any]:
    """Read every file. Returns the `damaged` parts with their cures, and the `unchecked` ones."""
    folder, found = (names.run_folder(folder) or folder).absolute(), Findings()
    if run := found.check_inputs(folder):
        # Each is read, so that every one is named. A file in the wrong place would mislead below.
        base = [found.attempt(run.read, name) for name in run.base_files]
        if base and None not in base:
            found.check_inputs(folder / BASE)
            found.attempt(load_checkpoint, folder / BASE / BEST)
        found.check_training(run)
    for path in _numbered(folder):
        found.attempt(load_checkpoint, path)
    if run and not found.damaged:
        found.check_weights(run)
    parts = [{"part": str(p.relative_to(folder)), "message": m} for p, m in found.damaged.items()]
    return {"damaged": parts, "unchecked": [str(p.relative_to(folder)) for p in found.unchecked]}


def has_learned(folder: Path) -> bool:
    """Whether a run has saved anything from after its first sample."""
    return (folder / NUMBERED).exists() or has_saved_best(folder)


def has_saved_best(folder: Path) -> bool:
    """Whether a run has written `best.pt`, even if that is now lost."""
    if any((folder / name).exists() for name in (BEST, METRICS)):
        return True
    return bool(_saved_samples(folder / LATEST) or _saved_samples(folder / SPARE))


def mend_checkpoint(run: Run) -> None:
    """Leave a sound checkpoint and spare. A run that has learned nothing may be left neither."""
    latest, spare = run.folder / LATEST, run.folder / SPARE
    if _saved_samples(latest) is not None:
        if (run.checksums or spare.exists()) and _saved_samples(spare) is None:
            files.write(spare, latest.read_bytes())
    elif not has_learned(run.folder):
        latest.unlink(missing_ok=True)
    elif _saved_samples(spare) is not None:
        progress.say(
            f"warning: {latest} is missing or damaged. Going on from the last sound checkpoint, "
            f"{SPARE}."
        )
        files.write(latest, spare.read_bytes())
    else:
        raise damaged(latest, "no sound copy of it is left", _unresumable(run))


def _unresumable(run: Run) -> str:
    cure = "The run has no sound checkpoint to resume from. Restore one from a copy, or train into "
    if run.method.rests_on or not Findings().attempt(load_checkpoint, run.folder / BEST):
        return f"{cure}a new folder."
    return (
        f"{cure}a new folder with --init to start from this run's weights, and with the --store or "
        "--env that it was started with."
    )


def _numbered(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{NUMBERED}/[0-9]*.pt"))


def _saved_samples(checkpoint: Path) -> int | None:
    """None if training cannot resume from it."""
    with suppress(DamageError):
        if learner := load_checkpoint(checkpoint).get("learner"):
            return int(learner["samples"])
    return None


def _compare_table(path: Path, expected: bytes) -> None:
    if read_checked(path).splitlines() != expected.splitlines():
        raise damaged(path, "it differs from the checkpoint's rows")
