"""Makes a walk or a run from normal gait curves, for those who have no recording to hand."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.soles import at_contact, sole
from mocaptk.motion.motion import Motion
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import rotate
from mocaptk.retarget.ground import pin
from mocaptk.retarget.solve import solve
from mocaptk.retarget.targets import Targets

_FPS = 60
_STRIDES = 3


@cache
def gaits() -> dict[str, Any]:
    return tomllib.loads((resources.files("mocaptk.data") / "gaits.toml").read_text("utf-8"))


def synthesise(character: Character, gait: Mapping[str, Any]) -> Motion:
    """A few strides, whose speed and bounce follow from the legs, so that the feet stay put."""
    per_stride = round(gait["stride_seconds"] * _FPS)
    cycle = np.arange((_STRIDES + 2) * per_stride) / per_stride
    turns = _orientations(character, gait, cycle)

    at, ankles, soles = character.rest.positions, [], []
    for leg in character.anatomy.legs:
        chain = (0, leg.upper), (leg.upper, leg.middle), (leg.middle, leg.end)
        ankles.append(np.sum([rotate(turns[a], at[b] - at[a]) for a, b in chain], axis=0))
        soles.append(sole(character, leg.end, ankles[-1], turns[leg.end]))
    planted = [(cycle + lag + 1e-9) % 1 < gait["stance"] for lag in (0, 0.5)]

    speed = -at_contact(soles[0][..., 2], rate(soles[0], _FPS))[planted[0], 0].mean()
    bounce = np.column_stack([cycle**0, np.cos(4 * np.pi * cycle), np.sin(4 * np.pi * cycle)])
    reach = -soles[0][..., 2].min(axis=1)
    height = bounce @ np.linalg.lstsq(bounce[planted[0]], reach[planted[0]])[0]
    sway = gait["sway"] * np.sin(2 * np.pi * (cycle - gait["stance"] / 2 + 0.25))
    root = np.column_stack([speed * cycle * per_stride / _FPS, sway, height])

    pinned = [
        root + ankle + pin(points + root[:, None], down)
        for ankle, points, down in zip(ankles, soles, planted, strict=True)
    ]
    qpos = solve(character, Targets(root, np.stack(pinned, axis=1), turns))
    return character.motion(qpos[per_stride:-per_stride], _FPS)


def _orientations(
    character: Character, gait: Mapping[str, Any], cycle: Floats
) -> dict[int, Floats]:
    def curve(name: str, lag: float) -> Floats:
        points = [*gait[name], gait[name][0]]
        spline = CubicSpline(np.linspace(0, 1, len(points)), points, bc_type="periodic")
        return np.asarray(spline(cycle + lag))

    def turned(yaw: Floats | float, roll: float, pitch: Floats | float) -> Floats:
        angles = np.column_stack(np.broadcast_arrays(yaw, roll, pitch, cycle)[:3])
        return np.asarray(Rotation.from_euler("ZXY", angles, degrees=True).as_matrix())

    body, yaw = character.anatomy, -gait["yaw"] * np.cos(2 * np.pi * cycle)
    turns = {
        body.pelvis: turned(yaw, 0, gait["lean"]),
        body.chest: turned(-yaw, 0, gait["lean"]),
        body.head: turned(0, 0, 2),
    }
    for leg, arm, lag, out in zip(body.legs, body.arms, (0, 0.5), (1, -1), strict=True):
        thigh, upper_arm = -curve("thigh", lag), -curve("arm", lag)
        shin = thigh + curve("knee", lag)
        turns[leg.upper], turns[leg.middle] = turned(0, -out, thigh), turned(0, -out, shin)
        turns[leg.end] = turned(4 * out, 0, shin - curve("ankle", lag))
        turns[arm.upper] = turned(-8 * out, 7 * out, upper_arm)
        turns[arm.middle] = turned(-8 * out, 7 * out, upper_arm - curve("elbow", lag))
    return turns
