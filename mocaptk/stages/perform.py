"""One episode of a run's policy, to be written or filmed."""

from dataclasses import dataclass
from pathlib import Path

from mocaptk.character.performance import Performance
from mocaptk.character.reference import FPS
from mocaptk.errors import InputError, UsageError
from mocaptk.stages import progress
from mocaptk.stages.courses import read_course, warn_if_astray
from mocaptk.stages.kinds import StrPath


@dataclass(frozen=True)
class Choices:
    """The options that say which episode."""

    clip: str | None = None
    store: StrPath | None = None
    path: StrPath | None = None
    speed: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.speed is not None and self.path is None:
            raise UsageError("--speed is for a path. Give --path too.")
        if self.store is not None and self.clip is None:
            raise UsageError("--store says where to find a clip. Give --clip too.")

    def check_for_store(self, store: Path) -> None:
        if self.path is not None:
            raise InputError.at(store, "--path is for a run. For a store, use `mocaptk match`.")
        if self.store is not None:
            raise InputError.at(store, "this is a store already. Leave out --store.")


def perform(path: Path, choices: Choices, seconds: float, most_seconds: float) -> Performance:
    """`seconds` is for what has no end of its own. By default, it plays the run's first clip."""
    from mocaptk.envs.trials import Order  # torch is slow to import
    from mocaptk.learn.threads import one_thread
    from mocaptk.stages.runs import Run

    run, clip, course = Run(path), choices.clip, None
    pace = run.method.trials.pace
    if pace and clip:
        raise InputError.at(path, "this run follows paths, not clips. Use --path.")
    if not pace and choices.path is not None:
        raise InputError.at(path, "this run plays clips, not paths. Train `steer` to use --path.")
    if clip and choices.store is not None:
        run.use_clips(Path(choices.store), [clip])
    names = [each.name for each in run.material.clips]
    if clip and clip not in names and (choices.store is None or len(names) > 1):
        raise InputError.at(
            path,
            f"{clip!r} is not a clip of this run. Choose one of: {', '.join(names[:20])}. "
            "For another, give its name and --store.",
        )
    env = run.task(1, "evaluation", choices.seed)
    if pace and choices.path is not None:
        course = read_course(str(choices.path), choices.speed, pace(env))
    steps, most_steps = (max(round(each * FPS) - 1, 1) for each in (seconds, most_seconds))
    order = Order(steps, most_steps, names.index(clip) if clip in names else 0, course)
    with one_thread():
        performance = run.method.trials.perform(env, run.trained(env).ppo.policy, order)
    if performance.figures.get("fell"):
        lasted = (len(performance.qpos) - 1) / FPS
        progress.say(f"The character falls after {lasted:.1f} s, which ends the episode.")
    if len(performance.qpos) <= most_steps:  # or else it was cut short on purpose
        warn_if_astray(performance.figures)
    return performance
