import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import anatomy_of, on_all_fours, rerigged, rotation, standing, with_root
from mocaptk import read_motion
from mocaptk.motion.anatomy import PartsError
from mocaptk.motion.attachment import attached_parents
from mocaptk.motion.branches import NotHumanoidError
from mocaptk.motion.motion import Motion, Skeleton
from mocaptk.motion.rotations import length
from mocaptk.retarget import retarget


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


def under_scene_root(motion, names, first=False):
    """The same movement under a still root, from which these joints and the pelvis hang."""
    old = motion.skeleton
    moved = [0, *(old.names.index(name) for name in names)]
    parents, translations, rotations = (
        old.parents + 1,
        motion.translations.copy(),
        motion.rotations.copy(),
    )
    parents[moved], translations[:, moved] = 0, motion.positions[:, moved]
    rotations[:, moved] = motion.orientations[:, moved]
    order = sorted(range(len(parents)), key=lambda joint: not (first and joint in moved[1:]))
    numbers = np.append(0, 1 + np.argsort(order))
    translations = np.insert(translations[:, order], 0, 0, axis=1)
    skeleton = Skeleton(
        ("root", *(old.names[joint] for joint in order)),
        np.append(-1, numbers[parents[order]]),
        translations[0],
        np.insert(old.tips[order], 0, 0, axis=0),
    )
    rotations = np.insert(rotations[:, order], 0, (1, 0, 0, 0), axis=1)
    return Motion(skeleton, motion.fps, translations, rotations)


def named(motion, parts=None):
    return anatomy_of(motion, parts).describe(motion.with_tips().joint_names)


def squats(character, depths):
    """Poses with the feet planted, and the thighs leaning by these angles."""
    qpos, _ = standing(character, len(depths))
    for side in ("left", "right"):
        for hinge, angle in (("hip_swing", 1), ("knee", 2), ("ankle_swing", 1)):
            number = character.hinge_names.index(f"{side}_{hinge}")
            sign = character.tree.axes[number, 1] * (1 if hinge == "knee" else -1)
            qpos[:, 7 + number] = sign * angle * depths
    foot = character.feet[0]
    qpos[:, :3] += character.rest.positions[foot] - character.place(qpos).positions[:, foot]
    return character.motion(qpos, 30)


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize(
    "parts", ["foot", "thigh upper_arm", "thigh shin foot upper_arm lower_arm hand"]
)
def test_limbs_that_hang_from_the_scene_s_root_are_found(walk, parts, first):
    names = [f"{side}_{part}" for part in parts.split() for side in ("left", "right")]
    assert named(under_scene_root(walk, names, first)) == named(walk)


def test_both_legs_take_the_same_one_of_two_pelvis_joints_in_the_same_place(walk):
    """3ds Max's Biped has such a pair, and hangs the thighs from the spine."""
    doubled = with_joint(walk, 1, "hips", 0, np.zeros(3))
    thighs = ["left_thigh", "right_thigh"]
    for seed in range(8):
        motion = under_scene_root(doubled, thighs)
        motion.translations[:, 2] += np.random.default_rng(seed).normal(0, 1e-7, (walk.frames, 3))
        parents = attached_parents(motion.sample(16))
        assert [parents[motion.skeleton.names.index(name)] for name in thighs] == [2, 2]


def test_first_frames_with_the_limbs_together_do_not_hide_them(walk):
    """With no rotations, the arms of a rig whose bones all point along one axis coincide."""
    motion = replace(walk, translations=walk.translations.copy(), rotations=walk.rotations.copy())
    motion.rotations[:10] = 1, 0, 0, 0
    motion.translations[:10, 1:] = length(walk.skeleton.offsets[1:])[:, None] * [0, 0, 1]
    assert named(motion) == named(walk)


def test_planted_feet_under_the_root_are_found(character):
    motion = squats(character, np.linspace(0, 0.8, 20))
    assert named(under_scene_root(motion, ["left_foot", "right_foot"])) == named(motion)


def test_a_rig_file_may_name_feet_that_do_not_follow_their_shins(walk):
    motion = under_scene_root(walk, ["left_foot", "right_foot"])
    noise = np.random.default_rng(0).normal(0, 0.02, (motion.frames, 2, 3))
    motion.translations[:, [12, 15]] += noise
    assert named(motion, named(walk)) == named(walk)


@pytest.mark.parametrize("part", ["foot", "thigh"])
def test_such_a_rig_gives_the_same_reference(walk, character, part):
    turn = Rotation.from_euler("z", 2.0)
    places = walk.translations[:, 0]
    plain = with_root(walk, turn, turn.apply(places.astype(float)) - places)
    rigged = under_scene_root(plain, [f"left_{part}", f"right_{part}"])
    ours, theirs = (retarget(each, anatomy_of(each), character).qpos for each in (rigged, plain))
    assert (rotation(ours[:, 3:7]).inv() * rotation(theirs[:, 3:7])).magnitude().max() < 0.1


def test_a_crouch_is_no_quadruped_even_with_no_standing_rest_pose(character):
    crouch = squats(character, np.linspace(1.2, 1.3, 20))
    for seed in range(3):
        assert joints(anatomy_of(rerigged(crouch, seed))) == joints(character.anatomy)


@pytest.mark.parametrize(
    "file", ["bvh/dog_tencent/dog_quad_walkrun_007.bvh", "motion_formats/gltf/Fox.glb"]
)
def test_real_quadrupeds_are_no_humanoids(data, file):
    with pytest.raises(NotHumanoidError, match="four legs"):
        anatomy_of(read_motion(data / file))
