"""A library's frames as a tracker sees them, and how near a simulated state is to each."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mocaptk.character.clip import Clip
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.proprioception import on_floor
from mocaptk.envs.tasks.mimic import MimicTaskSettings, mimic_task
from mocaptk.evaluation.rollouts import Act

_UNROLLED_SECONDS = 2.5
_UPPER_BODY, _POINT_SECONDS, _TRAVEL_SECONDS, _TILT, _HEIGHT = 0.5, 0.09, 0.5, 0.3, 1.5
"""What each feature counts in a distance, beside the place of a heel or a toe."""
_STATURE = 0.9
"""Distances are in metres for a character whose root is usually this high, and scale with it."""
_LEAST_LEFT, _MOST_ENTRIES = 6, 20_000


class FrameDatabase:
    """Everything is measured in the character's own heading, and from its own place.

    So a teacher knows nothing that its pupil cannot see, and has no memory. Its action is a
    function of the pupil's observation, which makes it easy to clone.
    """

    def __init__(self, motions: MotionLib) -> None:
        self.task = task = mimic_task(_unrolled(motions), MimicTaskSettings())
        """The tracker's own, on the same clips."""
        self.motions, self._states, table = motions, task.states, task.states.table
        self.space = space = table.space
        frame = torch.arange(len(motions.clip)) - motions.first[motions.clip]
        self.rows = rows = task.motions.first[motions.clip] + frame
        """Where each row is in that task's library."""
        after = task.motions.next[rows]
        parts = table.moves[rows], table.states[after], table.ahead[after], table.pd_targets[after]
        self._sizes, self.targets = [part.shape[1] for part in parts], torch.cat(parts, dim=1)
        """For each row, what the tracker is told of the way on from it. These can be blended."""

        points = torch.full((space.points,), _UPPER_BODY)
        points[space.soles] = 1
        weights = torch.zeros(space.size)
        space.vectors_of(weights, "points")[:] = points
        space.vectors_of(weights, "point_velocities")[:] = _POINT_SECONDS * points
        space.vectors_of(weights, "centre_of_mass_velocity")[:] = _TRAVEL_SECONDS
        weights[space.span["root_z"]] = _HEIGHT
        weights *= _STATURE / motions.qpos[:, 2].quantile(0.9)
        space.vectors_of(weights, "root_axes")[:] = _TILT
        self._columns = weights.nonzero()[:, 0]
        self._weights = weights[self._columns]
        self.features = self.features_of(table.states[rows])

        left = motions.lengths[motions.clip] - frame
        goes_on = motions.loops[motions.clip] | (left > _LEAST_LEFT) | (frame == 0)
        self.entries = goes_on.nonzero()[:: int(goes_on.sum()) // _MOST_ENTRIES + 1, 0]
        """The rows that are not about to run out. A large library's are thinned."""

    def measure(self, env: CharacterEnv) -> Tensor:
        return self._states.in_own_frames(env)

    def features_of(self, states: Tensor) -> Tensor:
        return states[:, self._columns] * self._weights

    def moved(self, targets: Tensor, forward: Tensor, turn: Tensor) -> Tensor:
        """The same targets, so many metres further ahead and turned by so many radians."""
        rotation = torch.polar(torch.ones_like(turn), turn)
        place, facing = forward + on_floor(targets) * rotation, on_floor(targets[:, 2:]) * rotation
        return torch.cat([torch.view_as_real(place), torch.view_as_real(facing), targets[:, 4:]], 1)

    def pd_targets(self, tracker: Act, states: Tensor, targets: Tensor) -> Tensor:
        moves, wanted, ahead, leads = targets.split_with_sizes(self._sizes, dim=1)
        live = replace(self._states.table, states=wanted, ahead=ahead)
        states = self.space.move_(states.clone(), moves)
        return leads + tracker(live.observe(states, torch.arange(len(states))))


class Nearest:
    """Finds the nearest of some points. There are too many dimensions for a tree to help."""

    def __init__(self, points: Tensor) -> None:
        self._points, self._squares = points, points.square().sum(1)

    def __call__(self, queries: Tensor, barred: Tensor | None = None) -> Tensor:
        squares = torch.addmm(self._squares, queries, self._points.T, alpha=-2)
        return (squares if barred is None else squares.masked_fill_(barred, torch.inf)).argmin(1)


def _unrolled(motions: MotionLib) -> MotionLib:
    """With each loop played on past its cycle. A tracker sees no phase."""
    extra, clips = round(_UNROLLED_SECONDS * motions.character.fps), []
    for clip in motions.clips:
        played = clip.play(0, clip.frames + extra)
        clips.append(Clip(clip.name, played, None, np.zeros((played.frames, 0, 3))))
    return MotionLib(motions.character, clips)
