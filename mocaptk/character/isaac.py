"""Gives a character that came from an Isaac Gym model back in that form, for AMP, ASE and CALM."""

from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

import numpy as np

from mocaptk.character.character import Character
from mocaptk.character.rebuild import ISAAC_KEY, custom_numbers, text
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import to_matrix

_SIZES = {"sphere": 1, "capsule": 1, "cylinder": 2}
"""How many numbers of its `size` a geom uses, where that is not all three."""


def for_poselib(character: Character, motion: Motion) -> tuple[Motion, str]:
    """A character's motion as a poselib file should hold it, and the MJCF that goes with it."""
    if (root := custom_numbers(character.model, ISAAC_KEY)) is None:
        return motion, character.mjcf
    document = fromstring(character.mjcf)
    for element in (*document.findall("custom"), *document.findall("compiler")):
        document.remove(element)
    # poselib's skeleton starts where the model's root does, although no motion depends on that.
    document.findall("worldbody/body")[0].set("pos", text(root))
    skeleton = replace(motion.skeleton, offsets=np.vstack([root, motion.skeleton.offsets[1:]]))
    _use_motors(document, character)
    for number, geom in enumerate(document.findall("worldbody//geom")):
        _simplify(geom, character, number)
    indent(document)
    return replace(motion, skeleton=skeleton), tostring(document, "unicode")


def _use_motors(document: Element, character: Character) -> None:
    """Isaac Gym reads kp and kd from the joint, and the torque limit from its motor's gear."""
    model, actuators = character.model, document.findall("actuator")[0]
    actuators.clear()
    for joint in document.findall("worldbody//joint"):
        name = joint.attrib["name"]
        for key in joint.attrib.keys() & {"range", "ref", "springref"}:
            joint.set(key, text(np.degrees(np.fromstring(joint.attrib[key], sep=" ")).round(5)))
        joint.attrib |= {"type": "hinge", "limited": str("range" in joint.attrib).lower()}
        servo = model.actuator(name)
        if (gear := np.abs(servo.forcerange).max()) > 1e-6:
            damping = model.joint(name).damping - servo.biasprm[2]
            joint.attrib |= {"stiffness": text(servo.gainprm[0]), "damping": text(damping)}
            limits = {"ctrllimited": "true", "ctrlrange": text(servo.forcerange / gear)}
            SubElement(actuators, "motor", limits, name=name, joint=name, gear=text(gear))


def _simplify(element: Element, character: Character, number: int) -> None:
    """Write a geom's shape as Isaac Gym's own models do."""
    geom, shape = character.model.geom(number), element.attrib["type"]
    if shape in _SIZES:
        element.set("size", text(geom.size[: _SIZES[shape]]))
    if shape == "capsule":
        half = to_matrix(geom.quat)[:, 2] * geom.size[1]
        element.set("fromto", text([geom.pos + half, geom.pos - half]))
        del element.attrib["pos"], element.attrib["quat"]
