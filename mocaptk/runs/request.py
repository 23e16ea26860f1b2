"""What a `train` command asks for, and whether that contradicts a run."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mocaptk import progress
from mocaptk.errors import InputError
from mocaptk.methods import AnyMethod, method_named
from mocaptk.runs.devices import CPU
from mocaptk.runs.run import Run
from mocaptk.runs.sources.clips import clip_versions
from mocaptk.runs.sources.demos import demo_versions
from mocaptk.settings import updated
from mocaptk.store.root import is_store
from mocaptk.store.store import Store


@dataclass(frozen=True)
class Request:
    """The arguments of `train`. One that is left out takes its default, or the run's own value."""

    method: str
    store: Path | None
    character: str | None
    patterns: list[str]
    seed: int | None
    settings: Mapping[str, Any]
    init: Path | None
    env: str | None = None
    device: str = CPU

    def load_method(self) -> AnyMethod:
        return method_named(self.method, typed=self.method)

    def open(self, path: Path, device: str = CPU) -> Run:
        """Open a run, which may be of the user's own method that this command names."""
        return Run(path, device, typed=self.method)


def check_same(run: Run, request: Request) -> None:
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
    """A run has a copy of its clips, so its store may move or grow. They may not change in it."""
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
    versions = demo_versions if run.method.is_gym else clip_versions
    now = versions(Store(path, plan.character or None), patterns)
    added = [label for label in now if label not in plan.clips]
    if added and not reworded:
        progress.say(f"New in the store, and not part of this run: {', '.join(added)}")
    return [f"clip {label} is new" for label in added if reworded] + [
        f"clip {label} {'has changed' if label in now else 'is no longer chosen'}"
        for label, version in plan.clips.items()
        if now.get(label) != version
    ]
