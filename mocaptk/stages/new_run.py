"""Works out a new run's material and settings from a command, and writes its folder."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mocaptk import files
from mocaptk.envs.material import Material
from mocaptk.errors import InputError
from mocaptk.external.assignment import Assignment
from mocaptk.methods import method_named
from mocaptk.methods.method import Setup
from mocaptk.settings import updated
from mocaptk.stages import progress
from mocaptk.stages.clips import choose, clip_versions
from mocaptk.stages.dealing import own_settings
from mocaptk.stages.demos import assign, demo_versions, save_demos
from mocaptk.stages.index import current_index
from mocaptk.stages.inheritance import base_of, inherit, rough_of
from mocaptk.stages.kinds import BASE, CHARACTER, CLIPS, DEMOS
from mocaptk.stages.material import gather, save_material
from mocaptk.stages.request import Request
from mocaptk.stages.runs import Plan, Run, check_seed
from mocaptk.store.store import Store


class NewRun:
    """Checked in full, and yet to be written."""

    def __init__(self, request: Request) -> None:
        self._request, self._method = request, method_named(request.method)
        method = self._method
        asked = updated(method.defaults, request.settings)
        check_seed(request.seed or 0)
        if request.env is not None and not method.is_external:
            raise InputError(f"`{request.method}` trains a character. Leave out --env.")
        self._plan = Plan(request.method, request.seed or 0, "", "", request.patterns, {}, {})
        self._base = base_of(request) if method.rests_on else None
        self._material: Any
        rough = rough_of(request)
        if source := self._base or rough:
            self._share_clips(source)
        elif method.is_external:
            self._take_demos()
        else:
            self._take_clips(getattr(asked, "loop", True))
        preset = method.preset_for(self._material, asked)
        if rough and method.polish:
            preset = replace(
                method.polish, settings=updated(rough.settings, method.polish.settings)
            )
        settings = asdict(updated(preset.settings, request.settings))
        self._plan = replace(self._plan, settings=settings, budget={"samples": preset.samples})
        if request.init:
            parent = self._base or Run(request.init)
            if not self._base:
                self._plan, self._material = inherit(parent, request, self._plan, self._material)
            samples = parent.chosen["samples"] + parent.plan.init.get("samples", 0)
            init = {"run": str(request.init.resolve()), "samples": samples}
            self._plan = replace(self._plan, init=init)
        setup = Setup(self._material, 1, 0, base=self._base.as_base if self._base else None)
        # Both of these may refuse the settings.
        method.task(setup, own_settings(updated(method.defaults, self._plan.settings)))

    def _share_clips(self, other: Run) -> None:
        self._material = other.material
        self._plan = replace(other.plan, method=self._plan.method, seed=self._plan.seed)

    def _take_clips(self, loop: bool) -> None:
        request = self._request
        if request.store is None:
            raise InputError("A new run needs clips. Give --store, made by `mocaptk ingest`.")
        store = Store(request.store, request.character)
        current_index(store)
        self._material = gather(store, choose(store, request.patterns), loop)
        self._plan = replace(
            self._plan,
            character=store.character.name,
            store=str(request.store.resolve()),
            clips=clip_versions(store, request.patterns),
        )

    def _take_demos(self) -> None:
        request, use = self._request, self._method.demonstrations
        if request.character:
            raise InputError(f"`{request.method}` has no character. Leave out --character.")
        if use == "unused" and (request.store or request.patterns):
            raise InputError(
                f"`{request.method}` learns from the environment's own reward. Leave out --store "
                "and --clips, or use `gail`."
            )
        if request.store is None and (use == "needed" or request.patterns):
            raise InputError(
                "This run needs demonstrations. Give --store, made by `mocaptk ingest`."
            )
        store = Store(request.store) if request.store else None
        self._material = assign(request.env, store, request.patterns)
        self._plan = replace(self._plan, env=self._material.name)
        if store:
            clips = demo_versions(store, request.patterns)
            self._plan = replace(self._plan, store=str(store.path.resolve()), clips=clips)

    def write(self, folder: Path, budget: dict[str, float]) -> None:
        if files.finished_files(folder) - {BASE, CHARACTER, CLIPS, DEMOS}:
            raise InputError.at(folder, "this folder holds other files. Choose an empty one.")
        if self._method.is_external:
            self._write_demos(folder, self._material)
        else:
            self._write_clips(folder, self._material)
        if self._base:
            self._base.copy_to(folder / BASE)
        replace(self._plan, budget=budget or self._plan.budget).save(folder)

    def _write_clips(self, folder: Path, material: Material) -> None:
        clips = material.clips
        files.write(folder / CHARACTER, material.character.mjcf)
        what = f"{len(clips)} clip{'s' * (len(clips) > 1)}"
        if len(clips) == 1 and "loop" in self._plan.settings:
            what = clips[0].describe()
        progress.say(f"Learning from {what}, with the character {self._plan.character}.")
        save_material(folder / CLIPS, material)

    def _write_demos(self, folder: Path, assignment: Assignment) -> None:
        count = len(assignment.demos)
        shown = f"{count} demonstrated episode{'s' * (count > 1)}" if count else "no demonstrations"
        progress.say(f"Learning in {assignment.name}, with {shown}.")
        if count:
            save_demos(folder / DEMOS, assignment.demos)
