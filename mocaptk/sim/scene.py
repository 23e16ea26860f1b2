"""A character on a floor, with the physics options that it is simulated with."""

from dataclasses import dataclass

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
STRICT = Physics(substeps=16, solver="NEWTON", iterations=100, self_collision=True)


def build_scene(character: Character, physics: Physics) -> mujoco.MjSpec:
    spec = mujoco.MjSpec.from_string(character.mjcf)
    option = spec.option
    option.timestep = 1 / (FPS * physics.substeps)
    option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
    option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    option.solver = getattr(mujoco.mjtSolver, f"mjSOL_{physics.solver}")
    option.iterations = physics.iterations
    option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)

    # Listing the floor's contacts as pairs spares the broad phase, a tenth of a step.
    solid = [geom for geom in spec.geoms if geom.contype or geom.conaffinity]
    floor = spec.worldbody.add_geom(
        name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), contype=0, conaffinity=0
    )
    for number, geom in enumerate(solid):
        geom.name = geom.name or f"solid_{number}"
        spec.add_pair(geomname1=floor.name, geomname2=geom.name, condim=3)
        if not physics.self_collision:
            geom.contype = geom.conaffinity = 0
    return spec


def scene_mjcf(character: Character, physics: Physics) -> str:
    """The scene as text that stands alone."""
    return str(build_scene(character, physics).to_xml())
