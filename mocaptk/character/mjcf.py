"""Loads a user's MJCF file, and lists what it has that a character cannot keep."""

import os
import warnings
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from mocaptk.character.servos import joint_actuators
from mocaptk.errors import InputError
from mocaptk.formats.text import read_text

MAX_BODIES = 500

_FLAGS = ("constraint", "frictionloss", "limit", "spring", "damper", "gravity", "actuation")
"""The <flag> attributes that change the mechanism, not just how it is solved."""


def load_model(path: Path) -> mujoco.MjModel:
    """Compile an MJCF file, with includes and assets from its own folder. Raises InputError."""
    return load_spec(path)[1]


def load_spec(path: Path) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    """As `load_model`, with the form in which it can be edited."""
    # MuJoCo needs UTF-8 and the suffix .xml. So it is given the decoded text as a virtual file in
    # the same folder. From a string or a relative path, it would search the working directory.
    virtual: Any = os.fsencode(f"{path.absolute()}.decoded.xml")  # a name need not be UTF-8
    text = read_text(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # about deprecated attributes
            spec = mujoco.MjSpec.from_file(virtual, include={virtual: text})
            _drop_appearance(spec)
            model = spec.compile()
    except ValueError as error:
        cause = " ".join(str(error).replace(os.fsdecode(virtual), str(path)).split())
        raise InputError.at(path, f"MuJoCo cannot load it: {cause}. Correct that.") from None
    if model.nbody > MAX_BODIES:
        raise InputError.at(path, f"more than the limit of {MAX_BODIES} bodies. Simplify it.")
    muscles = np.sum(model.actuator_gaintype == int(mujoco.mjtGain.mjGAIN_MUSCLE))
    if max(muscles, np.sum(~joint_actuators(model))) > model.nactuator / 2:
        raise InputError.at(
            path,
            "tendons or muscles drive it. Give its joints motors instead, or use the character "
            "myolegs.",
        )
    return spec, model


def left_out(model: mujoco.MjModel, root: int) -> list[str]:
    """Warnings about what affects the motion of the tree under `root`, and is not kept."""
    on_joint, options = joint_actuators(model), model.opt
    on_root = model.jnt_bodyid[model.actuator_trnid[on_joint, 0]] == root
    gain_types = [
        int(getattr(mujoco.mjtGain, f"mjGAIN_{kind}")) for kind in ("FIXED", "SO3", "PID")
    ]
    is_plain = np.isin(model.actuator_gaintype, gain_types) & (model.actuator_plugin < 0)
    has_dynamics = ~is_plain | (model.actuator_dyntype > 0) | (model.actuator_delay > 0)
    geoms = model.body_rootid[model.geom_bodyid] == root
    found = {
        "tendons": model.ntendon,
        "equality constraints": model.neq,
        "flexes": model.nflex,
        "actuators that drive no joint": not on_joint.all(),
        "actuators on the root": on_root.any(),
        "actuators' dynamics (filters, delays, integral terms, DC motor and muscle models)": (
            has_dynamics[on_joint].any()
        ),
        "springs' yield limits": model.jnt_springyield.any(),
        "geoms' adhesion and surface velocities": (
            model.geom_adhesion[geoms].any() or model.geom_surfacevel[geoms].any()
        ),
        "fluid forces (density, viscosity)": options.density or options.viscosity,
    }
    messages = [f"its {what} were left out" for what, is_there in found.items() if is_there]
    if abs((gravity := np.linalg.norm(options.gravity)) - 9.81) > 0.05:
        messages.append(f"its gravity is {gravity:.3g} m/s², but 9.81 is simulated")
    bits = mujoco.mjtDisableBit.__members__
    if off := [
        flag for flag in _FLAGS if options.disableflags & int(bits[f"mjDSBL_{flag.upper()}"])
    ]:
        messages.append(f"its <flag> disables {', '.join(off)}, which is simulated all the same")
    return messages


def _drop_appearance(spec: mujoco.MjSpec) -> None:
    """Remove textures, which are not kept, and references to materials that do not exist.

    Isaac Gym ignores both, so its models often lack them.
    """
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for light in spec.lights:
        light.texture = ""
    for texture in spec.textures:
        spec.delete(texture)
    defined = {material.name for material in spec.materials}
    for element in (*spec.geoms, *spec.sites, *spec.tendons):
        if element.material not in defined:
            element.material = ""
