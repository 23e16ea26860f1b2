"""What the pretrained tracker would do in the place of `steer`'s policy, which learns from that."""

from dataclasses import replace

import torch
from torch import Tensor

from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.proprioception import rotate_quaternions_z, rotate_z
from mocaptk.envs.tasks.steering import MatchedReference
from mocaptk.pretrained.tracker import tracker_policy, tracker_task


class SteeringTeacher:
    """The tracker is told no more than its pupil can see.

    It aims for the matcher's next frame, and takes the clip that is playing for what comes after.
    It is never told of an error in the root's place.
    """

    def __init__(self, env: CharacterEnv) -> None:
        self._env = env
        self._states = tracker_task([clip.reference for clip in env.motions.clips]).states

    def __call__(self) -> Tensor:
        """Both policies' actions are offsets from the same PD targets."""
        env, table = self._env, self._states.table
        matcher, state = env.part(MatchedReference).matcher, env.sim.state()
        rows, heading = torch.tensor(matcher.row), torch.tensor(matcher.heading)
        qpos, qvel = torch.tensor(matcher.qpos()), torch.tensor(matcher.qvel())
        qvel[:, 3:6] = env.motions.qvel[rows, 3:6]
        behind = -qvel[:, :2] / env.character.fps
        wanted = self._measure(qpos, qvel, rows, heading, 0 * behind)
        own = self._measure(state.qpos.double(), state.qvel.double(), rows, heading, behind)
        live = replace(table, states=wanted, ahead=table.ahead[rows])
        return tracker_policy().act(live.observe(own, torch.arange(len(rows))))

    def _measure(
        self, qpos: Tensor, qvel: Tensor, rows: Tensor, heading: Tensor, offset: Tensor
    ) -> Tensor:
        """States in a frame that has this `heading`, and in which the root lies at `offset`."""
        motions = self._env.motions
        turn = motions.proprioception.heading[rows] - heading
        vectors = torch.stack([torch.nn.functional.pad(offset, (0, 1)), qvel[:, :3]], dim=2)
        shift, velocity = rotate_z(vectors, turn).unbind(2)
        place = motions.qpos[rows, :2] + shift[:, :2]
        root = place, qpos[:, 2:3], rotate_quaternions_z(qpos[:, 3:7], turn)
        poses, velocities = (
            torch.hstack([*root, qpos[:, 7:]]),
            torch.hstack([velocity, qvel[:, 3:]]),
        )
        return self._states.of(poses, velocities, rows)
