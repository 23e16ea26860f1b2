"""Reads MimicKit's .pkl clips: the root's position and rotation, then joint angles, per frame."""

from typing import Any

import numpy as np

from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.bodies import built_in_body
from mocaptk.formats.motion.checks import check_size, checked_fps, finite, float_array
from mocaptk.formats.motion.conventions import RawMotion


def read_mimickit(clip: dict[str, Any], fps: float | None) -> RawMotion:
    body = built_in_body("mimickit")
    frames = float_array("frames", clip["frames"], None, None)
    check_size(len(frames), len(body.joints))
    if frames.shape[1] != body.width:
        raise FormatError(
            f"its frames have {frames.shape[1]} values, so it is not for MimicKit's humanoid "
            f"({body.width}), and a MimicKit clip holds no skeleton of its own",
            "If it is a robot's, give the model with `mocaptk ingest --robot FILE`. Or export it "
            "with its skeleton, as BVH or glTF.",
        )
    warnings = []
    # Published clips have this: a converter found the axis of no rotation by dividing by zero.
    for joint, columns in zip(body.joints[1:], body.columns[1:], strict=True):
        if joint.kind == "ball" and np.isnan(frames[:, columns]).all():
            frames[:, columns] = 0
            warnings.append(
                f"The joint {joint.name} is NaN in every frame, so it was left at rest. "
                "If it should move, convert the clip again from its source."
            )
    frames = finite("frames", frames, None, None)
    motion = body.pose(frames, fps or checked_fps(clip.get("fps")), warnings)
    return RawMotion(motion, unit=1.0, up="z", faces_x=True)
