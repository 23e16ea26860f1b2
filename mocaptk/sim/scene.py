"""A character on a floor, with the physics options that it is simulated with."""

from dataclasses import dataclass
from xml.etree.ElementTree import SubElement, fromstring, tostring

import mujoco

from mocaptk.character.character import Character
from mocaptk.character.reference import FPS


@dataclass(frozen=True)
class Physics:
    substeps: int
    """Per control step."""
    solver: str
    iterations: int
    self_collision: bool


FAST = Physics(substeps=2, solver="PGS", iterations=10, self_collision=False)
STRICT = Physics(substeps=16, solver="Newton", iterations=100, self_collision=True)


def scene_mjcf(character: Character, physics: Physics) -> str:
    """As text, so that an export holds the very model that was simulated, to the last digit."""
    document = fromstring(character.mjcf)
    geoms = document.findall("worldbody//geom")
    options = {"integrator": "discrete", "cone": "elliptic", "solver": physics.solver}
    options |= {
        "timestep": repr(1 / (FPS * physics.substeps)),
        "iterations": str(physics.iterations),
    }
    SubElement(SubElement(document, "option", options), "flag", island="disable")
    apart = {"contype": "0", "conaffinity": "0"}
    floor = {"name": "floor", "type": "plane", "size": "0 0 1"}
    SubElement(SubElement(document, "worldbody"), "geom", floor | apart)

    # Listing the floor's contacts as pairs spares the broad phase, a tenth of a step.
    contact = SubElement(document, "contact")
    for number in character.solids:
        name = f"solid_{number}"
        geoms[number].attrib |= {"name": name} | ({} if physics.self_collision else apart)
        SubElement(contact, "pair", geom1="floor", geom2=name, condim="3")
    return tostring(document, "unicode")


def compiled_scene(mjcf: str) -> mujoco.MjModel:
    """Without what is only there to be seen."""
    spec = mujoco.MjSpec.from_string(mjcf)
    spec.compiler.discardvisual = True
    return spec.compile()
