"""Finds the limbs of a humanoid from the shape of its skeleton. Names only break ties."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import length, unit

SAMPLE_FRAMES = 16
"""How many frames are enough to judge a skeleton by."""

_TWIST = re.compile("twist|roll", re.IGNORECASE)
_LEFT = re.compile(r"(?i:left)|(^|[\W_])[lL]([\W_A-Z]|$)")


class NotHumanoidError(ValueError):
    """The message says what the skeleton lacks."""


@dataclass(frozen=True)
class Limb:
    """Joints of a leg (hip, knee, ankle, toe) or an arm (shoulder, elbow, wrist, hand)."""

    upper: int
    middle: int
    end: int
    tip: int
    """The same as `end` if the limb stops there."""


@dataclass(frozen=True)
class Anatomy:
    """Joint numbers in a motion that includes its tips. Pairs are left, then right."""

    pelvis: int
    chest: int
    head: int
    legs: tuple[Limb, Limb]
    arms: tuple[Limb, Limb]
    leg_length: float
    """Hip to knee to ankle, in the motion's unit."""

    def describe(self, names: Sequence[str]) -> dict[str, str | list[str]]:
        parts: dict[str, str | list[str]] = {
            part: names[getattr(self, part)] for part in ("pelvis", "chest", "head")
        }
        for kind, pair in (("leg", self.legs), ("arm", self.arms)):
            for side, limb in zip(("left", "right"), pair, strict=True):
                parts[f"{side}_{kind}"] = [
                    names[joint] for joint in (limb.upper, limb.middle, limb.end)
                ]
        return parts

    def upright(self, positions: Floats) -> Floats:
        """From between the ankles to between the shoulders: (..., joints, 3) to (..., 3)."""
        top = sum(positions[..., arm.upper, :] for arm in self.arms)
        bottom = sum(positions[..., leg.end, :] for leg in self.legs)
        return np.asarray(top - bottom) / 2


def find_anatomy(motion: Motion) -> Anatomy:
    """Judge a few frames of a motion that includes its tips. Raises NotHumanoidError."""
    tree = _Tree(motion)
    lower, upper = tree.limb_pairs()
    if tree.is_above(upper[0], lower[0]):
        lower, upper = upper, lower
    legs, arms = tree.limbs(*lower[1:]), tree.limbs(*upper[1:])

    at = motion.positions.swapaxes(0, 1)
    hips, shoulders = (at[pair[0].upper] - at[pair[1].upper] for pair in (legs, arms))
    if np.sum(hips * shoulders) < 0:
        arms = arms[::-1]
    if _first_is_right(motion, legs, arms):
        legs, arms = legs[::-1], arms[::-1]
    return Anatomy(
        pelvis=lower[0],
        chest=upper[0],
        head=tree.head(*upper),
        legs=legs,
        arms=arms,
        leg_length=sum(tree.depth[leg.end] - tree.depth[leg.upper] for leg in legs) / 2,
    )


def _first_is_right(motion: Motion, legs: tuple[Limb, Limb], arms: tuple[Limb, Limb]) -> bool:
    """Knees bend and toes point forwards, which tells left from right."""
    joints = [(leg.upper, leg.middle, leg.end, leg.tip) for leg in legs]
    hip, knee, ankle, toe = motion.positions[:, joints].transpose(2, 1, 0, 3)
    up = motion.positions[:, arms[0].upper] + motion.positions[:, arms[1].upper] - hip[0] - hip[1]
    forward = unit(np.cross(hip[0] - hip[1], up))
    lead = (knee - (hip + ankle) / 2) + (toe - ankle)
    evidence = np.mean(np.sum(lead * forward, axis=-1)) / np.mean(length(knee - hip))
    first, second = (bool(_LEFT.search(motion.skeleton.names[leg.upper])) for leg in legs)
    return bool(evidence + 0.05 * (first - second) < 0)


class _Tree:
    """A skeleton with its bone lengths."""

    def __init__(self, motion: Motion) -> None:
        self.names = motion.skeleton.names
        self.positions = motion.positions
        self.parents: list[int] = motion.parents.tolist()
        self.bone: list[float] = length(motion.translations).mean(axis=0).tolist()
        count = len(self.parents)
        self.children: list[list[int]] = [[] for _ in range(count)]
        self.depth = [0.0] * count  # distance from the root, along the bones
        for joint in range(1, count):
            self.children[self.parents[joint]].append(joint)
            self.depth[joint] = self.depth[self.parents[joint]] + self.bone[joint]
        self.reach = list(self.bone)  # the longest path down, from the joint's parent
        self.fork = [0.0] * count  # the longest side branch anywhere below the joint
        for joint in reversed(range(count)):
            if children := self.children[joint]:
                children.sort(key=self.reach.__getitem__, reverse=True)
                self.reach[joint] += self.reach[children[0]]
                forks = [self.fork[child] for child in children]
                self.fork[joint] = max(forks + [self.reach[child] for child in children[1:2]])

    def is_above(self, ancestor: int, joint: int) -> bool:
        while joint > ancestor:
            joint = self.parents[joint]
        return joint == ancestor

    def path(self, joint: int) -> list[int]:
        """The longest chain down from a joint."""
        chain = [joint]
        while self.children[chain[-1]]:
            chain.append(self.children[chain[-1]][0])
        return chain

    def limb_pairs(self) -> list[tuple[int, int, int]]:
        """The two longest pairs of matching, unforked branches: (junction, branch, branch)."""
        found = []
        for junction, children in enumerate(self.children):
            plain = [child for child in children[:8] if self.fork[child] < 0.4 * self.reach[child]]
            for long, short in combinations(plain, 2):
                if (likeness := self.reach[short] / self.reach[long]) > 0.75:
                    found.append((self.reach[short] * likeness**3, junction, long, short))
        pairs: list[tuple[int, int, int]] = []
        for _, junction, long, short in sorted(found, reverse=True):
            if not any(self.is_above(b, j) for p in pairs for b in p[1:] for j in (long, short)):
                pairs.append((junction, long, short))
            if len(pairs) == 2:
                return pairs
        raise NotHumanoidError("it does not have a pair of legs and a pair of arms")

    def limbs(self, first: int, second: int) -> tuple[Limb, Limb]:
        """Each branch's two long bones: the longest neighbours that start off the midline."""
        one, other = self._hinges(first), self._hinges(second)
        count = min(len(one), len(other))
        apart = length(self.positions[0, one[:count]] - self.positions[0, other[:count]])
        bones = [self.depth[b] - self.depth[a] for a, b in pairwise(one[:count])]
        starts = [i for i in range(count - 2) if apart[i] > 0.1 * self.reach[first]]
        if not starts:
            raise NotHumanoidError(f"the limb at {self.names[first]} has no knee or elbow")
        i = max(starts, key=lambda i: bones[i] * bones[i + 1])
        a, b = (Limb(*c[i : i + 3], tip=c[min(i + 3, len(c) - 1)]) for c in (one, other))
        return a, b

    def _hinges(self, branch: int) -> list[int]:
        """A branch's joints, less twist helpers and those that sit on the one before."""
        least = 0.02 * self.reach[branch]
        return [
            joint
            for joint in self.path(branch)
            if (joint == branch or self.bone[joint] > least)
            and not _TWIST.search(self.names[joint])
        ]

    def head(self, chest: int, *arms: int) -> int:
        """The joint that turns the head: the last one on the neck, before any face joints."""
        necks = [child for child in self.children[chest] if child not in arms]
        if not necks:
            return chest
        chain = self.path(necks[0])
        named = [joint for joint in chain if "head" in self.names[joint].lower()]
        return named[0] if named else chain[max(len(chain) - 2, 0)]
