"""Makes a copy of a robot's own model that stands alone, with a floor and PD servos.

Only what cannot change the robot's motion is taken out. So a mesh becomes its convex hull, which
is all that MuJoCo collides.
"""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import mujoco
import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.rebuild import UnsupportedError, distinct, largest_tree, text
from mocaptk.character.servos import Servo
from mocaptk.motion.rotations import to_matrix, to_quaternions

_EVERYTHING = 2**31 - 1
_CONTACT = ("condim", "priority", "friction", "solref", "solimp", "margin", "gap")
_UNUSED = ("actuator", "keyframe", "visual", "statistic", "custom")


def isolate(spec: mujoco.MjSpec, model: mujoco.MjModel) -> list[str]:
    """Leave only the robot and a geom named floor, with a name for each of the robot's parts.

    `model` is the compiled `spec`. Returns warnings, and raises UnsupportedError.
    """
    if model.nbody < 2 or not model.njnt:
        raise UnsupportedError("it has no jointed bodies. Give the MJCF file of a robot")
    own = largest_tree(model)
    _check_joints(model, own)
    is_solid = (model.geom_contype | model.geom_conaffinity) != 0
    is_solid[[*model.pair_geom1, *model.pair_geom2]] = True
    others = is_solid & ~np.isin(model.geom_bodyid, own)
    is_level = to_matrix(model.geom_quat)[:, 2, 2] > 1 - 1e-9 if model.ngeom else False
    is_plane = model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)
    floors = np.flatnonzero(others & is_plane & is_level & (model.geom_bodyid == 0))[:1].tolist()

    floor = next((geom for geom in spec.geoms if geom.id in floors), None)
    strays = [geom for geom in spec.worldbody.geoms if geom.id not in floors]
    strays += [body for body in spec.worldbody.bodies if body.id != own[0]]
    for element in (*spec.sensors, *spec.tuples, *strays):
        spec.delete(element)
    for pair in spec.pairs:
        if not (spec.geom(pair.geomname1) and spec.geom(pair.geomname2)):
            spec.delete(pair)
    if floor is None:
        floor = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
        floor.contype = floor.conaffinity = _EVERYTHING
    for pair in spec.pairs:
        for key in ("geomname1", "geomname2"):
            if getattr(pair, key) == floor.name:
                setattr(pair, key, "floor")
    floor.name, floor.pos = "floor", (0, 0, 0)
    for kind, elements in {"body": spec.bodies, "joint": spec.joints, "geom": spec.geoms}.items():
        names = distinct([each.name or f"{kind}_{n}" for n, each in enumerate(elements)])
        for element, name in zip(elements, names, strict=True):
            element.name = name
    is_alone = others.sum() == len(floors)
    return [] if is_alone else ["its other objects were left out: only a flat floor is simulated"]


def _check_joints(model: mujoco.MjModel, bodies: list[int]) -> None:
    joints = np.flatnonzero(np.isin(model.jnt_bodyid, bodies))
    kinds = mujoco.mjtJoint
    if len(joints) < 2 or model.jnt_type[joints[0]] != int(kinds.mjJNT_FREE):
        raise UnsupportedError(
            "a robot needs a floating base with hinges below it. "
            "Give its root body a <freejoint/>, and no other joint"
        )
    for joint in joints[1:]:
        if model.jnt_type[joint] != int(kinds.mjJNT_HINGE):
            name = model.joint(joint).name or f"joint {joint}"
            raise UnsupportedError(f"{name} is not a hinge. Make it one, or remove it")


def contact_attributes(model: mujoco.MjModel, geom: int) -> dict[str, str]:
    return {key: text(getattr(model, f"geom_{key}")[geom]) for key in _CONTACT}


def floor_attributes(model: mujoco.MjModel) -> dict[str, str]:
    """For a floor that the character's geoms all meet, as they meet the model's."""
    everything = dict.fromkeys(("contype", "conaffinity"), str(_EVERYTHING))
    return contact_attributes(model, model.geom("floor").id) | everything


def standalone(
    spec: mujoco.MjSpec, model: mujoco.MjModel, servos: Mapping[int, Servo], timestep: float
) -> Element:
    """`spec` comes from `isolate`, and is used up. `model` is what it compiled to."""
    spec.option.timestep = timestep
    _fix_inertias(spec, model)
    spec.discard_visual()
    for element in (*spec.hfields, *spec.skins):
        spec.delete(element)
    is_mesh = mujoco.mjtGeom.mjGEOM_MESH
    whole = {geom.meshname for geom in spec.geoms if geom.type != is_mesh}  # as for a fitted shape
    for mesh in spec.meshes:
        if mesh.file:
            _embed(mesh, model, as_hull=mesh.name not in whole)
    spec.compiler.savecompiled = False
    document = fromstring(spec.to_xml())

    for section in (each for tag in _UNUSED for each in document.findall(tag)):
        document.remove(section)
    for default in document.iter("default"):
        default[:] = [each for each in default if each.tag != "general"]
    hinges = {joint.get("name"): joint for joint in document.findall("worldbody//joint")}
    actuators = SubElement(document, "actuator")
    for joint, servo in servos.items():
        name = model.joint(joint).name
        for key in ("armature", "damping", "stiffness"):  # with the actuators' share
            hinges[name].set(key, text(servo.joint.get(key, 0)))
        gains = {"kp": text(servo.kp), "kv": text(servo.kd), "forcerange": text(servo.limits)}
        SubElement(actuators, "position", gains, name=name, joint=name, forcelimited="true")
    for option in document.findall("option"):
        option.attrib.pop("actuatorgroupdisable", None)
    return document


def with_root_axes(document: Element, axes: Floats) -> str:
    """The model as text, with the character's axes for its root. `axes` are `Robot.root_axes`."""
    root = document.findall("worldbody//body")[0]
    if not np.allclose(axes, np.eye(3), atol=1e-12):
        frame = Element("frame", quat=text(to_quaternions(axes[None])))
        frame[:] = [each for each in root if each.tag not in ("joint", "freejoint")]
        root[:] = [*(each for each in root if each not in frame), frame]
    root.attrib.pop("quat", None)
    return tostring(document, "unicode")


def _fix_inertias(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Make them explicit, so that they outlast changes to the geoms."""
    sources = mujoco.mjtInertiaFromGeom
    is_forced = spec.compiler.inertiafromgeom == int(sources.mjINERTIAFROMGEOM_TRUE)
    for body in spec.bodies[1:]:
        if not (is_forced or spec.compiler.settotalmass > 0):
            spec.adopt_inertial(body)
            continue
        own = model.body(body.name)
        body.mass, body.inertia, body.fullinertia = own.mass[0], own.inertia, np.full(6, np.nan)
        body.ipos, body.iquat, body.explicitinertial = own.ipos, own.iquat, True
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    spec.compiler.inertiafromgeom, spec.compiler.settotalmass = sources.mjINERTIAFROMGEOM_FALSE, -1


def _embed(mesh: mujoco.MjsMesh, model: mujoco.MjModel, as_hull: bool) -> None:
    """Put a mesh's vertices in place of its file."""
    n = model.mesh(mesh.name).id
    vertices = model.mesh_vert[model.mesh_vertadr[n] :][: model.mesh_vertnum[n]]
    if as_hull and model.mesh_graphadr[n] >= 0:
        graph = model.mesh_graph[model.mesh_graphadr[n] :]
        vertices = vertices[np.sort(graph[2 + graph[0] :][: graph[0]])]
    else:
        mesh.userface = model.mesh_face[model.mesh_faceadr[n] :][: model.mesh_facenum[n]].ravel()
    placed = model.mesh_pos[n] + vertices @ to_matrix(model.mesh_quat[n]).T
    mesh.uservert, mesh.file, mesh.content_type = placed.round(7).ravel(), "", ""
    mesh.scale, mesh.refpos, mesh.refquat = (1, 1, 1), (0, 0, 0), (1, 0, 0, 0)
