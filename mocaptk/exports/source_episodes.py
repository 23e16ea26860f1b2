"""Finds the recording that an episode of a run played, and which part of it."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mocaptk import progress
from mocaptk.character.animation import Animation
from mocaptk.character.labels import unvaried
from mocaptk.errors import InputError
from mocaptk.exports.source_skeleton import write_on_source
from mocaptk.retarget.restore import Timing
from mocaptk.runs.folder.names import RECORDINGS, StrPath
from mocaptk.runs.sources.clips import clip_versions
from mocaptk.runs.sources.recordings import Excerpt, excerpt_from
from mocaptk.store.store import Store

if TYPE_CHECKING:
    from mocaptk.runs.run import Run


def write_episode_on_source(
    run: "Run", animation: Animation, store: StrPath | None, out: Path
) -> list[str]:
    """`store` is where the run's clips came from, if they are not its own."""
    clip, labels = animation.clip or run.dataset.clips[0], [c.name for c in run.dataset.clips]
    # A task may have varied one of the run's clips, or spliced several.
    label = next(name for name in (clip.name, unvaried(clip.name), labels[0]) if name in labels)
    excerpt = _excerpt(run, label, store)

    def in_reference(frame: int) -> float:
        return excerpt.first + frame / excerpt.slowdown

    if animation.first_frame is None or label != clip.name:
        progress.say(
            f"This episode plays no recording frame by frame. It is written on the skeleton of "
            f"{label}, and the joints that are not simulated hold their first pose in that clip."
        )
        timing = Timing(excerpt.first, follows=False)
    elif loop := clip.loop:
        progress.say(
            f"The episode repeats a cycle of {label}, so it does not have the recording's frames. "
            "For those, train with `mimic`, or with --set loop=false."
        )
        cycle = in_reference(loop.start), in_reference(loop.stop)
        timing = Timing(in_reference(loop.start + animation.first_frame), excerpt.slowdown, cycle)
    else:
        timing = Timing(in_reference(animation.first_frame), excerpt.slowdown)
    if timing.slowdown != 1:
        progress.say(
            f"The clip had to be slowed to 1/{timing.slowdown:.1f} of its speed, and the export "
            "keeps that timing. If its frame rate is wrong, give the right one to `ingest --fps`."
        )
    return write_on_source(excerpt.take, run.character, animation.qpos, out, timing)


def _excerpt(run: "Run", label: str, store: StrPath | None) -> Excerpt:
    plan = run.plan
    if store is not None:
        return excerpt_from(Store(Path(store), plan.character), label)
    if RECORDINGS in run.inputs:
        return run.excerpt(label)
    with suppress(InputError):
        own = Store(Path(plan.store), plan.character)
        if clip_versions(own, [label]).get(label) == plan.clips[label]:
            excerpt = excerpt_from(own, label)
            # After `ingest --refresh` the store's reference is not the one that the run plays. It
            # may have been levelled or mended, and undoing that would spoil the episode.
            stored = excerpt.take.references[plan.character].qpos[excerpt.first]
            clip = next(clip for clip in run.dataset.clips if clip.name == label)
            if np.allclose(stored, clip.reference.qpos[0], atol=1e-6):
                return excerpt
    cure = "Put that store back"
    if run.method.architecture.sees_reference:
        cure = "Give --store and --clip for a store that has the recording"
    raise InputError.at(
        run.folder,
        f"an earlier release made this run, which kept no source skeletons, and {plan.store} no "
        f"longer has {label} as it was. {cure}, or use --skeleton character.",
    )
