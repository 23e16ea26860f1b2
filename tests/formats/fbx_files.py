"""Writes small FBX 7.4 files, binary and ASCII, from the layout of the format's records."""

import struct
from itertools import count

import numpy as np
from scipy.spatial.transform import Rotation

TICKS = 46_186_158_000
"""In a second."""


def record(name, *values, below=()):
    return name, values, list(below)


def properties(**fields):
    rows = [
        record("P", name.replace("_", " "), "", "", "A", *np.atleast_1d(value).tolist())
        for name, value in fields.items()
    ]
    return record("Properties70", below=rows)


def scene(takes, *, centimetres=1.0, z_up=False, span=None, start=0.0, parent_scale=1.0):
    """Motions on one skeleton, by name, under a null. `centimetres` is the unit that is declared.

    Lengths are always written in centimetres. Each joint has a pre-rotation, as Maya's do.
    """
    axes = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]] if z_up else np.eye(3)[[1, 2, 0]], float)
    turn, ids = Rotation.from_matrix(axes), count(1000)
    skeleton = next(iter(takes.values())).skeleton
    mounts = Rotation.random(len(skeleton.names), rng=0)
    objects, links = [], []

    def add(kind, name, subtype, *below, parent=None, prop=()):
        objects.append(record(kind, number := next(ids), (kind, name), subtype, below=below))
        if parent is not None:
            links.append(record("C", "OP" if prop else "OO", number, parent, *prop))
        return number

    null = add("Model", "rig", "Null", properties(Lcl_Scaling=[parent_scale] * 3), parent=0)
    models = []
    for name, parent, mount in zip(skeleton.names, skeleton.parents, mounts, strict=True):
        fields = properties(RotationActive=1, PreRotation=mount.as_euler("xyz", degrees=True))
        models.append(add("Model", name, "LimbNode", fields, parent=[*models, null][parent]))
        add("NodeAttribute", "", "LimbNode", record("TypeFlags", "Skeleton"), parent=models[-1])
    for name, motion in takes.items():
        ticks = np.round((start + np.arange(motion.frames) / motion.fps) * TICKS).astype("<i8")
        first, last = np.multiply(span, TICKS).astype(int) if span else ticks[[0, -1]]
        stack = add("AnimationStack", name, "", properties(LocalStart=first, LocalStop=last))
        layer = add("AnimationLayer", "base", "", parent=stack)
        for joint, model in enumerate(models):
            rotations = Rotation.from_quat(motion.rotations[:, joint], scalar_first=True)
            angles = (mounts[joint].inv() * turn * rotations * turn.inv()).as_euler("xyz", True)
            shifts = motion.translations[:, joint] @ axes.T * 100 / parent_scale
            for prop, values in (("Lcl Rotation", angles), ("Lcl Translation", shifts)):
                node = add("AnimationCurveNode", prop[4], "", parent=model, prop=[prop])
                links.append(record("C", "OO", node, layer))
                for axis, column in zip("XYZ", values.T, strict=True):
                    keys = _linear_keys(ticks, column)
                    add("AnimationCurve", "", "", *keys, parent=node, prop=[f"d|{axis}"])
    settings = properties(
        UpAxis=2 if z_up else 1,
        UpAxisSign=1,
        FrontAxis=1 if z_up else 2,
        FrontAxisSign=-1 if z_up else 1,
        CoordAxis=0,
        CoordAxisSign=1,
        UnitScaleFactor=centimetres,
    )
    return [
        record("FBXHeaderExtension", below=[record("FBXVersion", 7400)]),
        record("GlobalSettings", below=[settings]),
        record("Objects", below=objects),
        record("Connections", below=links),
    ]


def _linear_keys(ticks, values):
    return [
        record("KeyTime", ticks),
        record("KeyValueFloat", values.astype("<f4")),
        record("KeyAttrFlags", np.array([4], "<i4")),
        record("KeyAttrDataFloat", np.zeros(4, "<f4")),
        record("KeyAttrRefCount", np.array([len(ticks)], "<i4")),
    ]


def ascii_fbx(records):
    def word(value):
        if isinstance(value, np.ndarray):
            return f"*{len(value)} {{\na: {','.join(map(str, value.tolist()))}\n}}"
        value = "::".join(value) if isinstance(value, tuple) else value
        return f'"{value}"' if isinstance(value, str) else str(value)

    def text(name, values, below):
        block = " {\n" + "".join(text(*each) for each in below) + "}" if below else ""
        return f"{name}: {', '.join(map(word, values))}{block}\n"

    return ("; FBX 7.4.0 project file\n" + "".join(text(*each) for each in records)).encode()


def binary_fbx(records):
    out = bytearray(b"Kaydara FBX Binary  \0\x1a\0" + struct.pack("<I", 7400))

    def packed(value):
        if isinstance(value, np.ndarray):
            code = {"<i8": b"l", "<i4": b"i", "<f4": b"f"}[value.dtype.str]
            return code + struct.pack("<III", len(value), 0, value.nbytes) + value.tobytes()
        value = "\0\1".join(value[::-1]) if isinstance(value, tuple) else value
        if isinstance(value, str):
            return b"S" + struct.pack("<I", len(value.encode())) + value.encode()
        code, layout = (b"L", "<q") if isinstance(value, int) else (b"D", "<d")
        return code + struct.pack(layout, value)

    def write(records):
        for name, values, below in records:
            start, data = len(out), b"".join(map(packed, values))
            out.extend(struct.pack("<IIIB", 0, len(values), len(data), len(name)))
            out.extend(name.encode() + data)
            if below:
                write(below)
            struct.pack_into("<I", out, start, len(out))
        out.extend(bytes(13))

    write(records)
    return bytes(out)
