"""Generates MJCF humanoids with the kinds of limbs that real robots have."""

X, Y, Z, FIXED = "1 0 0", "0 1 0", "0 0 1", None
_BALL = '<geom size="0.03"/>'
_FOREARM = '<geom type="capsule" fromto="0 0 0 0 0 -0.2" size="0.025"/>'
_SOLE = '<geom type="box" pos="0 0 -0.04" size="0.09 0.04 0.01"/>'

# A link is (name, position on the left side, hinge axis), and its geoms if they are not a ball.
LEG = [
    ("hip_yaw", (0, 0.08, -0.05), Z),
    ("hip_roll", (0, 0, -0.04), X),
    ("hip_pitch", (0, 0, 0), Y),
    ("knee", (0, 0, -0.28), Y),
    ("ankle", (0, 0, -0.28), Y),
    ("foot", (-0.04, 0.03, -0.05), X, _SOLE),
]
_SHOULDER = [("pitch", (0, 0.16, 0.35), Y), ("roll", (0, 0.03, 0), X)]
_ELBOW = [*_SHOULDER, ("yaw", (0, 0, -0.13), Z), ("elbow", (0, 0, -0.1), Y)]
ARMS = {
    "ends at the forearm": [*_SHOULDER, ("elbow", (0, 0, -0.2), Y, _FOREARM)],
    "short forearm": [*_ELBOW[:3], ("elbow", (0, 0, -0.13), Y, _FOREARM.replace("0.2", "0.12"))],
    "forearm twist link": [*_ELBOW, ("twist", (0, 0, -0.14), Z, _FOREARM)],
    "bent, with a fixed hand": [*_ELBOW, ("twist", (0.1, 0, 0), X), ("hand", (0.1, 0, 0), FIXED)],
    "longer than the legs": [
        *_ELBOW,
        ("twist", (0, 0, -0.1), Z),
        ("hand", (0, 0, -0.16), Y),
        ("finger", (0, 0, -0.15), X),
        ("fingertip", (0, 0, -0.1), X, _FOREARM),
    ],
    "none": [],
}


def humanoid(arm, has_waist=False, euler="0 0 0", rename=str):
    """The left side is +Y, before the root is turned. Without a waist, the trunk is one body."""

    def chain(links, side, sign):
        if not links:
            return ""
        name, (x, y, z), axis, *geoms = links[0]
        limits = "0 140" if name == "knee" else "-150 150"
        return (
            f'<body name="{rename(f"{side}_{name}")}" pos="{x} {sign * y} {z}">'
            + (f'<joint axis="{axis}" range="{limits}"/>' if axis else "")
            + "".join(geoms or [_BALL])
            + chain(links[1:], side, sign)
            + "</body>"
        )

    arms, legs = (chain(each, "right", -1) + chain(each, "left", 1) for each in (arm, LEG))
    if has_waist:
        arms = f'<body name="chest"><joint axis="{Z}"/>{_BALL}{arms}</body>'
    return (
        f'<mujoco><worldbody><body name="trunk" euler="{euler}"><freejoint/>'
        f'<geom type="box" pos="0 0 0.17" size="0.05 0.1 0.17"/>{arms}{legs}'
        "</body></worldbody></mujoco>"
    )
