"""The three clips that `carry` needs, made by posing the arms and back of the synthetic walk."""

import re

import numpy as np
from scipy.spatial.transform import Rotation

UP = np.array([0.0, 1.0, 0.0])


def write_box_clips(walk_file, folder):
    header, _, rest = walk_file.read_text().partition("MOTION\n")
    _, frame_time, *rows = rest.splitlines()
    joints = re.findall(r"(?:ROOT|JOINT) (\S+)", header)
    strides = np.loadtxt(rows)
    travel = (strides[-1, :3] - strides[0, :3]) * len(strides) / (len(strides) - 1) * (1 - UP)
    walk = np.vstack([strides, strides])
    walk[len(strides) :, :3] += travel
    forward = np.round(travel / np.linalg.norm(travel))
    left = np.cross(UP, forward)

    seconds = (np.arange(len(walk)) - len(strides)) * float(frame_time.split()[-1])
    stoop = 1.3 * np.exp(-((seconds / 0.5) ** 2))
    waving, still = 0.3 * np.sin(3 * seconds) ** 2, 0 * seconds
    clips = {
        "box_pick": (stoop, waving * (seconds < 0)),
        "box_walk": (still, still),
        "box_put": (stoop, waving * (seconds > 0)),
    }
    folder.mkdir()
    for name, (bend, spread) in clips.items():
        turns = {"torso": Rotation.from_rotvec(np.outer(bend, left))}
        for side, sign in (("left", 1), ("right", -1)):
            raised = Rotation.from_rotvec(-0.7 * left)
            outwards = Rotation.from_rotvec(np.outer(sign * spread, forward))
            turns |= {f"{side}_upper_arm": raised * outwards, f"{side}_lower_arm": raised}
        frames = walk.copy()
        for joint, turn in turns.items():
            first = 3 + 3 * joints.index(joint)
            frames[:, first : first + 3] = turn.as_euler("ZXY", degrees=True)
        top = f"{header}MOTION\nFrames: {len(frames)}\n{frame_time}"
        np.savetxt(folder / f"{name}.bvh", frames, "%.4f", header=top, comments="")
