"""What is simulated: a character on a floor, any objects beside it, and the physics options."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import mujoco
import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.rebuild import text
from mocaptk.character.robot import Robot
from mocaptk.character.servos import integrate_damping_implicitly

_NO_CONTACTS = {"contype": "0", "conaffinity": "0"}
_ROBOT_RATE = 200
"""The fewest physics steps a second for a robot. Its saturating servos diverge with fewer."""
_PALM = 0.02
"""A hand's torsional friction in metres, which is that of a palm rather than a point."""
_FIRM = "0.99 0.99 0.001"
"""The impedance of a grasp. Softer contacts creep by centimetres a second under a steady load."""


@dataclass(frozen=True)
class Physics:
    rate: int
    """The least number of physics steps a second. A control step takes a whole number of them."""
    solver: str
    iterations: int
    self_collision: bool


FAST = Physics(rate=60, solver="PGS", iterations=10, self_collision=False)
FINE = Physics(rate=120, solver="PGS", iterations=10, self_collision=True)
FINER = Physics(rate=180, solver="PGS", iterations=10, self_collision=True)
"""At 120 Hz a runner's feet slide a third more."""
STRICT = Physics(rate=480, solver="Newton", iterations=100, self_collision=True)
COARSE = replace(STRICT, rate=_ROBOT_RATE)
"""For a robot, this is its own file too, but with as long a step as that model can take."""


@dataclass(frozen=True, eq=False)
class Box:
    """A free box or, with no mass, a fixed one. Only contact and friction hold a free box."""

    name: str
    size: Floats
    """Depth, width and height in metres."""
    pose: Floats
    """The position and the quaternion of its centre."""
    mass: float = 0.0
    friction: float = 1.0


@dataclass(frozen=True, eq=False)
class Scene:
    character: Character
    physics: Physics = FAST
    objects: Sequence[Box] = ()

    @cached_property
    def substeps(self) -> int:
        """Physics steps in a control step."""
        rate: float = self.physics.rate
        if robot := self.character.robot:
            rate = robot.physics_rate if self.physics == STRICT else max(rate, _ROBOT_RATE)
            if self.physics == COARSE:
                rate = min(max(rate, _least_rate(robot)), robot.physics_rate)
        return math.ceil(rate / self.character.fps)

    @property
    def is_original(self) -> bool:
        """Whether it is a robot's own file, whose bodies keep the frames that they have there."""
        return bool(self.character.robot) and self.physics in (STRICT, COARSE)

    @cached_property
    def mjcf(self) -> str:
        """The model as text, so that an export holds what was simulated, to the last digit.

        The character comes first in `qpos` and `qvel`, and the free objects follow in order.
        """
        robot = self.character.robot
        document, solids = self._original(robot) if robot and self.is_original else self._rebuilt()
        world, contact = SubElement(document, "worldbody"), SubElement(document, "contact")
        if not self.is_original:
            floor = robot.floor if robot else _NO_CONTACTS
            SubElement(world, "geom", floor, name="floor", type="plane", size="0 0 1")

        # Listing these contacts as pairs spares the broad phase, which is a tenth of a step.
        # A robot meets the floor as in its file, by the friction and the priority of each geom.
        fixed = ["floor", *(box.name for box in self.objects if not box.mass)]
        for name in fixed[bool(robot) :]:
            for solid in solids:
                SubElement(contact, "pair", geom1=name, geom2=solid, condim="3")
        for box in self.objects:
            _add_box(world, box)
            friction = text([box.friction] * 2 + [_PALM * box.friction, 1e-4, 1e-4])
            for other in (*solids, *fixed) if box.mass else ():
                is_hand = solids.get(other) in self.character.hands
                grasp = {"condim": "4", "solimp": _FIRM} if is_hand else {"condim": "3"}
                SubElement(contact, "pair", grasp, geom1=box.name, geom2=other, friction=friction)
        return tostring(document, "unicode")

    def _rebuilt(self) -> tuple[Element, dict[str, int]]:
        """The character under this physics, and the body of each geom that collides, by name."""
        document, physics, robot = (
            fromstring(self.character.mjcf),
            self.physics,
            self.character.robot,
        )
        geoms = document.findall("worldbody//geom")
        options = {"integrator": "discrete", "cone": "elliptic", "solver": physics.solver}
        options["timestep"] = repr(1 / (self.character.fps * self.substeps))
        integrate_damping_implicitly(document, float(options["timestep"]))
        options["iterations"] = str(physics.iterations)
        SubElement(SubElement(document, "option", options), "flag", island="disable")
        for custom in document.findall("custom") if robot else ():
            document.remove(custom)  # it holds the whole original
        solids = {f"solid_{geom}": body for geom, body in self.character.solids.items()}
        contacts = {} if physics.self_collision or robot else _NO_CONTACTS
        for geom, name in zip(self.character.solids, solids, strict=True):
            geoms[geom].attrib |= {"name": name} | contacts
        return document, solids

    def _original(self, robot: Robot) -> tuple[Element, dict[str, int]]:
        document, names = fromstring(robot.original), self.character.body_names
        solids = {  # a geom is listed under each body above it, and its own comes last
            geom.attrib["name"]: names.index(body.attrib["name"])
            for body in document.findall("worldbody//body")
            for geom in body.iter("geom")
        }
        if self.physics == COARSE:
            timestep = repr(1 / (self.character.fps * self.substeps))
            SubElement(SubElement(document, "option", timestep=timestep), "flag", island="disable")
        return document, solids

    def compile(self) -> mujoco.MjModel:
        """The model, without its visual geoms."""
        spec = mujoco.MjSpec.from_string(self.mjcf)
        spec.compiler.discardvisual = True
        return spec.compile()


def _least_rate(robot: Robot) -> float:
    """The fewest steps a second at which its servos and its constraints behave as in its file.

    With fewer, a servo's damping would reverse its joint's speed within one step, or MuJoCo would
    soften a constraint whose time constant is under two steps.
    """
    model = mujoco.MjModel.from_xml_string(robot.original)
    damping = -model.actuator_biasprm[:, 2] * model.dof_invweight0[6:]
    solrefs = model.geom_solref, model.pair_solref, model.jnt_solref, model.eq_solref
    seconds = np.concatenate(solrefs)[:, 0]
    constraints = np.where(seconds > 0, 2 / seconds, np.sqrt(np.abs(seconds)) * 2)
    return float(max(damping.max(), constraints.max()))


def _add_box(world: Element, box: Box) -> None:
    geom = _NO_CONTACTS | {"type": "box", "name": box.name, "size": text(box.size / 2)}
    pose = {"pos": text(box.pose[:3]), "quat": text(box.pose[3:])}
    if not box.mass:
        SubElement(world, "geom", geom | pose)
        return
    body = SubElement(world, "body", pose, name=box.name)
    SubElement(body, "freejoint")
    SubElement(body, "geom", geom, mass=text(box.mass))
