"""Works out a new run's dataset and settings from a command, and writes its folder."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from mocaptk import files, progress
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.errors import InputError
from mocaptk.files import checksum
from mocaptk.names import abridged
from mocaptk.parallel.distributed import ProcessGroup
from mocaptk.runs.folder import names
from mocaptk.runs.folder.names import (
    BASE,
    CHARACTER,
    CLIPS,
    DEMOS,
    LATEST,
    PLAN,
    RECORDINGS,
    SPACES,
)
from mocaptk.runs.folder.plan import Plan
from mocaptk.runs.memory import check_fits
from mocaptk.runs.request import Request
from mocaptk.runs.run import Run
from mocaptk.runs.sharding import shard_settings
from mocaptk.runs.sources.clips import choose, clip_versions
from mocaptk.runs.sources.dataset import dataset_bytes, gather
from mocaptk.runs.sources.demos import demo_versions, demos_bytes, gym_spec
from mocaptk.runs.sources.recordings import write_recordings
from mocaptk.runs.warm_start import base_of, inherit, polished_run
from mocaptk.settings import check_seed, updated
from mocaptk.store.store import Store


class NewRun:
    """A run that has been checked in full, and is yet to be written."""

    def __init__(self, request: Request, group: ProcessGroup) -> None:
        self._request, self._method = request, request.load_method()
        method = self._method
        asked = updated(method.defaults, request.settings)
        check_seed(request.seed or 0)
        if request.env is not None and not method.is_gym:
            raise InputError(f"`{request.method}` trains a character. Leave out --env.")
        self._plan = Plan(request.method, request.seed or 0, "", "", request.patterns, {}, {})
        self._base = base_of(request) if method.rests_on else None
        self._source: Any
        self._write_recordings: Callable[[Path], object] | None = None
        """They may take gigabytes, so they go straight from the store to their file."""
        parent_run = polished_run(request)
        if source := self._base or parent_run:
            self._share_clips(source)
        elif method.is_gym:
            self._take_demos()
        else:
            self._take_clips(getattr(asked, "loop", True))
        preset = method.preset_for(self._source, asked)
        if parent_run and method.polish:
            preset = method.polish(parent_run.settings)
        settings = updated(preset.settings, request.settings)
        budget: dict[str, float] = {"samples": preset.budget(settings)}
        self._plan = replace(self._plan, settings=asdict(settings), budget=budget)
        if request.init:
            parent = self._base or request.open(request.init)
            if not self._base:
                self._plan, self._source = inherit(parent, request, self._plan, self._source)
            samples = parent.chosen["samples"] + parent.plan.init.get("samples", 0)
            init = {"run": str(request.init.resolve()), "samples": samples}
            self._plan = replace(self._plan, init=init)
        # Each of these may refuse the settings.
        own = shard_settings(updated(method.defaults, self._plan.settings), group)
        task = method.task(self._base.frozen() if self._base else self._source, own)
        if method.check:
            method.check(task, own)
        sizes = sum(task.observation_layout.values()), sum(task.action_layout.values())
        check_fits(self._plan.settings, *sizes, request.device)

    def _share_clips(self, other: Run) -> None:
        self._source = other.dataset
        if RECORDINGS in other.inputs:
            recordings = other.read(RECORDINGS)
            self._write_recordings = lambda path: path.write_bytes(recordings)
        self._plan = replace(other.plan, method=self._plan.method, seed=self._plan.seed)

    def _take_clips(self, loop: bool) -> None:
        request = self._request
        if request.store is None:
            raise InputError("A new run needs clips. Give --store, made by `mocaptk ingest`.")
        store = Store(request.store, request.character)
        chosen = choose(store, request.patterns)
        self._source = gather(store, chosen, loop)
        self._write_recordings = partial(write_recordings, store, chosen)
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
                "and --clips."
            )
        if request.store is None and (use == "needed" or request.patterns):
            raise InputError(
                "This run needs demonstrations. Give --store, made by `mocaptk ingest`."
            )
        store = Store(request.store) if request.store else None
        self._source = gym_spec(request.env, store, request.patterns)
        self._plan = replace(self._plan, env=self._source.name)
        if store:
            clips = demo_versions(store, request.patterns)
            self._plan = replace(self._plan, store=str(store.path.resolve()), clips=clips)

    def write(self, folder: Path, budget: dict[str, float], failed: Run | None = None) -> None:
        """Write it into an empty folder, or over a run that `failed` before its first sample.

        The settings go first. If this is killed half way, they say which files are the run's.
        """
        describe = self._demos if self._method.is_gym else self._clips
        contents, summary = describe(self._source)
        if self._base:
            contents |= {f"{BASE}/{k}": v for k, v in self._base.playable_copy().items()}
        own = _own_files(failed) if failed else set()
        written = [*contents, RECORDINGS] if self._write_recordings else contents
        present = {name for name in written if os.path.lexists(folder / name)}
        if others := sorted(present - own if failed else files.finished_files(folder)):
            listed = abridged(others)
            raise InputError.at(
                folder,
                f"this folder holds other files ({listed}). Move them, or choose an empty folder.",
            )
        progress.say(summary)
        checksums = {name: checksum(content) for name, content in contents.items()}
        with ExitStack() as stack:
            if self._write_recordings:
                staged = stack.enter_context(files.replacing(folder / RECORDINGS))
                self._write_recordings(staged)
                checksums[RECORDINGS] = files.file_checksum(staged)
            with files.explained(folder):
                for name in (LATEST, names.SPARE, *own):
                    (folder / name).unlink(missing_ok=True)
            plan = replace(self._plan, budget=budget or self._plan.budget)
            files.write(folder / PLAN, plan.to_toml(checksums))
            for name, content in contents.items():
                files.write(folder / name, content)

    def _clips(self, dataset: MotionDataset) -> tuple[dict[str, bytes], str]:
        clips = dataset.clips
        what = f"{len(clips)} clip{'s' * (len(clips) > 1)}"
        if len(clips) == 1 and "loop" in self._plan.settings:
            what = clips[0].describe()
        contents = {CHARACTER: dataset.character.mjcf.encode(), CLIPS: dataset_bytes(dataset)}
        return contents, f"Learning from {what}, with the character {self._plan.character}."

    def _demos(self, spec: GymSpec) -> tuple[dict[str, bytes], str]:
        count = len(spec.demos)
        shown = f"{count} demonstrated episode{'s' * (count > 1)}" if count else "no demonstrations"
        contents = {DEMOS: demos_bytes(spec.demos)} if count else {}
        contents[SPACES] = spec.spaces.to_json()
        return contents, f"Learning in {spec.name}, with {shown}."


def _own_files(run: Run) -> set[str]:
    """The names of the run's inputs that are still as it wrote them."""
    own = set()
    for name in run.inputs + run.base_files:
        with suppress(InputError):
            run.read(name)
            own.add(name)
    return own
