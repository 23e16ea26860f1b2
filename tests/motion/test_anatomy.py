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
