"""Chooses clips from a store by pattern and time range."""

from collections.abc import Sequence
from dataclasses import dataclass

from mocaptk import progress
from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.character.flight import slowdown_for, slowed
from mocaptk.character.labels import RANGE, first_frame
from mocaptk.character.reference import loop_of, phases_of
from mocaptk.errors import InputError
from mocaptk.matching.features import Weights
from mocaptk.names import abridged, spelled
from mocaptk.settings import updated
from mocaptk.store.index import Index
from mocaptk.store.store import Store

LEAST_FRAMES = 4


@dataclass(frozen=True)
class Choice:
    """A clip of a store, or some of its reference's frames."""

    name: str
    frames: slice


def current_index(store: Store) -> Index:
    """The index, if it is up to date."""
    if changed := store.index.changes(store.versions):
        cause = f"its index is stale: {abridged(changed)} changed since it was built."
        raise InputError.at(store.path, f"{cause} Run: {store.index_command}")
    return store.index


def weights_of(index: Index) -> Weights:
    return updated(Weights(), index.settings)


def trainable(store: Store) -> list[str]:
    return [name for name in store.versions if store.reference_frames(name) >= LEAST_FRAMES]


def choose(store: Store, patterns: Sequence[str]) -> dict[str, Choice]:
    """By label: `NAME` or `NAME@START:STOP`. No patterns means every usable clip."""
    usable, fps = dict.fromkeys(trainable(store)), store.character.fps
    chosen = {} if patterns else {name: Choice(name, slice(None)) for name in usable}
    for pattern in patterns:
        timed = None if spelled(pattern, store.names) in store.names else RANGE.fullmatch(pattern)
        glob = timed["name"] if timed else pattern
        matched = store.matching(glob)
        if matched and not any(name in store.versions for name in matched):
            _refuse_unretargeted(store, pattern, matched)
        names = [name for name in matched if name in usable]
        if not (matched or timed) and "@" in pattern:
            raise InputError(f"{pattern} names no clip. Write a time range as NAME@1.5:4.")
        for name in names or [name for name in matched if name in store.versions] or [glob]:
            length = store.reference_frames(name)
            frames = slice(None)
            if timed:
                stop = timed["stop"].rstrip(".")
                end = round(float(stop) * fps) + 1 if stop else length
                frames = slice(first_frame(pattern, fps), end)
            if len(range(length)[frames]) < LEAST_FRAMES:
                raise InputError(
                    f"{pattern} holds too little motion to train on: {name} lasts "
                    f"{(length - 1) / fps:.2f} s. Choose at least {LEAST_FRAMES / fps:.2f} s "
                    "of it, with the earlier time first."
                )
            chosen[name + pattern[len(glob) :]] = Choice(name, frames)
    if not chosen:
        raise InputError.at(store.path, "it has no clip to train on. Ingest a humanoid's motion.")
    return chosen


def _refuse_unretargeted(store: Store, pattern: str, names: Sequence[str]) -> None:
    try:
        store.reference_frames(names[0])
    except InputError as reason:
        raise InputError(
            f"{pattern} matches only clips that were not retargeted onto {store.character_name}: "
            f"{abridged(names)}. {reason} Mend those, or choose others."
        ) from None


def clip_versions(store: Store, patterns: Sequence[str]) -> dict[str, str]:
    chosen = choose(store, patterns)
    return {label: store.recording_versions[each.name] for label, each in chosen.items()}


def slowdown(store: Store, name: str) -> float:
    return slowdown_for(store.entry(name).references[store.character.name]["quality"]["gravity"])


def fetch(
    store: Store,
    chosen: dict[str, Choice],
    basis: Floats | None = None,
    character: Character | None = None,
) -> list[Clip]:
    """Read the clips, in a run's phase `basis` and on its `character` if those are given."""
    index, character, clips = current_index(store), character or store.character, []
    basis = index.array("phase_basis") if basis is None else basis
    references = store.references([choice.name for choice in chosen.values()])
    for (label, choice), whole in zip(chosen.items(), references, strict=True):
        loop, reference = index.clips[choice.name].loop, whole.take(choice.frames)
        phase = phases_of(character, whole, loop, basis)[choice.frames]
        if (factor := slowdown(store, choice.name)) > 1:
            progress.say(
                f"The jumps of {label} fall at {factor**2:.1f} g, so its frame rate must be wrong. "
                f"It is played at 1/{factor:.1f} of that speed."
            )
            reference = slowed(reference, factor)
            loop = loop_of(character, reference)
            phase = phases_of(character, reference, loop, basis)
        elif reference.frames != whole.frames:
            loop = loop_of(character, reference)
        clips.append(Clip(label, reference, loop, phase))
    return clips
