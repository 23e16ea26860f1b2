"""BVH on the recording's own skeleton. pybvh reads both the recording and the export."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pybvh
import pytest
from released import support
from scipy.spatial.transform import Rotation

import mocaptk
from helpers import TINY, on_all_fours, onto, rerigged, rotation, saved, somersault
from mocaptk import InputError
from mocaptk.exports.source_skeleton import write_on_source
from mocaptk.formats import decode
from mocaptk.formats.motion.conventions import ReadOptions, change_axes
from mocaptk.motion.motion import Motion, Skeleton
from mocaptk.retarget.repair import turned
from mocaptk.retarget.restore import Timing
from mocaptk.store.segments import Origin, Take

INCH, SIZE = 0.0254, 1.25
ONE_ITERATION = {"samples": 1, "settings": TINY | {"loop": False}}


def positions(path, unit=0.01):
    """(frames, joints, 3) in metres, along the file's own axes."""
    return pybvh.read_bvh_file(path).joint_positions() * unit


def distance(one, other):
    assert one.shape == other.shape
    return np.linalg.norm(one - other, axis=-1).mean()


def header(path):
    """The words before the first frame."""
    words = path.read_text().partition("Frame Time:")[0].split()
    return [round(float(w), 3) if re.fullmatch(r"-?\d[-\d.e]*", w) else w for w in words]


def exported(source, out, **options):
    mocaptk.export(source, out, skeleton="source", **options)
    return out


def messages(*words):
    status, _, err = support.command("export", *words, "--skeleton", "source")
    assert status == 0, err
    return err


def ingested(file, **options):
    store = file.with_suffix(".zarr")
    assert not mocaptk.ingest(file, store, **options)["refused"]
    return store


def write_as_a_studio(motion, path):
    """In inches with Z up, XYZ angles and a T-pose first, with no help from our own writer."""
    skeleton, order = motion.skeleton, []

    def offset(vector):
        return "OFFSET {:.5f} {:.5f} {:.5f}\n".format(*vector / INCH)

    def block(joint):
        order.append(joint)
        text = f"{'JOINT' if joint else 'ROOT'} {skeleton.names[joint]}\n{{\n"
        text += offset(skeleton.offsets[joint]) + "CHANNELS "
        text += "3 " if joint else "6 Xposition Yposition Zposition "
        text += "Xrotation Yrotation Zrotation\n"
        children = "".join(map(block, np.flatnonzero(skeleton.parents == joint)))
        return text + (children or f"End Site\n{{\n{offset(skeleton.tips[joint])}}}\n") + "}\n"

    text = f"HIERARCHY\n{block(0)}MOTION\nFrames: {motion.frames + 1}\nFrame Time: 0.0166667"
    angles = rotation(motion.rotations[:, order]).as_euler("XYZ", degrees=True)
    rows = np.hstack([motion.translations[:, 0] / INCH, angles.reshape(motion.frames, -1)])
    np.savetxt(path, np.vstack([0 * rows[0], rows]), "%.5f", header=text, comments="")
    return path


@pytest.fixture(scope="module")
def studio(walk, tmp_path_factory):
    """A file of a tall actor with a waving finger, who walks askew and far from the origin."""
    old, hand = walk.skeleton, walk.joint_names.index("left_hand")
    bone = np.float32([[0, 0, -0.08]])
    skeleton = Skeleton(
        (*old.names, "finger"),
        np.append(old.parents, hand),
        np.vstack([old.offsets, bone]),
        np.vstack([old.tips, bone / 2]),
    )
    wave = Rotation.from_euler("x", np.sin(np.arange(walk.frames) / 5)[:, None])
    translations = np.hstack([walk.translations, np.tile(bone, (walk.frames, 1, 1))])
    translations[:, 0] += [3, -2, 0]
    rotations = np.hstack([walk.rotations, wave.as_quat(scalar_first=True)[:, None]])
    motion = Motion(skeleton, walk.fps, translations, rotations)
    motion = change_axes(turned(motion, Rotation.from_euler("z", 1)), np.eye(3), SIZE)
    return write_as_a_studio(motion, tmp_path_factory.mktemp("studio") / "take.bvh")


@pytest.fixture(scope="module")
def studio_store(studio):
    store = ingested(studio, unit=INCH, mirror=True)
    mocaptk.build_index(store)
    return store


def take_of(file, character, unit=None):
    """With no store."""
    motion, found = decode(file, file.read_bytes(), ReadOptions(unit))
    origin = Origin(str(file), "", {}, found.unit, found.up)
    return Take(origin, motion, {character.name: onto(character, motion)}, found.layout)


def test_a_reference_comes_back_as_its_file_was(studio, studio_store, tmp_path):
    out = exported(studio_store, tmp_path / "a.bvh", clip="take")
    assert header(out) == header(studio)
    before, after = pybvh.read_bvh_file(studio), pybvh.read_bvh_file(out)
    assert after.frame_time == pytest.approx(before.frame_time, rel=1e-4)
    assert distance(positions(out, INCH), positions(studio, INCH)) < 0.01
    assert distance(positions(out, INCH)[0], positions(studio, INCH)[0]) < 1e-5
    finger = before.joint_names.index("finger")
    assert np.ptp(before.joint_angles[:, finger]) > 1
    np.testing.assert_allclose(
        after.joint_angles[:, finger], before.joint_angles[:, finger], atol=1e-3
    )


def test_the_poses_decide_the_motion_and_not_the_recording(character, studio, tmp_path):
    take = take_of(studio, character, INCH)
    qpos = take.references[character.name].qpos[:31].copy()
    qpos[:, 7 + character.hinge_names.index("left_elbow")] += 1
    qpos[:, 7 + character.hinge_names.index("right_knee")] += 0.3
    qpos[:, :3] += np.linspace(0, 1, 31)[:, None] * [0.3, 0.2, 0.1]
    write_on_source(take, character, qpos, tmp_path / "a.bvh")
    found, names = positions(tmp_path / "a.bvh", INCH), pybvh.read_bvh_file(studio).joint_names
    assert len(found) == 1 + 61
    played = character.motion(qpos, 30)
    due = played.positions[..., [1, 0, 2]] * [SIZE, -SIZE, SIZE]  # Z-up files face -Y
    for joint, name in enumerate(played.joint_names):
        assert distance(found[1::2, names.index(name)], due[:, joint]) < 0.02, name


def test_a_mirror_image_has_the_same_names_and_steps_with_the_other_foot(
    studio, studio_store, tmp_path
):
    out = exported(studio_store, tmp_path / "a.bvh", clip="take_mirror")
    old, new = (pybvh.read_bvh_file(file).joint_names for file in (studio, out))
    assert sorted(new) == sorted(old)
    left = positions(studio, INCH)[:, old.index("left_foot")]
    assert distance(positions(out, INCH)[:, new.index("right_foot")], left * [-1, 1, 1]) < 0.02


def in_place(walk, sway=0.0):
    translations = walk.translations.copy()
    translations[:, 0, 0] = 0.5
    translations[:, 0, 1] *= sway
    return replace(walk, translations=translations)


@pytest.mark.parametrize(
    "change",
    [
        lambda walk: rerigged(walk, 3),
        lambda walk: turned(walk, Rotation.from_euler("y", 12, degrees=True)),
        lambda walk: in_place(walk, sway=1),
    ],
    ids=["any joint axes", "tilted", "treadmill"],
)
def test_what_retargeting_corrects_is_put_back(walk, tmp_path, change):
    file = saved(change(walk), tmp_path / "in.bvh")
    out = exported(ingested(file), tmp_path / "out.bvh")
    assert distance(positions(out), positions(file)) < 0.015


def test_a_reference_that_was_never_levelled_is_not_tilted_twice(character, walk, tmp_path):
    """The first retargeter left a tilt in."""
    tilted = turned(walk, Rotation.from_euler("x", 12, degrees=True))
    take = take_of(file := saved(tilted, tmp_path / "in.bvh"), character)
    level = take.references[character.name]
    qpos, turn = level.qpos.copy(), Rotation.from_euler("x", 12, degrees=True)
    qpos[:, :3] = turn.apply(qpos[:, :3])
    qpos[:, 3:7] = (turn * rotation(qpos[:, 3:7])).as_quat(scalar_first=True)
    take.references[character.name] = replace(level, qpos=qpos, retargeter=1)
    write_on_source(take, character, qpos, out := tmp_path / "out.bvh")
    assert distance(positions(out), positions(file)) < 0.02


def test_an_in_place_clip_stays_in_place_though_the_character_lags(character, walk, tmp_path):
    file = saved(in_place(walk), tmp_path / "in.bvh")
    take = take_of(file, character)
    qpos = take.references[character.name].qpos.copy()
    assert np.ptp(qpos[:, 0]) > 2
    qpos[:, 0] *= 0.8
    write_on_source(take, character, qpos, out := tmp_path / "out.bvh")
    found, due = positions(out), positions(file)
    np.testing.assert_allclose(found[:, 0, ::2], due[:, 0, ::2], atol=1e-5)
    assert distance(found, due) < 0.01


def test_an_endless_cycle_keeps_the_fingers_in_step(character, studio, tmp_path):
    take = take_of(studio, character, INCH)
    qpos = take.references[character.name].qpos[np.arange(60) % 20 + 10]
    write_on_source(take, character, qpos, tmp_path / "a.bvh", Timing(10, cycle=(10, 30)))
    found = pybvh.read_bvh_file(tmp_path / "a.bvh")
    angles = found.joint_angles[:, found.joint_names.index("finger"), 0]
    assert np.ptp(angles) > 1
    np.testing.assert_allclose(angles[40:], angles[:-40], atol=1e-3)
    assert np.abs(np.diff(angles)).max() < 1.5 * np.ptp(angles) / 10


def test_positions_that_are_added_to_the_offset_stay_so(walk, tmp_path):
    translations = walk.translations.copy()
    translations[:, 0, 2] -= 0.9
    file = saved(replace(walk, translations=translations), tmp_path / "in.bvh")
    file.write_text(re.sub("OFFSET.*", "OFFSET 0 90 0", file.read_text(), count=1))
    out = exported(ingested(file), tmp_path / "out.bvh")
    assert header(out) == header(file)
    assert distance(positions(out), positions(file)) < 0.01


def test_an_animal_comes_back_as_recorded(character, tmp_path):
    file = saved(on_all_fours(character), tmp_path / "dog.bvh")
    out = exported(ingested(file), tmp_path / "out.bvh")
    assert distance(positions(out), positions(file)) < 1e-5


def test_a_run_needs_neither_its_store_nor_the_file(studio, studio_store, tmp_path):
    store, run = shutil.copytree(studio_store, tmp_path / "s.zarr"), tmp_path / "run"
    mocaptk.train("track", run, store=store, clips=["take", "take@1:2"], **ONE_ITERATION)
    shutil.rmtree(store)
    due = positions(studio, INCH)
    whole = positions(exported(run, tmp_path / "a.bvh", clip="take"), INCH)
    part = positions(exported(run, tmp_path / "b.bvh", clip="take@1:2"), INCH)
    # An untrained policy follows only its first few frames. A time range has no T-pose.
    assert distance(whole[:3], due[:3]) < 0.02
    assert distance(part[:2], due[61:63]) < 0.02

    episode = np.load(mocaptk.export(run, tmp_path / "a.npz", clip="take")["out"])["qpos"]
    assert len(whole) == 2 * len(episode)
    np.testing.assert_allclose(whole[1::2, 0, 2], SIZE * episode[:, 2], atol=0.02)
    assert distance(whole[-1], due[len(whole) - 1]) > 0.1


def test_a_slowed_clip_keeps_its_slowed_timing(character, tmp_path):
    qpos = somersault(character, 9.81 * 2 / 3)
    file = saved(character.motion(qpos, 60), tmp_path / "fast.bvh")
    mocaptk.build_index(store := ingested(file))
    mocaptk.train("track", tmp_path / "run", store=store, **ONE_ITERATION)
    said = messages(tmp_path / "run", "--out", tmp_path / "a.bvh")
    assert "slowed to 1/1.6 of its speed" in said

    take, times = take_of(file, character), np.arange(57) / 2
    reference = take.references[character.name].qpos
    slow = np.stack([np.interp(times, range(len(reference)), each) for each in reference.T], 1)
    write_on_source(take, character, slow, tmp_path / "b.bvh", Timing(slowdown=2))
    assert pybvh.read_bvh_file(tmp_path / "b.bvh").frame_time == pytest.approx(1 / 60, rel=1e-4)
    assert distance(positions(tmp_path / "b.bvh")[::2], positions(file)[:57]) < 0.03


def test_a_released_store_has_its_skeletons_and_a_released_run_has_none(tmp_path):
    folder = support.unpack(support.FIRST_FORMAT, tmp_path)
    store, run, out = folder / "store.zarr", folder / "track", tmp_path / "a.bvh"
    assert "ingest the file into a new store" in messages(store, "--out", out)
    recorded = mocaptk.open_store(store).motion(support.WALK)
    assert distance(mocaptk.read_motion(out).positions, recorded.positions) < 0.01

    with pytest.raises(InputError, match=r"kept no source skeletons.*--skeleton character"):
        exported(run, tmp_path / "b.bvh")
    assert not (tmp_path / "b.bvh").exists()
    exported(run, tmp_path / "b.bvh", store=store, clip=support.WALK)
    assert mocaptk.read_motion(tmp_path / "b.bvh").fps == recorded.fps


def test_a_released_run_takes_its_skeleton_from_its_store_until_that_is_refreshed(
    walk, walk_file, tmp_path
):
    folder = support.unpack(support.FIRST_FORMAT, tmp_path)
    store, run = folder / "store.zarr", folder / "track"
    settings = run / "settings.toml"
    settings.write_text(settings.read_text().replace(support.plan(run)["store"], store.as_posix()))
    found = mocaptk.read_motion(exported(run, tmp_path / "a.bvh", seconds=0.2))
    assert (found.joint_names, found.fps) == (walk.joint_names, walk.fps)

    file = support.unpack(support.METHODS, tmp_path / "methods") / "files" / walk_file.name
    mocaptk.ingest(file, store, refresh=True)
    with pytest.raises(InputError, match=r"no longer has synthetic_walk as it was.*--store"):
        exported(run, tmp_path / "b.bvh")


@pytest.mark.parametrize(
    ("name", "skeleton", "cause"),
    [("a.npz", "source", "is for .bvh and .glb"), ("a.bvh", "own", "source or character")],
)
def test_a_wrong_use_is_refused(store, tmp_path, name, skeleton, cause):
    with pytest.raises(InputError, match=cause):
        mocaptk.export(store, tmp_path / name, clip="synthetic_walk", skeleton=skeleton)


@pytest.mark.parametrize("name", ["cmu/02_01", "bvh/mixamo/backflip_mxm", "bvh/makehuman/walk1"])
def test_real_rigs_come_back_within_4_cm(data, tmp_path, name):
    file = shutil.copy(data / f"{name}.bvh", tmp_path / "in.bvh")
    out = exported(store := ingested(file), tmp_path / "out.bvh")
    unit = mocaptk.open_store(store).entry("in").origin.unit
    assert header(out) == pytest.approx(header(file), abs=2e-3)
    assert distance(positions(out, unit), positions(file, unit)) < 0.04
