"""An opened run: its plan, and the task, policy, evaluator and learner that follow from that."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.character.identity import shares_poses
from mocaptk.envs.base import EnvConfig, Policy, Task
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.goal_env import Trajectory
from mocaptk.envs.gym.spaces import Spaces
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.errors import DamageError, InputError
from mocaptk.evaluation.base import Evaluator
from mocaptk.files import checksum
from mocaptk.learn.base import Learner, Weights
from mocaptk.methods import method_named
from mocaptk.methods.base import FrozenRun
from mocaptk.parallel.distributed import SINGLE, ProcessGroup
from mocaptk.runs.devices import CPU
from mocaptk.runs.folder import names
from mocaptk.runs.folder.checksums import (
    checkpoint_bytes,
    damaged,
    load_checkpoint,
    read_checked,
)
from mocaptk.runs.folder.names import (
    BASE,
    BEST,
    CHARACTER,
    CLIPS,
    DEMOS,
    LATEST,
    PLAN,
    RECORDINGS,
    SPACES,
)
from mocaptk.runs.folder.plan import read_plan
from mocaptk.runs.memory import allocating
from mocaptk.runs.sharding import shard_settings
from mocaptk.runs.sources.clips import choose, fetch
from mocaptk.runs.sources.dataset import load_dataset
from mocaptk.runs.sources.demos import load_demos
from mocaptk.runs.sources.recordings import Excerpt, load_excerpt, load_origins
from mocaptk.settings import check_seed, updated
from mocaptk.store.segments import Origin
from mocaptk.store.store import Store

_STREAMS = ("training", "learner", "checks", "evaluation", "recording")


def stream_seed(stream: str, seed: int, rank: int = 0) -> int:
    """A separate seed for each use, so that evaluation never replays the episodes of training."""
    sequence = np.random.SeedSequence([_STREAMS.index(stream), seed])
    return int(sequence.generate_state(rank + 1)[rank])


class Run:
    def __init__(self, path: Path, device: str = CPU, typed: str = "") -> None:
        """`path` is the folder, which stands for its best checkpoint, or a numbered checkpoint.

        With another `device`, use it only inside `on_device`. `typed` is the method that the
        user named, which may be imported if it is one of their own.
        """
        folder = names.run_folder(path)
        if folder is None:
            cure = names.cure_for(path) or "Make one with `mocaptk train`."
            raise InputError.at(path, f"there is no run here. {cure}")
        self.folder, self.device, self._typed = folder, device, typed
        self._chosen = folder / BEST if path.is_dir() else path
        self.plan, self.checksums = read_plan(folder)
        self.method = method_named(self.plan.method, typed)
        try:
            self.settings = updated(
                self.method.defaults, {**self.method.former, **self.plan.settings}
            )
        except InputError as error:
            if PLAN in self.checksums:
                raise
            raise damaged(folder / PLAN, str(error).rstrip(".")) from None

    @property
    def inputs(self) -> list[str]:
        """The files that it learns from, which never change."""
        if not self.method.is_gym:
            return [CHARACTER, CLIPS] + [RECORDINGS] * (RECORDINGS in self.checksums)
        return [DEMOS] * bool(self.plan.clips) + [SPACES] * (SPACES in self.checksums)

    @property
    def base_files(self) -> list[str]:
        """The files of the frozen run that it rests on, which never change either."""
        own = (PLAN, BEST, CHARACTER, CLIPS) if self.method.rests_on else ()
        return [f"{BASE}/{name}" for name in own]

    def read(self, name: str) -> bytes:
        return read_checked(self.folder / name, self.checksums.get(name))

    @cached_property
    def character(self) -> Character:
        with self._parsing(CHARACTER) as file:
            character = Character(self.plan.character, file.read().decode())
            character.model  # noqa: B018 - compiled here, so that damage is reported as such
        return character

    @cached_property
    def dataset(self) -> MotionDataset:
        character = self.character
        with self._parsing(CLIPS) as file:
            return load_dataset(file, character)

    def excerpt(self, label: str) -> Excerpt:
        """The recording behind one of its clips. An earlier release's run has none."""
        with self._parsing(RECORDINGS) as file:
            return load_excerpt(file, self.character, label)

    def origins(self) -> list[Origin]:
        """The files that those recordings were read from."""
        with self._parsing(RECORDINGS) as file:
            return load_origins(file)

    @cached_property
    def demos(self) -> list[Trajectory]:
        if DEMOS not in self.inputs:
            return []
        with self._parsing(DEMOS) as file:
            return load_demos(file)

    @cached_property
    def spec(self) -> GymSpec:
        return GymSpec(self.plan.env, self.demos)

    @cached_property
    def saved_spec(self) -> GymSpec:
        """A spec whose spaces need no copy of the environment, if the run has saved them."""
        if SPACES not in self.inputs:
            return self.spec
        spec = GymSpec(self.plan.env)
        spec.spaces = Spaces.from_json(spec.name, self.read(SPACES))
        return spec

    def use_clips(self, store: Path, patterns: Sequence[str]) -> None:
        """Put a store's clips in place of the run's own. Do this before its task is made."""
        if not self.method.architecture.sees_reference:
            raise InputError.at(
                self.folder,
                f"a policy of `{self.plan.method}` is never shown a reference, so it cannot be "
                "given other clips. Leave out --store and --clips.",
            )
        self.dataset = replace(self.dataset, clips=self.fetch(store, patterns))

    def fetch(self, store: Path, patterns: Sequence[str]) -> list[Clip]:
        """A store's clips, with phases in the run's own basis."""
        opened = Store(store, self.plan.character)
        if not shares_poses(opened.character, self.character):
            raise InputError.at(
                store,
                f"its character {self.plan.character} is not the run's. Ingest the clips into "
                "a new store, with the model that the run was trained on.",
            )
        return fetch(opened, choose(opened, patterns), self.dataset.phase_basis, self.character)

    @cached_property
    def base(self) -> "Run | None":
        """Its own copy of the frozen run that it rests on."""
        for name in self.base_files:
            self.read(name)
        return Run(self.folder / BASE, self.device, self._typed) if self.method.rests_on else None

    def playable_copy(self) -> dict[str, bytes]:
        """The files that are needed to play the chosen checkpoint, by name."""
        chosen = {key: self.chosen[key] for key in ("networks", "samples")}
        copy = {name: self.read(name) for name in self.inputs if name != RECORDINGS}
        plan = self.plan.to_toml({name: checksum(content) for name, content in copy.items()})
        return copy | {PLAN: plan, BEST: checkpoint_bytes(chosen | {"totals": self.totals()})}

    @cached_property
    def task(self) -> Task:
        source: object = self.base and self.base.frozen()
        source = source or (self.spec if self.method.is_gym else self.dataset)
        task: Task = self.method.task(source, self.settings)
        return task

    @cached_property
    def evaluator(self) -> Evaluator:
        return self.method.evaluator(self.task)

    @cached_property
    def policy(self) -> Policy:
        """The policy of the chosen checkpoint."""
        return self.policy_of(self._chosen, self.weights)

    def policy_of(self, checkpoint: Path, weights: Weights) -> Policy:
        method, settings = self.method, self.settings
        task = method.task(self.saved_spec, settings) if method.is_gym else self.task
        with self.fitting(checkpoint):
            return method.policy(task, settings, weights)

    def frozen(self) -> FrozenRun:
        return FrozenRun(self.task, self.policy)

    def check_options(self, given: Mapping[str, bool]) -> None:
        """Refuse any option that is given, and that the run's evaluator cannot honour."""
        for option in (option for option in given if given[option]):
            if option not in (known := self.evaluator.options):
                others = ", ".join(each for each in given if each in known)
                raise InputError.at(
                    self.folder,
                    f"a run of `{self.plan.method}` cannot use {option}. Leave it out."
                    + f" It can use {others}." * bool(others),
                )

    def config(
        self, num_envs: int, stream: str, seed: int, group: ProcessGroup = SINGLE
    ) -> EnvConfig:
        check_seed(seed)
        seed = stream_seed(stream, seed, group.rank)
        return EnvConfig(num_envs, seed, warp=self.device != CPU, group=group)

    def learner(self, group: ProcessGroup = SINGLE, num_envs: int | None = None) -> Learner:
        """An untrained learner, with this rank's shard of the work."""
        settings, seed = shard_settings(self.settings, group), self.plan.seed
        config = self.config(
            num_envs or getattr(settings, "simulations", 1), "training", seed, group
        )
        generator = torch.Generator(torch.get_default_device())
        generator.manual_seed(stream_seed("learner", seed))
        learner = self.method.learner(self.task, settings, config, generator)
        if group.rank:  # all start with the same weights, and then explore in their own ways
            generator.manual_seed(stream_seed("learner", seed, group.rank))
        return learner

    @cached_property
    def trained_learner(self) -> Learner:
        """A learner with all of the chosen checkpoint's networks, such as its discriminators."""
        learner = self.learner(num_envs=1)
        with self.fitting(self._chosen):
            learner.networks.load_state_dict(self.weights)
        return learner

    @property
    def weights(self) -> Weights:
        return dict(self.chosen["networks"])

    @cached_property
    def chosen(self) -> dict[str, Any]:
        """The chosen checkpoint: its `networks`, and the `samples` that they had learned from."""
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
        is_new = path.parent.name != BASE and not (self.folder / names.METRICS).exists()
        if is_new and not path.exists():
            raise InputError.at(self.folder, f"it has no {path.name} yet. Run `mocaptk train`.")
        return load_checkpoint(path)

    @contextmanager
    def fitting(self, checkpoint: Path, *also: type[Exception]) -> Iterator[None]:
        """In here, weights that do not fit their networks are blamed on the file at fault.

        Settings with no checksum may have been edited, which explains the errors in `also` too.
        """
        try:
            with allocating():
                yield
        except Exception as error:
            of_weights = str(error).startswith("Error(s) in loading state_dict")
            detail = str(error).splitlines()[1].strip() if of_weights else repr(error)
            if PLAN not in self.checksums and (of_weights or isinstance(error, also)):
                mismatch = DamageError(
                    f"{self.folder / PLAN} does not match {checkpoint} ({detail}). If you edited "
                    "the settings, undo the edit: those values need a new run. If you did not, "
                    "restore the checkpoint from a copy."
                )
                mismatch.path = self.folder / PLAN
                raise mismatch from error
            if not of_weights:
                raise
            cause = f"its weights do not fit the run's networks ({detail})"
            cure = "Delete it, and run `mocaptk train` on the run."
            raise damaged(checkpoint, cause, cure) from None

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
