"""Which style each clip belongs to, and how much it counts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mocaptk.character.labels import recording_of, unmirrored
from mocaptk.errors import InputError
from mocaptk.names import matching as names_matching


@dataclass(frozen=True)
class Styles:
    names: list[str]
    of_clip: list[int]

    @classmethod
    def of(cls, clips: Sequence[str], groups: Mapping[str, Sequence[str]]) -> "Styles":
        """A clip that no group takes is a style of its own, and its mirror image shares it
        unless a group takes that."""
        named: dict[str, str] = {}
        for style, patterns in groups.items():
            for clip in (c for p in patterns for c in _named(clips, p, f"styles.{style}")):
                if named.setdefault(clip, style) != style:
                    raise InputError(
                        f"The clip {clip} is in both styles.{named[clip]} and styles.{style}. "
                        "Leave it out of one."
                    )
        ranges = Counter(recording_of(clip) for clip in set(map(unmirrored, clips)))
        own = [recording_of(c) if ranges[recording_of(c)] == 1 else unmirrored(c) for c in clips]
        styles = [
            named.get(clip) or named.get(unmirrored(clip), name)
            for clip, name in zip(clips, own, strict=True)
        ]
        names = list(dict.fromkeys([*groups, *styles]))
        return cls(names, [names.index(style) for style in styles])

    def shares(self) -> list[float]:
        """For each clip, so that every style counts alike."""
        sizes = Counter(self.of_clip)
        return [1 / sizes[style] for style in self.of_clip]


def clip_weights(clips: Sequence[str], weights: Mapping[str, float]) -> list[float]:
    """1 unless a pattern says otherwise. The last that matches a clip holds."""
    result = dict.fromkeys(clips, 1.0)
    for pattern, weight in weights.items():
        result |= dict.fromkeys(matching(clips, pattern, "weights"), weight)
    return [result[clip] for clip in clips]


def matching(clips: Sequence[str], pattern: str, setting: str) -> list[str]:
    """With their mirror images."""
    named = _named(clips, pattern, setting)
    return [clip for clip in clips if clip in named or unmirrored(clip) in named]


def _named(clips: Sequence[str], pattern: str, setting: str) -> list[str]:
    """A pattern need not repeat a clip's time range."""

    def matches(clip: str) -> bool:
        names = clip, clip.rpartition("@")[0]
        return bool(names_matching(pattern, [name for name in names if name]))

    if not (found := list(filter(matches, clips))):
        raise InputError(
            f"{setting} names {pattern!r}, which is none of the chosen clips. "
            f"Choose from: {', '.join(clips[:20])}."
        )
    return found
