"""One episode of a run's policy, to be written or filmed."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mocaptk.character.clip import Clip
from mocaptk.character.performance import Performance
from mocaptk.character.reference import FPS
from mocaptk.errors import InputError, UsageError
from mocaptk.formats.script import read_script
from mocaptk.names import spelled
from mocaptk.stages import progress
from mocaptk.stages.courses import read_course, warn_if_astray
from mocaptk.stages.kinds import StrPath

if TYPE_CHECKING:
    from mocaptk.stages.runs import Run
    from mocaptk.trials.stage import Stage

MAX_PUSH, MAX_SECONDS = 1000, 600
_LISTED = 12


@dataclass(frozen=True)
class Choices:
    """The options that say which episode."""

    clip: str | None = None
    store: StrPath | None = None
    path: StrPath | None = None
    speed: float | None = None
    script: StrPath | None = None
    seed: int = 0
    push: float | None = None

    def __post_init__(self) -> None:
        if self.speed is not None and self.path is None:
            raise UsageError("--speed is for a path. Give --path too.")
        if self.push is not None and not 0 <= self.push <= MAX_PUSH:
            raise UsageError(f"--push must be from 0 to {MAX_PUSH} N s, not {self.push}.")
        if self.store is not None and self.clip is None:
            raise UsageError("--store says where to find a clip. Give --clip too.")

    def check_for_store(self, store: Path) -> None:
        if self.path is not None:
            raise InputError.at(store, "--path is for a run. For a store, use `mocaptk match`.")
        if self.script is not None:
            raise InputError.at(store, "--script is for a run of `calm` or `direct`. Name one.")
        if self.push is not None:
            raise InputError.at(store, "--push is for a run. A store's clips have no physics.")
        if self.store is not None:
            raise InputError.at(store, "this is a store already. Leave out --store.")


def check_seconds(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds <= MAX_SECONDS:
        raise UsageError(f"seconds must be above 0 and at most {MAX_SECONDS}, not {seconds}.")


def open_run(path: Path, choices: Choices) -> "Run":
    """One that can play what is chosen."""
    from mocaptk.stages.runs import Run  # torch is slow to import

    run = Run(path)
    _check_fit(run, choices)
    return run


def perform(run: "Run", choices: Choices, seconds: float, most_seconds: float) -> Performance:
    """`seconds` is for what has no end of its own. By default, it plays the run's first clip."""
    from mocaptk.learn.threads import one_thread

    steps, most_steps = (max(round(each * FPS) - 1, 1) for each in (seconds, most_seconds))
    with one_thread():
        if choices.script is None:
            performance = _play(run, choices, steps, most_steps)
        else:
            performance = _play_script(run, Path(choices.script), choices.seed, most_steps)
    if performance.figures.get("fell"):
        lasted = (len(performance.qpos) - 1) / FPS
        progress.say(f"The character falls after {lasted:.1f} s, which ends the episode.")
    if len(performance.qpos) <= most_steps:  # or else it was cut short on purpose
        warn_if_astray(performance.figures)
    return performance


def stage_of(run: "Run", seed: int) -> "Stage":
    if not run.trials.stage:
        raise InputError.at(run.folder, "it has no styles to direct. Train `calm` for that.")
    env = run.task(1, "evaluation", seed)
    return run.trials.stage(env, run.policy(env))


def _check_fit(run: "Run", choices: Choices) -> None:
    trials = run.trials
    options = {
        "--clip": (choices.clip, trials.plays_clips, "`track`"),
        "--path": (choices.path, trials.pace, "`steer`"),
        "--script": (choices.script, trials.stage, "`calm`"),
    }
    if choices.push is not None and not trials.plays_clips:
        raise InputError.at(
            run.folder, "--push is for `track`, `muscle` and plain `amp`. Leave it out."
        )
    for flag, (given, fits, method) in options.items():
        if given is not None and not fits:
            own = "".join(f"Use {flag}. " for flag, (_, fits, _) in options.items() if fits)
            raise InputError.at(
                run.folder, f"this run cannot play a {flag[2:]}. {own}Train {method} to use {flag}."
            )


def _play(run: "Run", choices: Choices, steps: int, most_steps: int) -> Performance:
    import torch

    from mocaptk.envs.protocol import Outcome
    from mocaptk.stages.policy import rewarded_task
    from mocaptk.trials.protocol import Order

    if not run.trials.perform:
        raise InputError.at(
            run.folder,
            "it has no character whose motion could be written. Export its policy as .onnx, or "
            "its episodes with `mocaptk record`.",
        )
    clip, course = choices.clip, None
    if clip and choices.store is not None:
        run.use_clips(Path(choices.store), [clip])
    env, reward = rewarded_task(run, 1, choices.seed)
    if run.trials.pace and choices.path is not None:
        course = read_course(str(choices.path), choices.speed, run.trials.pace(env))
    is_fetched = choices.store is not None and len(run.material.clips) == 1
    number = _number(run, env.library.clips, clip) if clip and not is_fetched else 0
    order = Order(steps, most_steps, number, course, choices.push or 0)
    performance = run.trials.perform(env, run.policy(env), order)
    if "judged" in (signals := performance.signals):
        earned, judged = (torch.from_numpy(signals.pop(key)) for key in ("reward", "judged"))
        never = torch.zeros(len(earned), dtype=torch.bool)
        signals["reward"] = reward(Outcome(earned, never, never, never, judged)).numpy()
    return performance


def _number(run: "Run", clips: Sequence[Clip], name: str) -> int:
    """Of a clip in a run's library. A clip that was varied stands for its nearest gait."""
    names = [each.name for each in clips]
    name = spelled(name, [*names, *(each.name for each in run.material.clips)])
    if name in names or [name] == [each.name for each in run.material.clips]:
        return names.index(name) if name in names else 0
    nearest = difflib.get_close_matches(name, names, _LISTED, 0)
    raise InputError.at(
        run.folder,
        f"{name!r} is not a clip of this run. Choose one of: {', '.join(nearest)}"
        f"{', ...' * (len(names) > _LISTED)}. For another, give its name and --store.",
    )


def _play_script(run: "Run", file: Path, seed: int, most_steps: int) -> Performance:
    script, stage = read_script(file), stage_of(run, seed)
    try:
        return stage.play(script, most_steps)
    except InputError as error:
        raise InputError.at(file, str(error)) from None
