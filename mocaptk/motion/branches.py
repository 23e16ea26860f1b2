"""Finds limbs in a tree of bones: matching pairs of long, unforked branches."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mocaptk.motion.attachment import attached_parents, is_above
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import length, unit

_TWIST = re.compile("twist|roll", re.IGNORECASE)
_ARM = re.compile("arm(?!or|our)|elbow|wrist|hand", re.IGNORECASE)
_LEG = re.compile("leg|thigh|knee|shin|calf|foot|ankle", re.IGNORECASE)
_FINGER = re.compile("finger|thumb|index|middle|ring|pinky|toe", re.IGNORECASE)
_NO_DIGITS = str.maketrans("", "", "0123456789")
_LEAF = 0.25
"""How much a last bone counts. Exporters leave helpers and End Sites of any length on a rig."""


@lru_cache(maxsize=4096)
def _limb_words(name: str) -> tuple[bool, bool]:
    """Whether a joint's name has a word for part of an arm, and one for part of a leg."""
    return bool(_ARM.search(name)), bool(_LEG.search(name))


class NotHumanoidError(ValueError):
    """The message says what the skeleton lacks."""


class Limb(NamedTuple):
    """Joints of a leg (hip, knee, ankle, toe) or an arm (shoulder, elbow, wrist, hand)."""

    upper: int
    middle: int
    end: int
    tip: int
    """The same as `end` if the limb stops there."""

    @classmethod
    def of(cls, chain: Sequence[int]) -> "Limb":
        """From the first three or four joints of a chain."""
        return cls(chain[0], chain[1], chain[2], chain[:4][-1])


class Branches:
    """A skeleton as a tree of bones, with each detached joint put back where it belongs."""

    def __init__(self, motion: Motion) -> None:
        self.names = motion.skeleton.names
        self.positions = motion.positions
        self.parents = attached_parents(motion)
        bones = length(self.positions - self.positions.take(self.parents, axis=1, mode="clip"))
        self.bone: list[float] = (bones.sum(axis=0) / motion.frames).tolist()
        count = len(self.parents)
        self.children: list[list[int]] = [[] for _ in range(count)]
        for joint in range(1, count):
            self.children[self.parents[joint]].append(joint)
        self.depth = [0.0] * count  # distance from the root, along the bones
        order = [0]  # parents before their children
        for joint in order:
            order += self.children[joint]
            self.depth[joint] = self.depth[self.parents[joint]] + self.bone[joint]
        self.reach = list(self.bone)  # the longest path down, from the joint's parent
        self.fork = [0.0] * count  # the longest side branch anywhere below the joint
        for joint in reversed(order):
            if len(children := self.children[joint]) == 1:
                self.reach[joint] += self.reach[children[0]]
                self.fork[joint] = self.fork[children[0]]
            elif children:
                children.sort(key=self.reach.__getitem__, reverse=True)
                self.reach[joint] += self.reach[children[0]]
                self.fork[joint] = max(self.reach[children[1]], *(self.fork[c] for c in children))
            elif joint:
                self.reach[joint] = _LEAF * min(self.bone[joint], self.bone[self.parents[joint]])

    def is_above(self, ancestor: int, joint: int) -> bool:
        """Whether a joint is this ancestor, or hangs from it."""
        return is_above(self.parents, ancestor, joint)

    def junction(self, one: int, other: int) -> int:
        """The nearest common ancestor of two joints."""
        while not self.is_above(one, other):
            one = max(self.parents[one], 0)
        return one

    def path(self, joint: int) -> list[int]:
        """The longest chain down from a joint."""
        chain = [joint]
        while self.children[chain[-1]]:
            chain.append(self.children[chain[-1]][0])
        return chain

    def branch_pairs(self, allowed: Callable[[int], bool] = lambda _: True) -> list[list[int]]:
        """The first joints of up to two pairs of matching branches: the legs, then the arms."""
        found = []
        for children in (children for children in self.children if len(children) > 1):
            unforked = [c for c in children[:8] if self.fork[c] < 0.4 * self.reach[c]]
            for long, short in combinations(filter(allowed, unforked), 2):
                likeness = self.reach[short] / self.reach[long]
                # Names outweigh a prop in one hand, or long hair.
                if self._is_named_limb(short) and self._is_named_limb(long):
                    found.append((10 * self.reach[short], long, short))
                elif likeness > 0.7:
                    found.append((self.reach[short] * likeness**3, long, short))
        pairs: list[list[int]] = []
        for _, *pair in sorted(found, reverse=True):
            if not any(self.is_above(a, b) for taken in pairs for a in taken for b in pair):
                pairs.append(pair)
            if len(pairs) == 2:
                return pairs[::-1] if self._are_arms(*pairs) else pairs
        return pairs

    def limb_pairs(self) -> tuple[tuple[Limb, Limb], tuple[Limb, Limb]]:
        """The legs and the arms, with their sides in no particular order."""
        if len(pairs := self.branch_pairs()) < 2:
            raise NotHumanoidError("it does not have a pair of legs and a pair of arms")
        return self._limbs(*pairs[0]), self._limbs(*pairs[1])

    def head(self, chest: int, limbs: Sequence[Limb]) -> int:
        """The joint that turns the head, or the chest if there is none."""
        necks = [
            child
            for child in self.children[chest]
            if not any(self.is_above(child, limb.upper) for limb in limbs)
        ]
        chains = [self.path(neck) for neck in necks]
        named = [
            joint for chain in chains for joint in chain if "head" in self.names[joint].lower()
        ]
        return named[0] if named else chains[0][-2:][0] if chains else chest

    def _is_named_limb(self, branch: int) -> bool:
        chain = self.path(branch)[:8]
        if len(chain) < 3 or _FINGER.search(self.names[branch]):
            return False
        return sum(any(_limb_words(self.names[joint])) for joint in chain) > 1

    def _are_arms(self, longer: list[int], shorter: list[int]) -> bool:
        """Whether the longer pair is the arms: by names, by posture, or else by the neck."""
        words = [
            sum(arm - leg for arm, leg in (_limb_words(self.names[j]) for j in self.path(pair[0])))
            for pair in (longer, shorter)
        ]
        if words[0] * words[1] < 0:
            return words[0] > 0
        # Legs go on in the line of the trunk. Arms hang back along it, or stand out sideways.
        starts = [self.positions[:, pair].mean(axis=1) for pair in (longer, shorter)]
        ends = [
            self.positions[:, [self.path(branch)[-1] for branch in pair]].mean(axis=1)
            for pair in (longer, shorter)
        ]
        long, short = (
            np.vecdot(unit(ends[n] - starts[n]), unit(starts[n] - starts[1 - n])) for n in (0, 1)
        )
        if long.min() > 0.5 > short.max() or short.min() > 0.5 > long.max():
            return bool(short.min() > 0.5)
        is_close = self.reach[shorter[0]] > 0.5 * self.reach[longer[0]]
        lower, upper = self.parents[shorter[0]], self.parents[longer[0]]
        has_neck = len(self.children[upper]) > 2
        return is_close and has_neck and self.depth[lower] < self.depth[upper]

    def _limbs(self, first: int, second: int) -> tuple[Limb, Limb]:
        """Each branch's two long bones: the longest neighbours that start off the midline."""
        one, other = self.path(first), self.path(second)
        kept = self._true_joints(one[: len(other)])
        one, other = [one[i] for i in kept], [other[i] for i in kept]
        apart = length(self.positions[:, one] - self.positions[:, other]).mean(axis=0)
        depths = [[self.depth[joint] for joint in side] for side in (one, other)]
        bones = np.diff(depths).min(axis=0).tolist()
        if len(bones) > 2 and bones[-1] > 1.5 * max(bones[:-1]):
            bones[-1] = 0  # a prop, or a stray End Site
        starts = [i for i in range(len(one) - 2) if apart[i] > 0.1 * self.reach[second]]
        if not starts:
            raise NotHumanoidError(f"the limb at {self.names[first]} has no knee or elbow")
        i = max(starts, key=lambda i: bones[i] * bones[i + 1])
        return Limb.of(one[i:]), Limb.of(other[i:])

    def _true_joints(self, chain: list[int]) -> list[int]:
        """Indices into a chain, without zero-length bones and without twist joints."""
        reach = self.reach[chain[0]]
        places = [i for i, joint in enumerate(chain) if not i or self.bone[joint] > 0.02 * reach]
        joints = [chain[i] for i in places]
        if len(joints) < 4:
            return places
        at = self.positions.take(joints, axis=1)
        directions = unit(at[:, 1:] - at[:, :-1])
        # For small angles, the distance between two directions is the angle between them.
        bends = length(directions[:, 1:] - directions[:, :-1])
        most, least = bends.max(axis=0).tolist(), bends.min(axis=0).tolist()
        is_moving = any(high - low > 0.2 for high, low in zip(most, least, strict=True))
        stems = [self.names[joint].translate(_NO_DIGITS) for joint in joints]
        is_named = len(set(stems)) > 3

        kept = places[:1]
        for n in range(1, len(joints) - 1):
            merged = self.depth[joints[n + 1]] - self.depth[chain[kept[-1]]]
            by_name = _TWIST.search(stems[n]) or (is_named and stems[n] == stems[n - 1])
            by_shape = is_moving and most[n - 1] < 0.02 and n + 2 < len(joints)
            is_helper = (by_name and most[n - 1] < 0.3) or by_shape
            if not (is_helper and merged < 0.58 * reach):
                kept.append(places[n])
        return [*kept, places[-1]]
