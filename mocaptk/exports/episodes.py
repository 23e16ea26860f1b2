"""Opens the episode of a run's policy that a command's options choose."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mocaptk import progress
from mocaptk.character.animation import Animation
from mocaptk.errors import InputError, UsageError
from mocaptk.exports.courses import read_course, warn_if_astray
from mocaptk.exports.overwrite import check_output
from mocaptk.formats.script import read_script
from mocaptk.names import abridged
from mocaptk.runs.folder.names import StrPath, is_run

if TYPE_CHECKING:
    from mocaptk.runs.run import Run

MAX_PUSH, MAX_SECONDS = 1000, 600
WHOLE_POLICY = "An .onnx holds the whole policy. Leave out the options that choose an episode."


@dataclass(frozen=True)
class EpisodeOptions:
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
            raise InputError.at(store, "--script is for a run that has styles. Name one.")
        if self.push is not None:
            raise InputError.at(store, "--push is for a run. A store's clips have no physics.")
        if self.store is not None:
            raise InputError.at(store, "this is a store already. Leave out --store.")


def check_seconds(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds <= MAX_SECONDS:
        raise UsageError(f"seconds must be above 0 and at most {MAX_SECONDS}, not {seconds}.")


def open_run(
    source: Path, out: Path, options: EpisodeOptions, character: str | None
) -> "Run | None":
    """Check a command's source, output and options. Returns the run, or None for a store."""
    inputs = options.path, options.script
    if not is_run(source, character):
        check_output(out, store=source, inputs=inputs)
        options.check_for_store(source)
        return None
    from mocaptk.runs.run import Run  # torch is slow to import

    run = Run(source)
    check_output(out, run=run, store=options.store, inputs=inputs)
    if options.clip and options.store is not None:
        run.use_clips(Path(options.store), [options.clip])
    flags = "clip", "path", "script", "push"
    run.check_options({f"--{flag}": getattr(options, flag) is not None for flag in flags})
    return run


def play(
    run: "Run",
    options: EpisodeOptions,
    seconds: float,
    most_seconds: float,
    reward: bool = False,
    gets_up: bool = False,
) -> Animation:
    """`seconds` is for an episode with no end of its own. `reward` records the learned one too.

    With `gets_up`, the pretrained tracker stands the character up after a fall, if it can.
    """
    from mocaptk.evaluation.base import EpisodeRequest
    from mocaptk.learn.threads import one_thread
    from mocaptk.pretrained.getting_up import get_up_and_rejoin
    from mocaptk.pretrained.tracker import fits

    if run.method.is_gym:
        raise InputError.at(
            run.folder,
            "it has no character whose motion could be written. Export its policy as .onnx, or "
            "its episodes with `mocaptk record`.",
        )
    is_only_clip = options.store is not None and len(run.dataset.clips) == 1
    request = EpisodeRequest(
        seed=run.config(1, "evaluation", options.seed).seed,
        seconds=seconds,
        most_seconds=most_seconds,
        clip=None if is_only_clip else options.clip,
        course=partial(read_course, str(options.path), options.speed) if options.path else None,
        script=None if options.script is None else read_script(Path(options.script)),
        push=options.push or 0,
        recovery=get_up_and_rejoin if gets_up and fits(run.character) else None,
    )
    if reward:
        request = replace(request, reward=run.trained_learner.reward)
    with one_thread():
        try:
            playback = run.evaluator.open(run.policy, request)
        except InputError as error:
            if options.script is None and options.clip is None:
                raise
            raise InputError.at(options.script or run.folder, str(error)) from None
        animation = playback.finish()
    assert isinstance(animation, Animation)
    steps, fps = len(animation.qpos) - 1, animation.character.fps
    if falls := animation.metrics.get("falls"):
        times = abridged([f"{seconds:.1f}" for seconds in falls])
        progress.say(f"The character falls after {times} s, and the pretrained tracker takes over.")
    elif animation.metrics.get("fell"):
        progress.say(f"The character falls after {steps / fps:.1f} s, which ends the episode.")
    if cause := animation.metrics.get("cause"):
        progress.say(
            f"The clip is not completed at {animation.metrics['failed_at']:.2f} s. {cause}"
        )
    if steps < request.steps(fps)[1]:  # or else it was cut short on purpose
        warn_if_astray(animation.metrics)
    return animation
