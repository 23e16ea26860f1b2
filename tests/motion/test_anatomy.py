import re
from dataclasses import replace

import numpy as np
import pytest

from helpers import anatomy_of, on_all_fours, rerigged
from mocaptk import read_motion
from mocaptk.motion.anatomy import PartsError
from mocaptk.motion.branches import NotHumanoidError
from mocaptk.motion.motion import Motion, Skeleton


def joints(anatomy):
    return [limb[:3] for limb in anatomy.legs + anatomy.arms]


def with_joint(motion, at, name, parent, offset, adopting=None):
    """One more joint, which never turns, at this place in the order."""
    old = motion.skeleton
    parents = np.insert(old.parents + (old.parents >= at), at, parent)
    offsets = np.insert(old.offsets, at, offset, axis=0)
    translations = np.insert(motion.translations, at, offset, axis=1)
    if adopting:
        parents[adopting] = at
        offsets[adopting] -= offset
        translations[:, adopting] -= offset
    names = (*old.names[:at], name, *old.names[at:])
    skeleton = Skeleton(names, parents, offsets, np.insert(old.tips, at, 0, axis=0))
    rotations = np.insert(motion.rotations, at, (1, 0, 0, 0), axis=1)
    return Motion(skeleton, motion.fps, translations, rotations)


@pytest.mark.parametrize("seed", range(3))
def test_limbs_and_sides_are_found_from_shape_alone(walk, character, seed):
    found = anatomy_of(rerigged(walk, seed))
    assert joints(found) == joints(character.anatomy)
    assert (found.pelvis, found.chest, found.head) == (0, 1, 2)
    assert found.leg_length == pytest.approx(0.84, abs=1e-4)


def test_shape_outranks_wrong_names(walk, character):
    swapped = replace(walk, skeleton=replace(walk.skeleton, names=walk.mirrored().skeleton.names))
    assert swapped.joint_names[3] == "right_upper_arm"
    assert joints(anatomy_of(swapped)) == joints(character.anatomy)


def test_twist_joints_and_stray_helpers_are_passed_over(walk):
    motion = walk
    for shin in (13, 10):
        motion = with_joint(
            motion, shin, f"extra{shin}", shin - 1, (0, 0, -0.25), adopting=shin + 1
        )
    motion = with_joint(motion, len(motion.parents), "prop", 4, (0, 2.0, 0))
    described = anatomy_of(motion).describe(motion.with_tips().joint_names)
    assert described["right_leg"][:3] == ["right_thigh", "right_shin", "right_foot"]
    assert described["left_arm"][:3] == ["left_upper_arm", "left_lower_arm", "left_hand"]


def test_four_legs_are_no_humanoid(character):
    with pytest.raises(NotHumanoidError, match="four legs"):
        anatomy_of(on_all_fours(character))


def test_given_parts_override_what_is_found(walk):
    assert anatomy_of(walk, {"head": "torso"}).head == 1
    with pytest.raises(PartsError, match="no 'skull'"):
        anatomy_of(walk, {"head": "skull"})
    with pytest.raises(PartsError, match="left_shin is not below left_foot"):
        anatomy_of(walk, {"left_leg": ["left_thigh", "left_foot", "left_shin"]})


@pytest.mark.parametrize(
    ("file", "leg"),
    [
        ("cmu/35_01", "LeftUpLeg LeftLeg LeftFoot"),
        ("accad/Male1_B3_Walk", "LeftUpLeg LeftLeg LeftFoot"),
        ("bvh/makehuman/tpose", "upperleg01.L lowerleg01.L foot.L"),
        ("bvh/mass/walk", "Character1_LeftUpLeg Character1_LeftLeg Character1_LeftFoot"),
        ("bvh/smpl/momask_smpl", "Left_hip Left_knee Left_ankle"),
        ("bvh/cmu_daz/09_03", "lThigh lShin lFoot"),
    ],
)
def test_real_rigs(data, file, leg):
    motion = read_motion(data / f"{file}.bvh")
    assert (
        anatomy_of(motion).describe(motion.with_tips().joint_names)["left_leg"][:3] == leg.split()
    )


def test_a_collarbone_is_no_upper_arm_even_without_end_sites(walk):
    motion = replace(walk, skeleton=replace(walk.skeleton, tips=0 * walk.skeleton.tips))
    for arm, side in ((6, -1), (3, 1)):
        motion = with_joint(
            motion, arm, f"collar{arm}", 1, (0, 0.06 * side, 0.33), adopting=arm + 1
        )
    described = anatomy_of(motion).describe(motion.joint_names)
    assert described["left_arm"] == ["left_upper_arm", "left_lower_arm", "left_hand"]


def test_names_outweigh_a_sword_and_long_hair(walk, character):
    motion = walk
    for parent, side in ((5, 1), (2, 1), (2, -1)):
        for link in range(4):
            end = len(motion.parents)
            motion = with_joint(
                motion, end, "extra", end - 1 if link else parent, (0, 0.3 * side, 0)
            )
    assert joints(anatomy_of(motion)) == joints(character.anatomy)


def test_every_real_rig_s_limbs_are_the_ones_that_its_names_say(data):
    knee, elbow = "knee|shin|(left|right|lower|lo)leg", "elbow|(fore|lower|lo)arm"
    for path in sorted(data.glob("bvh/*/*.bvh")):
        if path.parent.name in ("dog_tencent", "truebones"):
            continue
        whole = read_motion(path)
        bare = replace(whole, skeleton=replace(whole.skeleton, tips=0 * whole.skeleton.tips))
        for motion in [whole] if "woody" in path.name else [whole, bare]:
            parts = anatomy_of(motion).describe(motion.with_tips().joint_names)
            for name, kind in ((parts["left_leg"][1], knee), (parts["left_arm"][1], elbow)):
                assert re.search(kind, name.lower()), (path, name)
                assert re.search("[Ll]eft|^l[A-Z]|[._]L$", name), (path, name)
