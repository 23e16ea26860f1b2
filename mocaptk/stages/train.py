"""The `train` command."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mocaptk.errors import InputError
from mocaptk.runs.folder.names import BEST, StrPath, run_folder
from mocaptk.runs.memory import check_given
from mocaptk.store.root import store_around


def train(
    method: str,
    run: StrPath,
    *,
    store: StrPath | None = None,
    clips: str | Sequence[str] = (),
    env: str | None = None,
    character: str | None = None,
    init: StrPath | None = None,
    samples: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    checkpoint_every: int | None = None,
    tensorboard: bool = False,
    device: str = "cpu",
) -> dict[str, Any]:
    """Train until the run has had `samples` or `minutes` in all, resuming it if it exists.

    Returns `samples`, `train_seconds`, `new_samples`, `diverged`, the best policy's metrics and
    a `verdict`. Under torchrun, the processes train together, and the first has the run's result.
    """
    folder, settings = Path(run), settings or {}
    if not run_folder(folder) and (around := store_around(Path(os.path.realpath(folder)))):
        raise InputError.at(folder, f"this is inside the store {around}. Choose another --run.")
    if not (folder / BEST).exists():
        check_given(method, settings, device)
    # These import torch, which takes seconds that a refusal need not wait for.
    from mocaptk.runs.folder.plan import check_budget
    from mocaptk.runs.request import Request
    from mocaptk.runs.resume import start_or_resume

    patterns = [clips] if isinstance(clips, str) else list(clips)
    store_path, init_path = (None if path is None else Path(path) for path in (store, init))
    request = Request(
        method, store_path, character, patterns, seed, settings, init_path, env, device
    )
    budget = check_budget(samples, minutes)
    return start_or_resume(folder, request, budget, checkpoint_every, tensorboard)
