"""A character: an MJCF model, and which of its bodies play which part."""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from itertools import product
from typing import Any

import mujoco
import numpy as np

from mocaptk.arrays import Bools, Floats, Ints
from mocaptk.built_in import ROBOT_KEY
from mocaptk.character.kinematics import Bodies, Tree, couple, place
from mocaptk.character.robot import Robot
from mocaptk.errors import InputError
from mocaptk.motion.anatomy import Anatomy, find_anatomy
from mocaptk.motion.motion import Motion, Skeleton
from mocaptk.motion.rotations import length, to_matrix, to_quaternions, unit, unrotate

DEFAULT = "default"
PARTS_KEY = "mocaptk_parts"
"""The custom text in a character's MJCF that names its parts, as JSON."""
CONTROL_KEY = "mocaptk_control"
"""The optional custom text with its `fps`, `contact_bodies` and `key_bodies`, as JSON."""
MUSCLE_LAG = 0.05
"""Seconds: the damping over the gain, in the PD law that says what is wanted of muscles."""

_AROUND = np.array([corner for corner in product((-1.0, 0.0, 1.0), repeat=3) if any(corner)])


@dataclass(frozen=True)
class Character:
    """One tree of bodies on a free joint, whose other joints are hinges with a servo each.

    Or else muscles move it. Then some hinges may follow others, and may slide.

    At rest it stands facing +X, with every body's axes along the world's.
    In its MJCF, a body's geoms come before its children.
    Bodies are numbered from the root: one less than in MuJoCo, which counts the world.
    """

    name: str
    mjcf: str

    @cached_property
    def model(self) -> mujoco.MjModel:
        return mujoco.MjModel.from_xml_string(self.mjcf)

    @cached_property
    def body_names(self) -> list[str]:
        return [self.model.body(body).name for body in range(1, self.model.nbody)]

    @cached_property
    def hinge_names(self) -> list[str]:
        return [self.model.joint(joint).name for joint in range(1, self.model.njnt)]

    @cached_property
    def muscle_names(self) -> list[str]:
        model = self.model
        return [model.actuator(n).name for n in np.flatnonzero(model.actuator_trntype > 1)]

    @cached_property
    def driven(self) -> Ints:
        """The hinges that follow no other."""
        return np.flatnonzero(self.tree.leaders == np.arange(len(self.hinge_names)))

    @cached_property
    def limits(self) -> Floats:
        """(hinges, 2) radians."""
        limited = self.model.jnt_limited[1:, None]
        return np.where(limited, self.model.jnt_range[1:], (-np.inf, np.inf))

    @cached_property
    def robot(self) -> Robot | None:
        """What else is known of a character that `--robot` made."""
        saved = self._custom(ROBOT_KEY)
        return Robot.from_json(saved) if saved else None

    @property
    def gains(self) -> tuple[Floats, Floats]:
        """(hinges,) each: the servos' kp in N m/rad, and their kd in N m s/rad."""
        return self.model.actuator_gainprm[:, 0], 0 - self.model.actuator_biasprm[:, 2]

    @property
    def torque_limits(self) -> Floats:
        """(hinges, 2) N m. They clamp a servo's whole torque, its damping included."""
        return np.asarray(self.model.actuator_forcerange)

    @cached_property
    def servo_lag(self) -> Floats:
        """(hinges,) seconds by which each joint trails a moving target, because of its damping."""
        if self.muscle_names:
            return np.full(len(self.hinge_names), MUSCLE_LAG)
        kp, kd = self.gains
        return np.asarray((self.model.dof_damping[6:] + kd) / kp)

    @cached_property
    def solids(self) -> dict[int, int]:
        """The body of each geom that collides."""
        model = self.model
        geoms = np.flatnonzero(model.geom_contype | model.geom_conaffinity).tolist()
        return {geom: int(model.geom_bodyid[geom]) - 1 for geom in geoms}

    @cached_property
    def tree(self) -> Tree:
        model = self.model
        spheres = [(geom, *sphere) for geom in self.solids for sphere in hull(model, geom)]
        leaders, laws = np.arange(model.njnt - 1), np.tile(np.eye(5)[1], (model.njnt - 1, 1))
        leaders[model.eq_obj1id - 1] = model.eq_obj2id - 1
        laws[model.eq_obj1id - 1] = model.eq_data[:, :5]
        return Tree(
            parents=model.body_parentid[1:].astype(np.int64) - 1,
            offsets=model.body_pos[1:].copy(),
            first_hinge=np.cumsum([0, 0, *model.body_jntnum[2:]]),
            axes=model.jnt_axis[1:].copy(),
            anchors=model.jnt_pos[1:].copy(),
            zeros=model.qpos0[7:].copy(),
            slides=model.jnt_type[1:] == int(mujoco.mjtJoint.mjJNT_SLIDE),
            leaders=leaders,
            laws=laws,
            hull_bodies=np.array([model.geom_bodyid[geom] - 1 for geom, _, _ in spheres], np.int64),
            hull_centres=np.array([centre for _, centre, _ in spheres]).reshape(-1, 3),
            hull_radii=np.array([radius for _, _, radius in spheres]),
        )

    @cached_property
    def moved_by(self) -> Bools:
        """(bodies, hinges): which hinges lie between the root and each body."""
        tree = self.tree
        table = np.zeros((len(tree.parents), len(tree.axes)), bool)
        for body in range(1, len(tree.parents)):
            table[body] = table[tree.parents[body]]
            table[body, tree.first_hinge[body] : tree.first_hinge[body + 1]] = True
        return table

    @cached_property
    def rest(self) -> Bodies:
        """Standing, facing +X, with every hinge at zero."""
        return self.place(self.model.qpos0)

    @cached_property
    def is_humanoid(self) -> bool:
        """Whether recordings can be retargeted onto it."""
        return not self._bodies("contact_bodies")

    @cached_property
    def anatomy(self) -> Anatomy:
        """A humanoid's limbs."""
        if not self.is_humanoid:
            raise InputError(
                f"{self.name} is not a humanoid, so its motion cannot be retargeted or edited. "
                "Use clips that are in its own joint angles, as they are."
            )
        return find_anatomy(self.motion(self.model.qpos0[None], 1), self._custom(PARTS_KEY))

    @cached_property
    def fps(self) -> int:
        """The control rate in Hz, which is also the frame rate of its references."""
        return int(self._custom(CONTROL_KEY).get("fps", 30))

    @cached_property
    def feet(self) -> list[int]:
        """The contact bodies, which may always touch the floor. A humanoid's left comes first."""
        return self._bodies("contact_bodies") or [leg.end for leg in self.anatomy.legs]

    @cached_property
    def hands(self) -> list[int]:
        """The key bodies other than the feet."""
        if not self.is_humanoid:
            return [body for body in self._bodies("key_bodies") if body not in self.feet]
        return [arm.end for arm in self.anatomy.arms]

    @cached_property
    def trunk(self) -> int:
        """The body that a push acts on: a humanoid's chest, or else the root."""
        return self.anatomy.chest if self._custom(PARTS_KEY) else 0

    def _bodies(self, key: str) -> list[int]:
        return [self.body_names.index(name) for name in self._custom(CONTROL_KEY).get(key, ())]

    def _custom(self, key: str) -> dict[str, Any]:
        if (text := mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_TEXT, key)) < 0:
            return {}
        return dict(json.loads(self.model.text_data[self.model.text_adr[text] :].split(b"\0")[0]))

    @property
    def on_arms(self) -> Bools:
        """(bodies,)."""
        mine = np.zeros(len(self.body_names), bool)
        mine[[arm.upper for arm in self.anatomy.arms]] = True
        for body, parent in enumerate(self.tree.parents[1:], 1):
            mine[body] |= mine[parent]
        return mine

    def place(self, qpos: Floats) -> Bodies:
        """The bodies for poses (..., 7 + hinges)."""
        return place(self.tree, qpos)

    def slopes(self, qpos: Floats) -> Floats:
        """(count, hinges) how far each moves for a radian of its leader."""
        return couple(self.tree, qpos.astype(float, order="C"))

    def coupled(self, qpos: Floats, qvel: Floats) -> tuple[Floats, Floats]:
        """Copies of (count, ...) in which the hinges that follow others do so exactly."""
        qpos, qvel = qpos.astype(float, order="C"), qvel.astype(float)
        qvel[:, 6:] = couple(self.tree, qpos) * qvel[:, 6 + self.tree.leaders]
        return qpos, qvel

    def motion(self, qpos: Floats, fps: float) -> Motion:
        """Poses (frames, 7 + hinges) on a skeleton with a joint for each body."""
        tree, bodies = self.tree, self.place(qpos)
        parents, world = np.maximum(tree.parents, 0), bodies.orientations
        local = world[:, parents].swapaxes(2, 3) @ world
        moves = unrotate(world[:, parents], bodies.positions - bodies.positions[:, parents])
        local[:, 0], moves[:, 0] = world[:, 0], bodies.positions[:, 0]
        rotations = np.stack([to_quaternions(joint) for joint in local.swapaxes(0, 1)], axis=1)

        is_last = ~np.isin(np.arange(len(parents)), tree.parents)
        tips = 2 * self.model.body_ipos[1:] * (is_last * (self.model.body_mass[1:] > 0))[:, None]
        for body in set(tree.hull_bodies) - set(tree.parents):
            centres = tree.hull_centres[tree.hull_bodies == body]
            reach = length(centres)
            tips[body] = centres[reach >= 0.95 * reach.max()].mean(axis=0)
        offsets = tree.offsets * (tree.parents >= 0)[:, None]
        skeleton = Skeleton(tuple(self.body_names), tree.parents, offsets, tips)
        return Motion(skeleton, fps, moves.astype(np.float32), rotations.astype(np.float32))


@cache
def default_character() -> Character:
    path = resources.files("mocaptk.data") / "characters" / "humanoid.xml"
    return Character(DEFAULT, path.read_text(encoding="utf-8"))


def silence_mujoco() -> None:
    """What matters, such as divergence, is counted, so it need not print or leave a log file."""
    log = mujoco.MjLogConfig.get()
    log.logto_console = log.logto_file = False
    log.set()


def colour_of(model: mujoco.MjModel, geom: int) -> Floats:
    """RGBA: the geom's own if it has one, or else its material's."""
    own, material = model.geom_rgba[geom], model.geom_matid[geom]
    is_unset = np.array_equal(own, (0.5, 0.5, 0.5, 1))
    return np.asarray(model.mat_rgba[material] if is_unset and material >= 0 else own)


def hull(model: mujoco.MjModel, geom: int) -> list[tuple[Floats, float]]:
    """Spheres (centre in the body, radius) that meet a floor where the geom would."""
    size, kind = model.geom_size[geom], int(model.geom_type[geom])
    if kind == mujoco.mjtGeom.mjGEOM_SPHERE:
        centres, radius = np.zeros((1, 3)), size[0]
    elif kind == mujoco.mjtGeom.mjGEOM_CAPSULE:
        centres, radius = np.array([[0, 0, size[1]], [0, 0, -size[1]]]), size[0]
    elif kind == mujoco.mjtGeom.mjGEOM_BOX:
        centres, radius = np.array(list(product((-1, 1), repeat=3))) * size, 0.0
    elif kind == mujoco.mjtGeom.mjGEOM_CYLINDER:
        rim = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        rims = [(np.cos(angle), np.sin(angle), end) for angle in rim for end in (-1, 1)]
        centres, radius = rims * size[[0, 0, 1]], 0.0
    elif kind == mujoco.mjtGeom.mjGEOM_ELLIPSOID:
        centres, radius = unit(_AROUND) * (size - size.min()), size.min()
    else:
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        outermost = (vertices @ to_matrix(model.geom_quat[geom]).T @ _AROUND.T).argmax(axis=0)
        centres, radius = vertices[np.unique(outermost)], 0.0
    centres = model.geom_pos[geom] + centres @ to_matrix(model.geom_quat[geom]).T
    return [(centre, float(radius)) for centre in centres]
