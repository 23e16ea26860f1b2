import mujoco
import numpy as np
from legged import write_robot

from mocaptk.character.robot.importer import import_robot
from mocaptk.retarget.leg_gaps import leg_gaps

MARGIN = 0.05


def test_the_gap_between_legs_and_its_slopes_are_mujocos(tmp_path):
    """The left legs are swung towards each other, until their paws nearly meet."""
    path = write_robot(tmp_path)
    robot, model = import_robot(path)[0], mujoco.MjModel.from_xml_path(str(path))
    data, paws = mujoco.MjData(model), np.flatnonzero(model.geom_priority == 1)

    def gap(pose):
        data.qpos = pose
        mujoco.mj_kinematics(model, data)
        return mujoco.mj_geomDistance(model, data, paws[0], paws[2], 1, None)

    rest = np.append(model.qpos0[:7], [0.2, -0.4] * 4)
    poses = np.tile(rest, (3, 1))
    poses[:, :2] = 5, -3
    poses[:, 7] += (0, 0.62, 0.65)
    poses[:, 11] -= (0, 0.62, 0.65)
    spare, slopes = leg_gaps(robot, poses, rest, MARGIN)
    assert spare[0].min() > MARGIN
    assert not slopes[0].any()
    for frame in (1, 2):
        pose = poses[frame]
        assert np.isclose(spare[frame, 0], gap(pose) - MARGIN, atol=1e-3)
        due = [(gap(pose + 1e-5 * step) - gap(pose)) / 1e-5 for step in np.eye(15)[7:]]
        assert np.allclose(slopes[frame, 0], due, atol=5e-3)
