"""Writes a compiled model out again, as MJCF that stands alone and has a character's form.

That is: a free root, hinges with a position servo each, every body's origin at its first joint and
its axes along the world's at rest. Masses, shapes, limits and strengths stay as they are.
"""

import json
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from mocaptk.arrays import Floats
from mocaptk.character.character import PARTS_KEY, colour_of
from mocaptk.character.servos import Servo, servo_of
from mocaptk.motion.anatomy import Parts
from mocaptk.motion.rotations import to_quaternions, unit

VERSION_KEY = "mocaptk_importer"
"""The custom number in a character's MJCF that gives the importer's version. The first had none."""
ISAAC_KEY = "mocaptk_isaac_root"
"""Marks a character whose model was in Isaac Gym's form. It holds that model's root position."""
PAIRS_ONLY = 1 << 30
"""The contype of a geom that collides only in contact pairs, and so with the floor."""

_VERSION = 2
_SHAPES = {2: "sphere", 3: "capsule", 4: "ellipsoid", 5: "cylinder", 6: "box", 7: "mesh"}
_FREE, _BALL, _SLIDE = 0, 1, 2
_HULL_DIRECTIONS = unit(np.random.default_rng(0).normal(size=(400, 3)))


class UnsupportedError(ValueError):
    """The message says what the model has that a character cannot, and what to do."""


@dataclass
class CharacterBuilder:
    """Set its fields as they become known, and call `mjcf` for the character so far."""

    model: mujoco.MjModel
    rotation: Floats = field(default_factory=lambda: np.eye(3))
    """Applied to the whole model."""
    height: float = 0.0
    """Of the root, at rest."""
    parts: Parts | None = None
    default_gains: Floats | None = None
    """(hinges,) kp for joints whose model gives none."""

    def __post_init__(self) -> None:
        model = self.model
        if model.nbody < 2:
            raise UnsupportedError("it has no bodies. Give the MJCF file of a humanoid")
        self.bodies = largest_tree(model)
        self._owners = np.arange(model.nbody)  # which body takes each one's geoms
        self._ends: dict[int, Floats] = {}
        self._data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, self._data)
        self._names = distinct([model.body(b).name or f"body_{b}" for b in range(model.nbody)])
        self._joint_names = distinct(
            [model.joint(j).name or f"joint_{j}" for j in range(model.njnt)]
        )

    def rename_root(self, name: str) -> None:
        self._names[self.bodies[0]] = name

    def add_end(self, body: int, offset: Floats) -> None:
        """Add an empty child at this offset from a body, which is numbered from the root."""
        self._ends[self.bodies[body]] = offset

    def merge_fixed_children(self, name: str) -> None:
        """Give a body the geoms of those that are fixed below it, as a sole is to a foot."""
        model = self.model
        for body in range(
            self._names.index(name) if name in self._names else model.nbody, model.nbody
        ):
            owner = self._owners[model.body_parentid[body]]
            if self._names[owner] == name and not model.body_jntnum[body]:
                self._owners[body] = owner

    def mjcf(self) -> str:
        document = Element("mujoco", model="character")
        SubElement(document, "compiler", angle="radian")
        if self.parts:
            custom = SubElement(document, "custom")
            SubElement(custom, "text", name=PARTS_KEY, data=json.dumps(self.parts))
        self._assets, world = SubElement(document, "asset"), SubElement(document, "worldbody")
        self._actuators = SubElement(document, "actuator")
        self._geoms: dict[int, Element] = {}  # by their number in the model, in the new order
        self.servos: dict[str, Servo] = {}
        self._add_body(world, self.bodies[0])
        self._finish(document)
        self._add_contacts(SubElement(document, "contact"))
        indent(document)
        return tostring(document, "unicode")

    def _add_sites(self, element: Element, body: int) -> None:
        """A subclass adds what else a body needs, after its geoms."""

    def _finish(self, document: Element) -> None:
        """Add top-level elements, once all bodies are written."""
        for custom in document.findall("custom"):
            SubElement(custom, "numeric", name=VERSION_KEY, data=str(_VERSION))
            if sum(servo.from_spring for servo in self.servos.values()) > len(self.servos) / 2:
                root = text(self._data.xpos[self.bodies[0]])
                SubElement(custom, "numeric", name=ISAAC_KEY, data=root)

    def _add_contacts(self, contact: Element) -> None:
        """The model's exclusions and contact pairs, where both sides are in the character."""
        model = self.model
        for signature in model.exclude_signature:
            if set(pair := divmod(int(signature), 1 << 16)) <= set(self.bodies):
                SubElement(
                    contact, "exclude", body1=self._names[pair[0]], body2=self._names[pair[1]]
                )
        names = {geom: f"solid_{number}" for number, geom in enumerate(self._geoms)}
        for n, geoms in enumerate(zip(model.pair_geom1, model.pair_geom2, strict=True)):
            if set(geoms) <= names.keys():
                element = SubElement(contact, "pair", condim=str(model.pair_dim[n]))
                for key in ("friction", "solref", "solreffriction", "solimp", "margin", "gap"):
                    element.set(key, text(getattr(model, f"pair_{key}")[n]))
                for key, geom in zip(("geom1", "geom2"), geoms, strict=True):
                    self._geoms[geom].set("name", names[geom])  # as a scene names it
                    element.set(key, names[geom])

    def _origin(self, body: int) -> Floats:
        has_joint = self.model.body_jntnum[body] and body != self.bodies[0]
        point = (
            self._data.xanchor[self.model.body_jntadr[body]] if has_joint else self._data.xpos[body]
        )
        return np.asarray(point)

    def _place(self, body: int, position: Floats, matrix: Floats | None = None) -> dict[str, str]:
        """A world position and orientation as the `pos` and `quat` of a child of a body."""
        place = {"pos": text(self.rotation @ (position - self._origin(body)))}
        if matrix is not None:
            place["quat"] = text(to_quaternions((self.rotation @ matrix.reshape(3, 3))[None]))
        return place

    def _add_body(self, parent: Element, body: int) -> None:
        model, data = self.model, self._data
        element = SubElement(parent, "body", name=self._names[body])
        if body == self.bodies[0]:
            element.set("pos", text([0, 0, self.height]))
            SubElement(element, "freejoint")
        else:
            element.attrib |= self._place(model.body_parentid[body], self._origin(body))
            for joint in np.flatnonzero(model.jnt_bodyid == body).tolist():
                self._add_joint(element, joint)
        if model.body_gravcomp[body]:
            element.set("gravcomp", text(model.body_gravcomp[body]))
        if model.body_mass[body]:
            inertia = {
                "mass": text(model.body_mass[body]),
                "diaginertia": text(model.body_inertia[body]),
            }
            SubElement(
                element, "inertial", self._place(body, data.xipos[body], data.ximat[body]) | inertia
            )
        for geom in np.flatnonzero(self._owners[model.geom_bodyid] == body).tolist():
            self._add_geom(element, body, geom)
        self._add_sites(element, body)
        if body in self._ends:
            offset = text(self.rotation @ self._ends[body])
            SubElement(element, "body", name=f"{self._names[body]}_end", pos=offset)
        for child in np.flatnonzero(model.body_parentid == body):
            self._add_body(element, int(child))

    def _add_joint(self, body: Element, joint: int) -> None:
        model, data, name = self.model, self._data, self._joint_names[joint]
        if model.jnt_type[joint] in (_FREE, _SLIDE):
            raise UnsupportedError(
                f"{name} slides, and only the root may. Make it a hinge, or remove it"
            )
        place = self._place(model.jnt_bodyid[joint], data.xanchor[joint])
        limits = model.jnt_range[joint] if model.jnt_limited[joint] else None
        if model.jnt_type[joint] != _BALL:
            place["ref"] = text(model.qpos0[model.jnt_qposadr[joint]])
            self._add_hinge(body, name, self.rotation @ data.xaxis[joint], limits, place, joint)
            return
        # The last axis lies along the bone, and the first is the one nearest to straight across.
        bone = self.rotation @ (data.xipos[model.jnt_bodyid[joint]] - data.xanchor[joint])
        along = int(np.argmax(np.abs(bone) + 1e-6 * np.arange(3)))
        order = {0: (1, 2, 0), 1: (0, 2, 1), 2: (1, 0, 2)}[along]
        for n, axis in enumerate(order):  # the middle hinge stops short of gimbal lock
            most = min(np.inf if limits is None else limits[1], 1.4 if n == 1 else np.pi)
            self._add_hinge(
                body, f"{name}_{'xyz'[axis]}", np.eye(3)[axis], (-most, most), place, joint
            )

    def _add_hinge(
        self,
        body: Element,
        name: str,
        axis: Floats,
        limits: ArrayLike | None,
        place: dict[str, str],
        joint: int,
    ) -> None:
        self.servos[name] = servo = self._servo(joint, axis)
        hinge = SubElement(body, "joint", place, name=name, axis=text(axis))
        hinge.attrib |= {key: text(value) for key, value in servo.joint.items()}
        if limits is not None:
            hinge.set("range", text(limits))
        if self.model.jnt_actgravcomp[joint]:  # then the torque limit covers that too
            hinge.attrib |= {"actuatorgravcomp": "true", "actuatorfrcrange": text(servo.limits)}
        gains = {"kp": text(servo.kp), "kv": text(servo.kd), "forcerange": text(servo.limits)}
        SubElement(self._actuators, "position", gains, name=name, joint=name)

    def _servo(self, joint: int, axis: Floats) -> Servo:
        kp = 1.0 if self.default_gains is None else self.default_gains[len(self._actuators)]
        return servo_of(self.model, self._data, joint, axis @ self.rotation, kp)

    def _add_geom(self, body: Element, owner: int, geom: int) -> None:
        model, data = self.model, self._data
        shape = _SHAPES.get(int(model.geom_type[geom]))
        in_pair = geom in model.pair_geom1 or geom in model.pair_geom2
        bits = int(model.geom_contype[geom]), int(model.geom_conaffinity[geom])
        is_solid = any(bits) or in_pair
        if shape is None or not (is_solid or model.geom_group[geom] < 3):
            return
        corners = _hull_vertices(model, model.geom_dataid[geom]) if shape == "mesh" else None
        if corners is not None and np.linalg.matrix_rank(corners - corners[0], 1e-5) < 3:
            return  # a decal, which has no hull
        place = self._place(owner, data.geom_xpos[geom], data.geom_xmat[geom])
        self._geoms[geom] = element = SubElement(
            body, "geom", place, type=shape, mass="0", rgba=text(colour_of(model, geom))
        )
        element.set("contype", str(bits[0] if any(bits) else PAIRS_ONLY * is_solid))
        element.attrib |= {"conaffinity": str(bits[1]), "group": str(model.geom_group[geom])}
        element.attrib |= {
            "condim": str(model.geom_condim[geom]),
            "friction": text(model.geom_friction[geom]),
        }
        if corners is None:
            element.set("size", text(model.geom_size[geom]))
        else:
            element.set("mesh", f"mesh_{geom}")
            SubElement(self._assets, "mesh", name=f"mesh_{geom}", vertex=text(corners))


def largest_tree(model: mujoco.MjModel) -> list[int]:
    """The bodies of the character, among all that a model has."""
    root = np.bincount(model.body_rootid[1:]).argmax()
    return [int(body) for body in np.flatnonzero(model.body_rootid == root)]


def _hull_vertices(model: mujoco.MjModel, mesh: int) -> Floats:
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    chosen = np.unique([np.argmax(vertices @ direction) for direction in _HULL_DIRECTIONS])
    return np.asarray(vertices[chosen])


def custom_numbers(model: mujoco.MjModel, key: str) -> Floats | None:
    """The data of a <numeric> element, if the model has it."""
    is_there = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_NUMERIC, key) >= 0
    return np.asarray(model.numeric(key).data) if is_there else None


def text(values: ArrayLike) -> str:
    """Numbers as an MJCF attribute."""
    return " ".join(f"{value:.9g}" for value in np.round(np.ravel(values).astype(float), 12) + 0.0)


def distinct(names: list[str]) -> list[str]:
    return [name if names.index(name) == n else f"{name}_{n}" for n, name in enumerate(names)]
