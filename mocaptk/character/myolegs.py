"""myo-sim's `myolegs` as a character: two legs with 80 muscles, under a rigid trunk."""

import warnings
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from mocaptk.built_in import MYOLEGS
from mocaptk.character.character import Character, silence_mujoco
from mocaptk.character.rebuild import CharacterBuilder, text
from mocaptk.errors import require_extra
from mocaptk.motion.rotations import about_z

_PARTS = {
    "pelvis": "pelvis",
    "chest": "pelvis",
    "head": "pelvis",
    "left_leg": ["femur_l", "tibia_l", "calcn_l"],
    "right_leg": ["femur_r", "tibia_r", "calcn_r"],
    "left_arm": [],
    "right_arm": [],
}
_BONE = (0.9, 0.87, 0.78, 1)
_SITE = int(mujoco.mjtWrap.mjWRAP_SITE)


def myolegs() -> Character:
    require_extra("muscle", "myo-sim==0.2.3", "myo_sim")
    import myo_sim

    silence_mujoco()
    with warnings.catch_warnings(action="ignore"):  # about saving its spec, which is not done
        spec = myo_sim.load_spec(MYOLEGS)
        spec.compiler.fusestatic = True  # the trunk is many bodies with no joint between them
        for element in (*spec.sensors, *spec.pairs):
            spec.delete(element)
        model = spec.compile()
    model.geom_rgba[:] = _BONE
    for geom in np.flatnonzero(model.geom_contype):  # each leg collides with the other
        side = model.body(model.geom_bodyid[geom]).name[-2:]
        model.geom_conaffinity[geom] = 2 * (side == "_r")
        model.geom_contype[geom] = 1 + (side == "_l")
    builder = _MuscleBuilder(model, about_z(np.pi / 2), parts=_PARTS)
    builder.rename_root("pelvis")
    rest = Character(MYOLEGS, builder.mjcf()).rest
    builder.height = float(-rest.clearance.min())
    return Character(MYOLEGS, builder.mjcf())


class _MuscleBuilder(CharacterBuilder):
    """Keeps the joints as they are, with their couplings, and the muscles with their paths."""

    def _add_joint(self, body: Element, joint: int) -> None:
        model, data, dof = self.model, self._data, self.model.jnt_dofadr[joint]
        element = SubElement(
            body,
            "joint",
            self._place(model.jnt_bodyid[joint], data.xanchor[joint]),
            name=model.joint(joint).name,
            type="slide" if model.jnt_type[joint] == 2 else "hinge",
            axis=text(self.rotation @ data.xaxis[joint]),
            damping=text(model.dof_damping[dof]),
            armature=text(model.dof_armature[dof]),
        )
        if joint not in model.eq_obj1id:  # a joint that follows another is limited by that one
            element.set("range", text(model.jnt_range[joint]))

    def _add_sites(self, element: Element, body: int) -> None:
        """The sites and wrapping surfaces of the muscles' paths."""
        model, data = self.model, self._data
        is_site = model.wrap_type == _SITE
        for geom in np.unique(model.wrap_objid[~is_site]):
            if model.geom_bodyid[geom] == body:
                shape = "sphere" if model.geom_type[geom] == 2 else "cylinder"
                place = self._place(body, data.geom_xpos[geom], data.geom_xmat[geom])
                place |= {"contype": "0", "conaffinity": "0", "group": "3", "mass": "0"}
                size = text(model.geom_size[geom])
                SubElement(element, "geom", place, name=f"wrap_{geom}", type=shape, size=size)
        for site in np.unique(np.where(is_site, model.wrap_objid, model.wrap_prm.astype(int))):
            if site >= 0 and model.site_bodyid[site] == body:
                place = self._place(body, data.site_xpos[site])
                SubElement(element, "site", place, name=f"site_{site}", group="3")

    def _finish(self, document: Element) -> None:
        """Add the joints' couplings and the muscles."""
        model = self.model
        equality, tendons = SubElement(document, "equality"), SubElement(document, "tendon")
        for n in range(model.neq):
            SubElement(
                equality,
                "joint",
                joint1=model.joint(model.eq_obj1id[n]).name,
                joint2=model.joint(model.eq_obj2id[n]).name,
                polycoef=text(model.eq_data[n, :5]),
                solref=text(model.eq_solref[n]),
                solimp=text(model.eq_solimp[n]),
            )
        for muscle in range(model.nu):
            name, tendon = model.actuator(muscle).name, model.actuator_trnid[muscle, 0]
            self._add_path(SubElement(tendons, "spatial", name=name), tendon)
            drive = {"name": name, "tendon": name}
            for part in ("dyn", "gain", "bias"):
                drive[f"{part}type"] = "muscle"
                drive[f"{part}prm"] = text(getattr(model, f"actuator_{part}prm")[muscle])
            drive["lengthrange"] = text(model.actuator_lengthrange[muscle])
            SubElement(self._actuators, "general", drive, ctrlrange="0 1")

    def _add_path(self, spatial: Element, tendon: int) -> None:
        model = self.model
        for n in model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon]):
            if model.wrap_type[n] == _SITE:
                SubElement(spatial, "site", site=f"site_{model.wrap_objid[n]}")
                continue
            wrap = SubElement(spatial, "geom", geom=f"wrap_{model.wrap_objid[n]}")
            if model.wrap_prm[n] >= 0:
                wrap.set("sidesite", f"site_{model.wrap_prm[n]:.0f}")
