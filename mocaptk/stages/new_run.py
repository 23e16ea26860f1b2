"""Works out a new run's clips and settings from a command, and writes its folder."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from mocaptk import files
from mocaptk.character.reference import phases_of
from mocaptk.envs.material import Material
from mocaptk.errors import InputError
from mocaptk.settings import updated
from mocaptk.sim.scene import FAST
from mocaptk.stages import progress
from mocaptk.stages.clips import choose, fetch
from mocaptk.stages.index import current_index, weights_of
from mocaptk.stages.kinds import CHARACTER, CLIPS
from mocaptk.stages.material import save_material
from mocaptk.stages.methods import Setup, method_named
from mocaptk.stages.runs import Plan, Run, check_seed
from mocaptk.store.store import Store


@dataclass(frozen=True)
class Request:
    """What a command asks for. What it leaves out is the default, or as the run has it."""

    method: str
    store: Path | None
    character: str | None
    patterns: list[str]
    seed: int | None
    settings: Mapping[str, Any]
    init: Path | None


class NewRun:
    """Checked in full, and yet to be written."""

    def __init__(self, request: Request) -> None:
        method = method_named(request.method)
        asked = asdict(updated(method.defaults, request.settings))
        check_seed(request.seed or 0)
        if request.store is None:
            raise InputError("A new run needs clips. Give --store, made by `mocaptk ingest`.")
        store = Store(request.store, request.character)
        index = current_index(store)
        chosen = choose(store, request.patterns)
        clips = fetch(store, chosen)
        if not asked.get("loop", True):
            clips = [replace(clip, loop=None) for clip in clips]
        self._material = Material(
            store.character, clips, index.array("phase_basis"), weights_of(index)
        )
        preset = method.suited(self._material) if method.suited else method.preset
        self._plan = Plan(
            method=request.method,
            seed=request.seed or 0,
            character=store.character.name,
            store=str(request.store.resolve()),
            patterns=request.patterns,
            clips={label: store.versions[choice.name] for label, choice in chosen.items()},
            settings=asdict(updated(preset.settings, request.settings)),
            budget={"samples": preset.samples},
        )
        if request.init:
            self._inherit(request.init, request)
        settings = updated(preset.settings, self._plan.settings)
        method.task(Setup(self._material, 1, 0, FAST), settings)  # it may refuse these clips

    def _inherit(self, path: Path, request: Request) -> None:
        """Take over what another run's weights depend on, or refuse them if they cannot fit."""
        parent, ours, character = Run(path), self._plan.settings, self._material.character
        method = method_named(request.method)
        shape = {key: getattr(parent.settings, key) for key in parent.method.network.shape}
        needed: dict[str, tuple[Any, Any]] = {}
        if parent.method.network != method.network:
            needed["method"] = parent.plan.method, request.method
        needed |= {key: (shape[key], ours[key]) for key in shape if key in request.settings}
        needed["joints"] = parent.character.hinge_names, character.hinge_names
        for key, (theirs, own) in needed.items():
            if theirs != own:
                raise InputError.at(
                    path, f"--init needs the same {key}: it has {theirs}, not {own}."
                )
        if changed := {key: value for key, value in shape.items() if value != ours[key]}:
            listed = ", ".join(f"{key} {value}" for key, value in changed.items())
            try:
                updated(method.defaults, changed)
            except InputError:
                raise InputError.at(
                    path,
                    f"`{request.method}` cannot start from a policy with {listed}. "
                    "Use a run of several clips, or leave out --init.",
                ) from None
            progress.say(f"Taking over {listed} from {path}, since its weights depend on that.")
        samples = parent.chosen["samples"] + parent.plan.init.get("samples", 0)
        init = {"run": str(path.resolve()), "samples": samples}
        self._plan = replace(self._plan, settings=ours | shape, init=init)
        basis = parent.material.phase_basis
        clips = [
            replace(clip, phase=phases_of(character, clip.reference, clip.loop, basis))
            for clip in self._material.clips
        ]
        self._material = Material(character, clips, basis, self._material.weights)

    def write(self, folder: Path, budget: dict[str, float]) -> None:
        if files.finished_files(folder) - {CHARACTER, CLIPS}:
            raise InputError.at(folder, "this folder holds other files. Choose an empty one.")
        clips = self._material.clips
        files.write(folder / CHARACTER, self._material.character.mjcf)
        what = f"{len(clips)} clip{'s' * (len(clips) > 1)}"
        if len(clips) == 1 and "loop" in self._plan.settings:
            what = clips[0].describe()
        progress.say(f"Learning from {what}, with the character {self._plan.character}.")
        save_material(folder / CLIPS, self._material)
        replace(self._plan, budget=budget or self._plan.budget).save(folder)
