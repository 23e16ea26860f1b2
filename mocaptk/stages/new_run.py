"""Works out a new run's material and settings from a command, and writes its folder."""

import os
from contextlib import suppress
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
from mocaptk.stages.checksums import SPARE, checksum
from mocaptk.stages.clips import choose, clip_versions
from mocaptk.stages.dealing import own_settings
from mocaptk.stages.demos import assign, demo_versions, demos_bytes
from mocaptk.stages.index import current_index
from mocaptk.stages.inheritance import base_of, inherit, rough_of
from mocaptk.stages.kinds import BASE, BEST, CHARACTER, CLIPS, DEMOS, LATEST, PLAN
from mocaptk.stages.material import gather, material_bytes
from mocaptk.stages.memory import check_fits
from mocaptk.stages.plan import Plan
from mocaptk.stages.request import Request
from mocaptk.stages.runs import Run, check_seed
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
        # Each of these may refuse the settings.
        task = method.task(setup, own_settings(updated(method.defaults, self._plan.settings)))
        sizes = sum(task.observation_layout.values()), len(task.action_scale)
        check_fits(self._plan.settings, *sizes, request.device)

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

    def write(self, folder: Path, budget: dict[str, float], failed: Run | None = None) -> None:
        """Into an empty folder, or in place of a run that `failed` before its first sample.

        The settings go first. They say which files are the run's, should this be killed half way.
        """
        describe = self._demos if self._method.is_external else self._clips
        contents, summary = describe(self._material)
        if self._base:
            contents |= {f"{BASE}/{k}": v for k, v in self._base.playable_copy().items()}
        own = _own_files(failed) if failed else set()
        present = {name for name in contents if os.path.lexists(folder / name)}
        if others := sorted(present - own if failed else files.finished_files(folder)):
            listed = ", ".join(others[:5]) + ", ..." * (len(others) > 5)
            raise InputError.at(
                folder,
                f"this folder holds other files ({listed}). Move them, or choose an empty folder."
                + f" If it is a run that has lost its {PLAN}, restore that." * (LATEST in others),
            )
        progress.say(summary)
        with files.explained(folder):
            for name in (LATEST, SPARE, *own):
                (folder / name).unlink(missing_ok=True)
        plan = replace(self._plan, budget=budget or self._plan.budget)
        files.write(folder / PLAN, plan.to_toml({k: checksum(v) for k, v in contents.items()}))
        for name, content in contents.items():
            files.write(folder / name, content)

    def _clips(self, material: Material) -> tuple[dict[str, bytes], str]:
        clips = material.clips
        what = f"{len(clips)} clip{'s' * (len(clips) > 1)}"
        if len(clips) == 1 and "loop" in self._plan.settings:
            what = clips[0].describe()
        contents = {CHARACTER: material.character.mjcf.encode(), CLIPS: material_bytes(material)}
        return contents, f"Learning from {what}, with the character {self._plan.character}."

    def _demos(self, assignment: Assignment) -> tuple[dict[str, bytes], str]:
        count = len(assignment.demos)
        shown = f"{count} demonstrated episode{'s' * (count > 1)}" if count else "no demonstrations"
        contents = {DEMOS: demos_bytes(assignment.demos)} if count else {}
        return contents, f"Learning in {assignment.name}, with {shown}."


def _own_files(run: Run) -> set[str]:
    """The inputs that are as the run wrote them."""
    base = [f"{BASE}/{name}" for name in (PLAN, BEST, CHARACTER, CLIPS) if run.method.rests_on]
    own = set()
    for name in run.inputs + base:
        with suppress(InputError):
            run.read(name)
            own.add(name)
    return own
