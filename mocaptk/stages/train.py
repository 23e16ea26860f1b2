"""Starts a run, or checks that a command is the one that started it and resumes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from mocaptk import files
from mocaptk.errors import InputError, require_extra
from mocaptk.settings import updated
from mocaptk.stages import progress
from mocaptk.stages.clips import choose, fetch, save_clips
from mocaptk.stages.index import current_index
from mocaptk.stages.kinds import BEST, CHARACTER, CLIPS, LATEST, PLAN, StrPath
from mocaptk.stages.methods import method_named
from mocaptk.stages.runs import Plan, Run, check_budget, check_seed
from mocaptk.stages.trainer import Trainer
from mocaptk.store.root import is_store
from mocaptk.store.store import Store


@dataclass(frozen=True)
class _Request:
    """What a command asks for. What it leaves out is the default, or as the run has it."""

    method: str
    store: Path | None
    character: str | None
    patterns: list[str]
    seed: int | None
    settings: Mapping[str, Any]
    init: Path | None


def train(
    method: str,
    run: StrPath,
    *,
    store: StrPath | None = None,
    clips: str | Sequence[str] = (),
    character: str | None = None,
    init: StrPath | None = None,
    samples: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    checkpoint_every: int | None = None,
    tensorboard: bool = False,
) -> dict[str, Any]:
    """Train until the run has had `samples` or `minutes` in all, resuming it if it exists.

    Returns `samples`, `train_seconds`, `new_samples`, `diverged`, and figures of the best policy.
    """
    folder = Path(run)
    patterns = [clips] if isinstance(clips, str) else list(clips)
    store_path, init_path = (None if path is None else Path(path) for path in (store, init))
    request = _Request(method, store_path, character, patterns, seed, settings or {}, init_path)
    budget = check_budget(samples, minutes)
    if checkpoint_every is not None and checkpoint_every < 1:
        raise InputError(f"checkpoint_every must be at least 1, not {checkpoint_every}.")
    if tensorboard:
        require_extra("tensorboard")

    # A new run is checked in full before its folder is made, so a mistake leaves nothing behind.
    fresh = None if (folder / PLAN).is_file() else _Fresh(request)
    with files.sole_writer(folder):
        if fresh and not (folder / PLAN).is_file():
            fresh.write(folder, budget)
        opened = Run(folder)
        _check_same(opened, request)
        trainer = Trainer(opened, checkpoint_every, tensorboard)
        if (folder / LATEST).exists():
            trainer.resume()
        elif (folder / BEST).exists():
            raise InputError.at(
                folder,
                f"it has no {LATEST} to resume from. Restore that, or train into a new folder "
                "with --init to start from this run's weights.",
            )
        else:
            trainer.begin()
        budget = budget or opened.plan.budget
        limits = budget.get("samples", math.inf), 60 * budget.get("minutes", math.inf)
        if budget != opened.plan.budget and trainer.share(*limits) < 1:
            replace(opened.plan, budget=budget).save(folder)
        return trainer.run_until(*limits)


class _Fresh:
    """A run that is yet to be written."""

    def __init__(self, request: _Request) -> None:
        method = method_named(request.method)
        settings = updated(method.defaults, request.settings)
        check_seed(request.seed or 0)
        if request.store is None:
            raise InputError("A new run needs clips. Give --store, made by `mocaptk ingest`.")
        self._store = store = Store(request.store, request.character)
        current_index(store)
        chosen = choose(store, request.patterns)
        self._clips = [c if settings.loop else replace(c, loop=None) for c in fetch(store, chosen)]
        self._plan = Plan(
            method=request.method,
            seed=request.seed or 0,
            character=store.character.name,
            store=str(request.store.resolve()),
            patterns=request.patterns,
            clips={label: store.versions[choice.name] for label, choice in chosen.items()},
            settings=asdict(settings),
            budget={"samples": method.samples},
        )
        if request.init:
            self._plan = replace(self._plan, init=self._parent(Run(request.init), request.init))

    def _parent(self, parent: Run, path: Path) -> dict[str, Any]:
        plan = self._plan
        needed = {
            "method": (parent.plan.method, plan.method),
            "hidden": (parent.settings.hidden, plan.settings["hidden"]),
            "joints": (parent.character.hinge_names, self._store.character.hinge_names),
        }
        for key, (theirs, ours) in needed.items():
            if theirs != ours:
                raise InputError.at(
                    path, f"--init needs the same {key}: it has {theirs}, not {ours}."
                )
        samples = parent.chosen["samples"] + parent.plan.init.get("samples", 0)
        return {"run": str(path.resolve()), "samples": samples}

    def write(self, folder: Path, budget: dict[str, float]) -> None:
        if files.finished_files(folder) - {CHARACTER, CLIPS}:
            raise InputError.at(folder, "this folder holds other files. Choose an empty one.")
        files.write(folder / CHARACTER, self._store.character.mjcf)
        for clip in self._clips[:5]:
            progress.say(f"Imitating {clip.describe()}, with the character {self._plan.character}.")
        save_clips(folder / CLIPS, self._clips, self._store.index.array("phase_basis"))
        replace(self._plan, budget=budget or self._plan.budget).save(folder)


def _check_same(run: Run, request: _Request) -> None:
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
    if request.init:
        pairs["init"] = plan.init.get("run"), str(request.init.resolve())
    changes = [
        f"{key} was {old} and is now {new}" for key, (old, new) in pairs.items() if old != new
    ]
    if changes := changes + _changed_clips(plan, request):
        raise InputError.at(
            run.folder,
            f"it was started differently: {'; '.join(changes)}. Undo that to resume, or use a new "
            "folder. `mocaptk train --init` starts one from this run's weights.",
        )


def _changed_clips(plan: Plan, request: _Request) -> list[str]:
    """A run has its own copy of its clips, so the store may move or grow. It may not contradict."""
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
    store = Store(path, plan.character)
    now = {label: store.versions[each.name] for label, each in choose(store, patterns).items()}
    added = [label for label in now if label not in plan.clips]
    if added and not reworded:
        progress.say(f"New in the store, and not part of this run: {', '.join(added)}")
    return [f"clip {label} is new" for label in added if reworded] + [
        f"clip {label} {'has changed' if label in now else 'is no longer chosen'}"
        for label, version in plan.clips.items()
        if now.get(label) != version
    ]
