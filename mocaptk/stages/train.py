"""Starts a run, or checks that a command is the one that started it and resumes."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mocaptk import files, ranks
from mocaptk.errors import InputError, MocaptkError, require_extra
from mocaptk.settings import updated
from mocaptk.stages import progress
from mocaptk.stages.clips import clip_versions
from mocaptk.stages.demos import demo_versions
from mocaptk.stages.devices import CPU, on_device
from mocaptk.stages.kinds import BEST, LATEST, PLAN, StrPath, run_folder
from mocaptk.stages.new_run import NewRun, Request
from mocaptk.stages.runs import Run, check_budget
from mocaptk.stages.trainer import Trainer
from mocaptk.store.root import is_store
from mocaptk.store.store import Store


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
    with ranks.joined(), ExitStack() as held:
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
    """The first process works while the others wait, and they all end if it fails."""
    failed = True
    try:
        if not ranks.rank():
            work()
        failed = False
    finally:
        with ranks.together():
            failed = any(ranks.every(failed))
    if failed:
        raise MocaptkError("The first process of this run has ended. Its message says why.")


def _prepare(folder: Path, request: Request, budget: dict[str, float], lock: ExitStack) -> None:
    """Leave a run that is this command's in the folder, and lock it."""
    # A new run is checked in full before its folder is made, so a mistake leaves nothing behind.
    fresh = None if (folder / PLAN).is_file() else NewRun(request)
    lock.enter_context(files.sole_writer(folder))
    if fresh and not (folder / PLAN).is_file():
        fresh.write(folder, budget)
    run, init = Run(folder), request.init
    _check_same(run, request)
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


def _check_same(run: Run, request: Request) -> None:
    """Refuse to resume with anything that would make it a different run."""
    plan = run.plan
    pairs: dict[str, tuple[Any, Any]] = {"method": (plan.method, request.method)}
    if request.method == plan.method:
        asked = asdict(updated(run.settings, request.settings))
        pairs |= {key: (value, asked[key]) for key, value in asdict(run.settings).items()}
    if request.seed is not None:
        pairs["seed"] = plan.seed, request.seed
    if request.character:
        pairs["character"] = plan.character, request.character
    if request.env:
        pairs["env"] = plan.env or "none", request.env
    if request.init:
        pairs["init"] = plan.init.get("run"), str(request.init.resolve())
    changes = [
        f"{key} was {old} and is now {new}" for key, (old, new) in pairs.items() if old != new
    ]
    if changes := changes + _changed_clips(run, request):
        raise InputError.at(
            run.folder,
            f"it was started differently: {'; '.join(changes)}. Undo that to resume, or use a new "
            "folder. `mocaptk train --init` starts one from this run's weights.",
        )


def _changed_clips(run: Run, request: Request) -> list[str]:
    """A run has its own copy of its clips, so the store may move or grow. It may not contradict."""
    plan = run.plan
    if not plan.store:
        return ["it had no demonstrations"] * bool(request.store or request.patterns)
    patterns = request.patterns or plan.patterns
    reworded = set(patterns) != set(plan.patterns)
    path = request.store or Path(plan.store)
    if not is_store(path):
        if request.store:
            progress.say(
                f"There is no store at {path}. The run goes on with its copy of the clips."
            )
        return [f"clips was {plan.patterns} and is now {patterns}"] * reworded
    if not (request.store or reworded):
        return []
    versions = demo_versions if run.method.is_external else clip_versions
    now = versions(Store(path, plan.character or None), patterns)
    added = [label for label in now if label not in plan.clips]
    if added and not reworded:
        progress.say(f"New in the store, and not part of this run: {', '.join(added)}")
    return [f"clip {label} is new" for label in added if reworded] + [
        f"clip {label} {'has changed' if label in now else 'is no longer chosen'}"
        for label, version in plan.clips.items()
        if now.get(label) != version
    ]
