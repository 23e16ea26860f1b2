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
from mocaptk.stages.kinds import BASE, CHARACTER, CLIPS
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
        asked = updated(method.defaults, request.settings)
        check_seed(request.seed or 0)
        self._base = _base_of(request) if method.rests_on else None
        if self._base:
            self._rest_on(self._base, request, asked)
        else:
            self._take_clips(request, asked)
        setup = Setup(self._material, 1, 0, FAST, self._base and self._base.as_base)
        method.task(setup, updated(method.defaults, self._plan.settings))  # it may refuse the clips

    def _rest_on(self, base: Run, request: Request, asked: Any) -> None:
        assert request.init
        self._material = base.material
        self._plan = replace(
            base.plan,
            method=request.method,
            seed=request.seed or 0,
            settings=asdict(asked),
            budget={"samples": method_named(request.method).preset.samples},
            init=_origin(base, request.init),
        )

    def _take_clips(self, request: Request, asked: Any) -> None:
        method = method_named(request.method)
        if request.store is None:
            raise InputError("A new run needs clips. Give --store, made by `mocaptk ingest`.")
        store = Store(request.store, request.character)
        index = current_index(store)
        chosen = choose(store, request.patterns)
        clips = fetch(store, chosen)
        if not getattr(asked, "loop", True):
            clips = [replace(clip, loop=None) for clip in clips]
        self._material = Material(
            store.character, clips, index.array("phase_basis"), weights_of(index)
        )
        preset = method.suited(self._material, asked) if method.suited else method.preset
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
        self._plan = replace(self._plan, settings=ours | shape, init=_origin(parent, path))
        basis = parent.material.phase_basis
        clips = [
            replace(clip, phase=phases_of(character, clip.reference, clip.loop, basis))
            for clip in self._material.clips
        ]
        self._material = Material(character, clips, basis, self._material.weights)

    def write(self, folder: Path, budget: dict[str, float]) -> None:
        if files.finished_files(folder) - {BASE, CHARACTER, CLIPS}:
            raise InputError.at(folder, "this folder holds other files. Choose an empty one.")
        clips = self._material.clips
        files.write(folder / CHARACTER, self._material.character.mjcf)
        what = f"{len(clips)} clip{'s' * (len(clips) > 1)}"
        if len(clips) == 1 and "loop" in self._plan.settings:
            what = clips[0].describe()
        progress.say(f"Learning from {what}, with the character {self._plan.character}.")
        save_material(folder / CLIPS, self._material)
        if self._base:
            self._base.copy_to(folder / BASE)
        replace(self._plan, budget=budget or self._plan.budget).save(folder)


def _base_of(request: Request) -> Run:
    wanted = method_named(request.method).rests_on
    if request.init is None:
        raise InputError(f"`{request.method}` rests on a run of `{wanted}`. Name it with --init.")
    base = Run(request.init)
    if base.plan.method != wanted:
        raise InputError.at(
            request.init, f"this is a run of `{base.plan.method}`. Give --init one of `{wanted}`."
        )
    if request.patterns or request.character:
        raise InputError(
            f"`{request.method}` has the clips and the character of its --init. Leave out --clips "
            "and --character."
        )
    return base


def _origin(parent: Run, path: Path) -> dict[str, Any]:
    samples = parent.chosen["samples"] + parent.plan.init.get("samples", 0)
    return {"run": str(path.resolve()), "samples": samples}
