"""A run's folder. docs/methods.md lists what is in it."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mocaptk import ranks
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.envs.material import Material
from mocaptk.envs.protocol import Env, Policy, Trajectory
from mocaptk.errors import InputError
from mocaptk.external.assignment import Assignment
from mocaptk.learn.protocol import Learner
from mocaptk.methods import method_named
from mocaptk.methods.method import Setup
from mocaptk.settings import updated
from mocaptk.sim.scene import FAST, Physics
from mocaptk.stages.checksums import (
    checkpoint_bytes,
    checksum,
    damaged,
    fitting,
    load_checkpoint,
    read_checked,
)
from mocaptk.stages.clips import choose, fetch
from mocaptk.stages.demos import load_demos
from mocaptk.stages.devices import CPU
from mocaptk.stages.kinds import (
    BASE,
    BEST,
    CHARACTER,
    CLIPS,
    DEMOS,
    LATEST,
    METRICS,
    PLAN,
    run_folder,
)
from mocaptk.stages.material import load_material
from mocaptk.stages.plan import read_plan
from mocaptk.store.store import Store

_STREAMS = ("training", "learner", "checks", "evaluation", "recording")


def stream_seed(stream: str, seed: int, rank: int = 0) -> int:
    """A seed of its own for each use, so that evaluation never meets the episodes of training."""
    sequence = np.random.SeedSequence([_STREAMS.index(stream), seed])
    return int(sequence.generate_state(rank + 1)[rank])


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**63:
        raise InputError(f"The seed must be from 0 to 2^63 - 1, not {seed}.")


class Run:
    def __init__(self, path: Path, device: str = CPU) -> None:
        """`path` is the folder, which stands for its best checkpoint, or a numbered checkpoint.

        With another `device`, use it only inside `on_device`.
        """
        folder = run_folder(path)
        if folder is None and (path / BEST).is_file():
            raise damaged(path / PLAN, "there is no such file")
        if folder is None:
            raise InputError.at(path, "there is no run here. Make one with `mocaptk train`.")
        self.folder, self.device = folder, device
        self._chosen = folder / BEST if path.is_dir() else path
        self.plan, self.checksums = read_plan(folder)
        self.method = method_named(self.plan.method)
        try:
            self.settings = updated(self.method.defaults, self.plan.settings)
        except InputError as error:
            if PLAN in self.checksums:
                raise
            raise damaged(folder / PLAN, str(error).rstrip(".")) from None
        self.trials = self.method.trials(self.settings)

    @property
    def inputs(self) -> list[str]:
        """The files that it learns from, which never change."""
        return [DEMOS] * bool(self.plan.clips) if self.method.is_external else [CHARACTER, CLIPS]

    def read(self, name: str) -> bytes:
        return read_checked(self.folder / name, self.checksums.get(name))

    @cached_property
    def character(self) -> Character:
        with self._parsing(CHARACTER) as file:
            character = Character(self.plan.character, file.read().decode())
            character.model  # noqa: B018 - compiled here, so that damage is reported as such
        return character

    @cached_property
    def material(self) -> Material:
        character = self.character
        with self._parsing(CLIPS) as file:
            return load_material(file, character)

    @cached_property
    def demos(self) -> list[Trajectory]:
        if DEMOS not in self.inputs:
            return []
        with self._parsing(DEMOS) as file:
            return load_demos(file)

    @cached_property
    def assignment(self) -> Assignment:
        return Assignment(self.plan.env, self.demos)

    def use_clips(self, store: Path, patterns: Sequence[str]) -> None:
        """Put a store's clips in place of the run's own, for as long as this object lives."""
        if not self.method.network.sees_reference:
            raise InputError.at(
                self.folder,
                f"a policy of `{self.plan.method}` is never shown a reference, so it cannot be "
                "given other clips. Only those of `track`, `muscle` and `steer` can.",
            )
        self.material = replace(self.material, clips=self.fetch(store, patterns))

    def fetch(self, store: Path, patterns: Sequence[str]) -> list[Clip]:
        """A store's clips, with phases in the run's own basis."""
        opened = Store(store, self.plan.character)
        if opened.character != self.character:
            raise InputError.at(
                store,
                f"its character {self.plan.character} is not the run's. Ingest the clips into "
                "a new store, with the model that the run was trained on.",
            )
        return fetch(opened, choose(opened, patterns), self.material.phase_basis)

    @cached_property
    def base(self) -> "Run | None":
        """Its own copy of the frozen run that it rests on."""
        return Run(self.folder / BASE, self.device) if self.method.rests_on else None

    @cached_property
    def as_base(self) -> tuple[Env, Policy]:
        """What a method that rests on this run is given of it."""
        env = self.task(1, "evaluation", 0)
        return env, self.policy(env)

    def playable_copy(self) -> dict[str, bytes]:
        """The files that it takes to play the chosen checkpoint."""
        chosen = {key: self.chosen[key] for key in ("networks", "samples")}
        copy = {name: self.read(name) for name in self.inputs}
        plan = self.plan.to_toml({name: checksum(content) for name, content in copy.items()})
        return copy | {PLAN: plan, BEST: checkpoint_bytes(chosen | {"totals": self.totals()})}

    def task(self, count: int, stream: str, seed: int, physics: Physics = FAST) -> Any:
        check_seed(seed)
        base = self.base.as_base if self.base else None
        material = self.assignment if self.method.is_external else self.material
        seed = stream_seed(stream, seed, ranks.rank() * (stream == "training"))
        setup = Setup(material, count, seed, physics, base, self.device != CPU)
        return self.method.task(setup, self.settings)

    def learner(self, env: Env) -> Learner:
        """Untrained."""
        generator, seed = torch.Generator(torch.get_default_device()), self.plan.seed
        generator.manual_seed(stream_seed("learner", seed))
        learner = self.method.learner(env, self.settings, generator)
        if ranks.rank():  # all start with the same weights, and then explore in their own ways
            generator.manual_seed(stream_seed("learner", seed, ranks.rank()))
        return learner

    def trained(self, env: Env) -> Learner:
        """With the chosen checkpoint's weights."""
        learner = self.learner(env)
        with fitting(self._chosen):
            learner.networks.load_state_dict(self.chosen["networks"])
        return learner

    def policy(self, env: Env) -> Policy:
        """The chosen checkpoint's, to act in this task."""
        return self.trained(env).policy_for(env)

    @cached_property
    def chosen(self) -> dict[str, Any]:
        """`networks`, and the `samples` that they had learned from."""
        chosen = self._load(self._chosen)
        return dict(chosen.get("learner", chosen))

    def latest(self) -> dict[str, Any]:
        return self._load(self.folder / LATEST)

    def totals(self) -> dict[str, Any]:
        totals: dict[str, Any] | None = self._load(self.folder / BEST).get("totals")
        if totals is None:
            raise damaged(self.folder / BEST, "it lacks the run's totals")
        return totals | ({"init_samples": self.plan.init["samples"]} if self.plan.init else {})

    def _load(self, path: Path) -> dict[str, Any]:
        if not path.exists() and not (self.folder / METRICS).exists() and path.parent.name != BASE:
            raise InputError.at(
                self.folder, f"it has no {path.name} yet. Run `mocaptk train` on it."
            )
        return load_checkpoint(path)

    @contextmanager
    def _parsing(self, name: str) -> Iterator[io.BytesIO]:
        """If a file's checksum matches, a failure to parse it is not the file's fault."""
        file = io.BytesIO(self.read(name))
        try:
            yield file
        except (KeyError, ValueError) as error:
            if name in self.checksums:
                raise
            raise damaged(self.folder / name, f"it cannot be parsed ({error})") from None
