"""Starts a run or resumes it, in one process or in several."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from mocaptk import files, progress
from mocaptk.errors import InputError, MocaptkError, require_extra
from mocaptk.parallel.distributed import ProcessGroup
from mocaptk.runs.create import NewRun
from mocaptk.runs.devices import on_device
from mocaptk.runs.folder.names import LATEST, PLAN, run_folder
from mocaptk.runs.integrity import has_learned, mend_checkpoint
from mocaptk.runs.memory import allocating
from mocaptk.runs.request import Request, check_same
from mocaptk.runs.run import Run
from mocaptk.runs.trainer import Trainer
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

    placed = on_device(request.device, request.method, request.load_method())
    group = ProcessGroup.join()
    with allocating(), ExitStack() as held:
        _on_leader(group, lambda: _prepare(folder, request, budget, group, held))
        held.enter_context(placed)
        opened = request.open(folder, request.device)
        trainer = Trainer(opened, group, checkpoint_every, tensorboard)
        trainer.resume() if (folder / LATEST).exists() else trainer.begin()
        budget = budget or opened.plan.budget
        limits = budget.get("samples", math.inf), 60 * budget.get("minutes", math.inf)
        trainer.plan(*limits)
        if budget != opened.plan.budget and trainer.spent(*limits) < 1 and not group.rank:
            plan = replace(opened.plan, budget=budget)
            files.write(folder / PLAN, plan.to_toml(opened.checksums or None))
        return trainer.run_until(*limits)


def _on_leader(group: ProcessGroup, work: Callable[[], None]) -> None:
    """Rank 0 does the work while the others wait. If it fails, all raise its error."""
    refusal = None
    try:
        if not group.rank:
            work()
    except MocaptkError as error:
        refusal = error
    if message := group.broadcast(str(refusal or "")):
        raise refusal or MocaptkError(message)


def _started_again(failed: Run, request: Request) -> Request | None:
    """The request that replaces a run which has learned nothing, or None to resume that run.

    A command that names what to learn from replaces it whole. Any other changes its settings.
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


def _prepare(
    folder: Path, request: Request, budget: dict[str, float], group: ProcessGroup, lock: ExitStack
) -> None:
    """Lock the folder. Then create the run, or check that the one there matches the request."""
    # A new run is checked in full before its folder is made, so a mistake leaves nothing behind.
    fresh = None if run_folder(folder) else NewRun(request, group)
    lock.enter_context(files.sole_writer(folder))
    if fresh and not run_folder(folder):
        fresh.write(folder, budget)
    elif not has_learned(folder):
        failed = request.open(folder)
        if again := _started_again(failed, request):
            progress.say(f"{folder} had saved no samples, so it starts afresh.")
            old_budget = failed.plan.budget if again.method == failed.plan.method else {}
            NewRun(again, group).write(folder, budget or old_budget, failed)
    run, init = request.open(folder), request.init
    check_same(run, request)
    mend_checkpoint(run)
    base = request.open(init) if run.base and init and run_folder(init) else None
    if run.base and base and base.chosen["samples"] != run.base.chosen["samples"]:
        progress.say(
            f"warning: {init} has changed, and {folder} still rests on its old policy. "
            "Train into a new folder for the new one."
        )
