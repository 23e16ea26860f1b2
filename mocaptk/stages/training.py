"""Starts a run or resumes it, in one process or in several."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from mocaptk import files, ranks
from mocaptk.errors import InputError, MocaptkError, require_extra
from mocaptk.stages import progress
from mocaptk.stages.devices import on_device
from mocaptk.stages.kinds import (
    LATEST,
    PLAN,
    run_folder,
)
from mocaptk.stages.memory import allocating
from mocaptk.stages.new_run import NewRun
from mocaptk.stages.request import Request, check_same
from mocaptk.stages.run_integrity import has_learned, mend_checkpoint
from mocaptk.stages.runs import Run
from mocaptk.stages.trainer import Trainer
from mocaptk.store.root import is_store


def start_or_resume(
    folder: Path,
    request: Request,
    budget: dict[str, float],
    checkpoint_every: int | None,
    tensorboard: bool,
) -> dict[str, Any]:
    if checkpoint_every is not None and checkpoint_every < 1:
        raise InputError(f"checkpoint_every must be at least 1, not {checkpoint_every}.")
    if tensorboard:
        require_extra("tensorboard")

    placed = on_device(request.device, request.method)
    ranks.join()
    with allocating(), ExitStack() as held:
        _led(lambda: _prepare(folder, request, budget, held))
        held.enter_context(placed)
        opened = Run(folder, request.device)
        trainer = Trainer(opened, checkpoint_every, tensorboard)
        trainer.resume() if (folder / LATEST).exists() else trainer.begin()
        budget = budget or opened.plan.budget
        limits = budget.get("samples", math.inf), 60 * budget.get("minutes", math.inf)
        if budget != opened.plan.budget and trainer.share(*limits) < 1 and not ranks.rank():
            plan = replace(opened.plan, budget=budget)
            files.write(folder / PLAN, plan.to_toml(opened.checksums or None))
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


def _started_again(failed: Run, request: Request) -> Request | None:
    """What to put in place of a run that has learned nothing, or None to go on with it.

    A command that names what to learn from stands alone. Any other changes the run's settings.
    """
    if request.store and not is_store(request.store):
        return None
    if request.store or request.env or request.init:
        return request
    plan = failed.plan
    if request.method != plan.method or not (request.settings or request.seed is not None):
        return None
    has_store = plan.store and not failed.method.rests_on
    return Request(
        plan.method,
        Path(plan.store) if has_store else None,
        request.character or (has_store and plan.character) or None,
        request.patterns or (plan.patterns if has_store else []),
        plan.seed if request.seed is None else request.seed,
        plan.settings | dict(request.settings),
        Path(plan.init["run"]) if plan.init else None,
        plan.env or None,
        request.device,
    )


def _prepare(folder: Path, request: Request, budget: dict[str, float], lock: ExitStack) -> None:
    """Leave a run that is this command's in the folder, and lock it."""
    # A new run is checked in full before its folder is made, so a mistake leaves nothing behind.
    fresh = None if (folder / PLAN).is_file() else NewRun(request)
    lock.enter_context(files.sole_writer(folder))
    if fresh and not (folder / PLAN).is_file():
        fresh.write(folder, budget)
    elif not has_learned(folder):
        failed = Run(folder)
        if again := _started_again(failed, request):
            progress.say(f"{folder} had saved no samples, so it starts afresh.")
            same = again.method == failed.plan.method
            NewRun(again).write(folder, budget or (failed.plan.budget if same else {}), failed)
    run, init = Run(folder), request.init
    check_same(run, request)
    mend_checkpoint(run)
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
