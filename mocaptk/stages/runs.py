"""A run's folder. docs/methods.md lists what is in it."""

import io
import pickle
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
import torch

from mocaptk import files, ranks
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.envs.material import Material
from mocaptk.envs.protocol import Env, Policy
from mocaptk.errors import InputError, UsageError
from mocaptk.external.assignment import Assignment
from mocaptk.files import read_bytes
from mocaptk.learn.protocol import Learner
from mocaptk.methods import method_named
from mocaptk.methods.method import Setup
from mocaptk.settings import parse_toml, updated
from mocaptk.sim.scene import FAST, Physics
from mocaptk.stages.clips import choose, fetch
from mocaptk.stages.demos import load_demos
from mocaptk.stages.devices import CPU
from mocaptk.stages.kinds import BASE, BEST, CHARACTER, CLIPS, DEMOS, LATEST, PLAN, run_folder
from mocaptk.stages.material import load_material
from mocaptk.store.store import Store

FORMAT = "mocaptk run"
VERSION = 1

_STREAMS = ("training", "learner", "checks", "evaluation", "recording")


@dataclass(frozen=True)
class Plan:
    """What a run is, as `settings.toml` records it. Only the budget may change afterwards."""

    method: str
    seed: int
    character: str
    store: str
    patterns: list[str]
    clips: dict[str, str]
    """The version of each clip or demonstration that the patterns chose."""
    settings: dict[str, Any]
    budget: dict[str, float] = field(default_factory=dict)
    """`samples`, `minutes` or both."""
    init: dict[str, Any] = field(default_factory=dict)
    """The `run` whose weights this started from, and its `samples`."""
    env: str = ""
    """The ID of an external environment. Such a run has no character, and may have no store."""

    def save(self, folder: Path) -> None:
        document = {"format": FORMAT, "version": VERSION, **asdict(self)}
        files.write(folder / PLAN, tomli_w.dumps(document).encode(errors="replace"))


def stream_seed(stream: str, seed: int, rank: int = 0) -> int:
    """A seed of its own for each use, so that evaluation never meets the episodes of training."""
    sequence = np.random.SeedSequence([_STREAMS.index(stream), seed])
    return int(sequence.generate_state(rank + 1)[rank])


def check_budget(samples: float | None = None, minutes: float | None = None) -> dict[str, float]:
    """The limits that were given."""
    budget = {k: v for k, v in {"samples": samples, "minutes": minutes}.items() if v is not None}
    for key, value in budget.items():
        if not 0 < value < 2**63:
            raise UsageError(f"{key} must be a number above 0, not {value}.")
    return budget


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**63:
        raise InputError(f"The seed must be from 0 to 2^63 - 1, not {seed}.")


def save_tensors(path: Path, content: dict[str, Any]) -> None:
    buffer = io.BytesIO()  # torch reports a full disk as an obscure RuntimeError
    torch.save(content, buffer)
    files.write(path, buffer.getvalue())


class Run:
    def __init__(self, path: Path, device: str = CPU) -> None:
        """`path` is the folder, which stands for its best checkpoint, or a numbered checkpoint.

        With another `device`, use it only inside `on_device`.
        """
        folder = run_folder(path)
        if folder is None:
            raise InputError.at(path, "there is no run here. Make one with `mocaptk train`.")
        self.folder, self.device = folder, device
        self._chosen = folder / BEST if path.is_dir() else path
        document = parse_toml(folder / PLAN, read_bytes(folder / PLAN))
        if document.pop("format", None) != FORMAT:
            raise InputError.at(folder, f"its {PLAN} is not a mocaptk run's. Choose another path.")
        with self.reading(PLAN):
            if (version := document.pop("version")) > VERSION:
                raise InputError.at(
                    path, f"its format version, {version}, is newer. Upgrade mocaptk."
                )
            self.plan = Plan(**document)
            check_budget(**self.plan.budget)
        self.method = method_named(self.plan.method)
        self.settings = updated(self.method.defaults, self.plan.settings)
        self.trials = self.method.trials(self.settings)

    @cached_property
    def character(self) -> Character:
        with self.reading(CHARACTER):
            character = Character(self.plan.character, (self.folder / CHARACTER).read_text("utf-8"))
            character.model  # noqa: B018 - compiled here, so that damage is reported as such
        return character

    @cached_property
    def material(self) -> Material:
        character = self.character
        with self.reading(CLIPS):
            return load_material(self.folder / CLIPS, character)

    @cached_property
    def assignment(self) -> Assignment:
        with self.reading(DEMOS):
            demos = load_demos(self.folder / DEMOS) if self.plan.clips else []
        return Assignment(self.plan.env, demos)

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

    def copy_to(self, folder: Path) -> None:
        """All that it takes to play the chosen checkpoint."""
        chosen = {key: self.chosen[key] for key in ("networks", "samples")}
        save_tensors(folder / BEST, chosen | {"totals": self.totals()})
        for name in (CHARACTER, CLIPS, PLAN):
            files.write(folder / name, read_bytes(self.folder / name))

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
        with self.reading(self._chosen.name):
            learner.networks.load_state_dict(self.chosen["networks"])
        return learner

    def policy(self, env: Env) -> Policy:
        """The chosen checkpoint's, to act in this task."""
        return self.trained(env).policy_for(env)

    @cached_property
    def chosen(self) -> dict[str, Any]:
        """`networks`, and the `samples` that they had learned from."""
        chosen = self._load(self._chosen)
        return chosen["learner"] if self._chosen.name == LATEST else chosen

    def latest(self) -> dict[str, Any]:
        return self._load(self.folder / LATEST)

    def totals(self) -> dict[str, Any]:
        with self.reading(BEST):
            totals: dict[str, Any] = self._load(self.folder / BEST)["totals"]
        return totals | ({"init_samples": self.plan.init["samples"]} if self.plan.init else {})

    def _load(self, path: Path) -> dict[str, Any]:
        if not path.exists():
            raise InputError.at(
                self.folder, f"it has no {path.name} yet. Run `mocaptk train` on it."
            )
        with self.reading(path.name):
            return dict(torch.load(path, torch.get_default_device(), weights_only=True))

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise MemoryError from None
        except (
            OSError,
            EOFError,
            KeyError,
            TypeError,
            ValueError,
            RuntimeError,
            pickle.UnpicklingError,
            zipfile.BadZipFile,
        ) as error:
            raise InputError.at(
                self.folder,
                f"{name} is missing or damaged ({type(error).__name__}). "
                "Restore it from a copy, or train into a new folder.",
            ) from None
