"""A character with a free box and a platform. Nothing holds the box but contact and friction."""

from dataclasses import dataclass, replace
from xml.etree.ElementTree import SubElement, fromstring, tostring

import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.rebuild import text
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import Physics

_SUBSTEPS = 4
"""With fewer, a hand sinks centimetres into the box."""
_PALM = 0.02
"""Metres: the friction of a hand against twisting, as of a palm and not a point."""
_FIRM = "0.99 0.99 0.001"
"""MuJoCo's contacts creep under a steady load, by centimetres a second if left as soft as usual."""


@dataclass(frozen=True, eq=False)
class Furniture:
    size: Floats
    """(3,) metres: the box's depth, width and height."""
    mass: float
    friction: float
    platform: Floats
    """(3,) metres."""
    place: Floats
    """(7,) the position and the quaternion of the platform's centre."""


class BoxSimulator(CpuSimulator):
    def __init__(
        self, character: Character, count: int, physics: Physics, furniture: Furniture
    ) -> None:
        self.furniture = furniture
        substeps = max(physics.substeps, _SUBSTEPS)
        # Without self-collision, a policy learns to brake with one foot through the other shin.
        super().__init__(character, count, replace(physics, substeps=substeps, self_collision=True))
        self._pose, self._velocity = self.batch.qpos[:, -7:], self.batch.qvel[:, -6:]

    def _scene(self) -> str:
        document, things, character = fromstring(super()._scene()), self.furniture, self.character
        world, contact = SubElement(document, "worldbody"), SubElement(document, "contact")
        apart = {"type": "box", "contype": "0", "conaffinity": "0"}
        box = SubElement(world, "body", name="box", pos="0 0 10")
        SubElement(box, "freejoint")
        SubElement(
            box, "geom", apart, name="box", size=text(things.size / 2), mass=text(things.mass)
        )
        solids = {f"solid_{geom}": body for geom, body in character.solids.items()}
        obstacles = ["floor"]
        if things.platform[2]:
            place = {"pos": text(things.place[:3]), "quat": text(things.place[3:])}
            SubElement(
                world, "geom", apart | place, name="platform", size=text(things.platform / 2)
            )
            obstacles.append("platform")
            for solid in solids:
                SubElement(contact, "pair", geom1="platform", geom2=solid, condim="3")
        grip = {"friction": text([things.friction] * 2 + [_PALM * things.friction, 1e-4, 1e-4])}
        for other in (*solids, *obstacles):
            pair = SubElement(contact, "pair", grip, geom1="box", geom2=other, condim="3")
            if solids.get(other) in character.hands:
                pair.attrib |= {"condim": "4", "solimp": _FIRM}
        return tostring(document, "unicode")

    def resize(self, scales: Floats, masses: Floats) -> None:
        """Give each simulation's box so many times the usual size and mass."""
        batch, model = self.batch, self.batch.model
        geom, body, scales = model.geom("box").id, model.body("box").id, scales[:, None]
        batch.expand("geom_size")[:, geom] = scales * model.geom_size[geom]
        batch.expand("geom_aabb")[:, geom] = scales * model.geom_aabb[geom]
        batch.expand("geom_rbound")[:, geom] = scales[:, 0] * model.geom_rbound[geom]
        batch.expand("body_mass")[:, body] = masses * model.body_mass[body]
        inertia = masses[:, None] * scales**2 * model.body_inertia[body]
        batch.expand("body_inertia")[:, body] = inertia
        state = batch.state.copy()
        batch.set_const()
        batch.state[:] = state

    def box(self) -> tuple[Tensor, Tensor]:
        """(count, 7) and (count, 6), laid out as a root's."""
        return torch.from_numpy(self._pose.astype("f4")), torch.from_numpy(
            self._velocity.astype("f4")
        )

    def put_box(self, ids: Tensor, pose: Tensor, velocity: Tensor) -> None:
        self._pose[ids.numpy()], self._velocity[ids.numpy()] = pose.numpy(), velocity.numpy()
