"""Starts a run or resumes it, in one process or in several."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from mocaptk import files, ranks
from mocaptk.errors import InputError, MocaptkError, require_extra
from mocaptk.stages import progress
from mocaptk.stages.devices import CPU, on_device
from mocaptk.stages.kinds import (
    BEST,
    LATEST,
    PLAN,
    StrPath,
    run_folder,
)
from mocaptk.stages.new_run import NewRun
from mocaptk.stages.request import Request, check_same
from mocaptk.stages.runs import Run, check_budget
from mocaptk.stages.trainer import Trainer


def train(
    method: str,
    run: StrPath,
    *,
    store: StrPath | None = None,
    clips: str | Sequence[str] = (),
    env: str | None = None,
    character: str | None = None,
    init: StrPath | None = None,
    samples: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    checkpoint_every: int | None = None,
    tensorboard: bool = False,
    device: str = CPU,
) -> dict[str, Any]:
    """Train until the run has had `samples` or `minutes` in all, resuming it if it exists.

    Returns `samples`, `train_seconds`, `new_samples`, `diverged`, and figures of the best policy.
    Under torchrun, the processes train it together, and the first one's result is the run's.
    """
    folder = Path(run)
    patterns = [clips] if isinstance(clips, str) else list(clips)
    store_path, init_path = (None if path is None else Path(path) for path in (store, init))
    request = Request(method, store_path, character, patterns, seed, settings or {}, init_path, env)
    budget = check_budget(samples, minutes)
    if checkpoint_every is not None and checkpoint_every < 1:
        raise InputError(f"checkpoint_every must be at least 1, not {checkpoint_every}.")
    if tensorboard:
        require_extra("tensorboard")

    placed = on_device(device, method)
    ranks.join()
    with ExitStack() as held:
        _led(lambda: _prepare(folder, request, budget, held))
        held.enter_context(placed)
        opened = Run(folder, device)
        trainer = Trainer(opened, checkpoint_every, tensorboard)
        trainer.resume() if (folder / LATEST).exists() else trainer.begin()
        budget = budget or opened.plan.budget
        limits = budget.get("samples", math.inf), 60 * budget.get("minutes", math.inf)
        if budget != opened.plan.budget and trainer.share(*limits) < 1 and not ranks.rank():
            replace(opened.plan, budget=budget).save(folder)
        return trainer.run_until(*limits)


def _led(work: Callable[[], None]) -> None:
    """The first process works while the others wait. If it is refused, so are they."""
    refusal = None
    try:
        if not ranks.rank():
            work()
    except MocaptkError as error:
        refusal = error
    message = str(refusal or "").encode(errors="replace")
    with ranks.together():
        if size := ranks.every(len(message))[0]:
            message = bytes(ranks.tally(*message.ljust(size, b"\0")))
            raise refusal or MocaptkError(message.decode())


def _prepare(folder: Path, request: Request, budget: dict[str, float], lock: ExitStack) -> None:
    """Leave a run that is this command's in the folder, and lock it."""
    # A new run is checked in full before its folder is made, so a mistake leaves nothing behind.
    fresh = None if (folder / PLAN).is_file() else NewRun(request)
    lock.enter_context(files.sole_writer(folder))
    if fresh and not (folder / PLAN).is_file():
        fresh.write(folder, budget)
    run, init = Run(folder), request.init
    check_same(run, request)
    if (folder / BEST).exists() and not (folder / LATEST).exists():
        raise InputError.at(
            folder,
            f"it has no {LATEST} to resume from. Restore that, or train into a new folder "
            "with --init to start from this run's weights.",
        )
    if (
        run.base
        and init
        and run_folder(init)
        and Run(init).chosen["samples"] != run.base.chosen["samples"]
    ):
        progress.say(
            f"warning: {init} has changed, and {folder} still directs its old policy. "
            "Train into a new folder for the new one."
        )
