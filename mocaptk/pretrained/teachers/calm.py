"""CALM's teacher: the tracker plays on from the nearest frame of the latent's window."""

import torch
from torch import Tensor

from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.skills.library import SkillLibrary
from mocaptk.pretrained.teachers.frames import FrameDatabase, Nearest

_FAR, _STRIDE = 0.3, 0.15
"""From further than the first distance, it goes by way of other clips, so far at a time."""
_PAUSE, _LONGEST_PAUSE = 0.07, 0.6
"""It skips frames that are nearer than this, for up to so many seconds. With no clock, a policy
would stay in a pause for ever."""
_SPLICE_SECONDS, _SPLICE_COST, _SHORTEST_SECONDS = 1.0, 0.06, 0.5
"""A loop's ends lie within so long of its window's. A second costs this squared distance."""
_OVERLAP_SECONDS = 0.2
"""The frames that follow a loop's end stand for those at its start."""
_BLOCK = 2048


class CalmMatcher:
    def __init__(self, frames: FrameDatabase, skills: SkillLibrary) -> None:
        self._frames, motions, fps = frames, frames.motions, frames.motions.character.fps
        overlap, rows = round(_OVERLAP_SECONDS * fps), torch.arange(len(motions.clip))
        loops = [_loops(frames, skills, each, overlap) for each in torch.split(rows, _BLOCK)]
        self._first, self._length = torch.cat(loops, dim=1)
        """The rows that each window goes round."""
        self._count = self._length + overlap * ~motions.loops[motions.clip]
        self._places = torch.arange(int(self._count.max()))
        self._last = (motions.first + motions.lengths - 1)[motions.clip]

        self._skips, is_paused = torch.zeros_like(rows), torch.ones_like(rows, dtype=torch.bool)
        for _ in range(round(_LONGEST_PAUSE * fps)):
            rows = motions.next[rows]
            is_paused &= (frames.features[rows] - frames.features).norm(dim=1) < _PAUSE
            self._skips += is_paused
        self._bridges = frames.entries[skills.is_recorded[frames.entries]]
        self._nearest = Nearest(frames.features[self._bridges])

    def __call__(self, env: CharacterEnv, states: Tensor) -> Tensor:
        frames, window, own = self._frames, env.row, self._frames.features_of(states)
        first, length = self._first[window], self._length[window]
        rows = first[:, None] + self._places.minimum(self._count[window, None] - 1)
        rows = rows.minimum(self._last[window, None])
        squares, place = frames.features[rows].sub_(own[:, None]).square_().sum(2).min(1)
        goal = frames.features[rows.gather(1, place[:, None])[:, 0]]
        targets = frames.targets[first + (place + self._skips[first + place % length]) % length]

        far = (squares > _FAR**2).nonzero()[:, 0]
        own, goal = own[far], goal[far]
        bridge = self._bridges[self._nearest((own + goal) / 2)]
        way, gone = goal - frames.features[bridge], own - frames.features[bridge]
        distance = way.norm(dim=1).clamp(min=1e-6)
        share = ((gone * way).sum(1) / distance + _STRIDE) / distance
        targets[far] = frames.targets[bridge].lerp(targets[far], share.clamp(0, 1)[:, None])
        return targets


def _loops(frames: FrameDatabase, skills: SkillLibrary, windows: Tensor, overlap: int) -> Tensor:
    """The first row and the length of a stretch that is much like each window, and whose end is
    much like its start. For a clip that loops, that is its cycle."""
    motions, fps = frames.motions, frames.motions.character.fps
    clips, reach = motions.clip[windows], round(_SPLICE_SECONDS * fps)
    first, length = motions.first[clips], motions.lengths[clips]
    start = skills.rows[windows, :1]
    stop = skills.rows[windows].amax(1, keepdim=True) + 1
    shifts, last = torch.arange(-reach, reach + 1, 2), (first + length - 1 - overlap).maximum(first)
    starts, stops = ((each + shifts).clamp(first[:, None], last[:, None]) for each in (start, stop))
    moved = (starts - start).abs()[:, :, None] + (stops - stop).abs()[:, None]
    lacking = (_SHORTEST_SECONDS * fps - (stops[:, None] - starts[:, :, None])).clamp(min=0)
    costs = torch.cdist(frames.features[starts], frames.features[stops]).square()
    best = (costs + _SPLICE_COST / fps * moved + lacking).flatten(1).argmin(1, keepdim=True)
    start, stop = starts.gather(1, best // len(shifts)), stops.gather(1, best % len(shifts))
    spliced = torch.cat([start, (stop - start).clamp(min=1)], dim=1).T
    return torch.stack([first, length]).where(motions.loops[clips], spliced)
