"""Motion in a robot's joint angles, into a store and out again."""

import pickle
import shutil

import mujoco
import numpy as np
import pytest
from legged import FPS, HEIGHT, SPEED, as_qpos, gait, write_robot
from scipy.spatial.transform import Rotation

import mocaptk
from helpers import ROBOT, replay_error
from mocaptk.evaluation import motion_metrics
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.stages.inspect import inspect

ROWS = gait(yaw=0.5)


@pytest.fixture(scope="module")
def beetle(tmp_path_factory):
    return write_robot(tmp_path_factory.mktemp("robot"))


@pytest.fixture
def ingest(beetle, tmp_path):
    def into_store(path, robot=beetle, **options):
        return mocaptk.ingest(path, tmp_path / "store", robot=robot, workers=1, **options)

    return into_store


def write(path, rows, fps=FPS, loops=False):
    if path.suffix == ".csv":
        np.savetxt(path, rows, delimiter=",")
    elif path.suffix == ".npz":
        np.savez(path, qpos=as_qpos(rows), fps=fps)
    elif path.stem == "mimickit":
        frames = np.hstack([rows[:, :3], Rotation.from_quat(rows[:, 3:7]).as_rotvec(), rows[:, 7:]])
        path.write_bytes(
            pickle.dumps({"loop_mode": int(loops), "fps": fps, "frames": frames.tolist()})
        )
    else:
        parts = {"root_pos": rows[:, :3], "root_rot": rows[:, 3:7], "dof_pos": rows[:, 7:]}
        path.write_bytes(pickle.dumps({"fps": fps, "local_body_pos": None, **parts}))
    return path


def reference(folder, name):
    return mocaptk.open_store(folder / "store").reference(name)


def messages(result, kind="warnings"):
    return " ".join(each["message"] for each in result[kind])


def lowest_paws(path, qpos):
    """By MuJoCo, on the maker's file."""
    model = mujoco.MjModel.from_xml_path(str(path))
    data, paws, heights = mujoco.MjData(model), model.geom_priority == 1, []
    for data.qpos in qpos:
        mujoco.mj_kinematics(model, data)
        heights.append((data.geom_xpos[paws, 2] - model.geom_size[paws, 0]).min())
    return np.array(heights)


@pytest.mark.parametrize("name", ["clip.csv", "gmr.pkl", "mimickit.pkl", "clip.npz"])
def test_a_clean_clip_keeps_its_poses(ingest, tmp_path, name):
    path = write(tmp_path / name, ROWS)
    assert ingest(path) == {"stored": [path.stem], "unchanged": [], "refused": [], "warnings": []}
    clip = reference(tmp_path, path.stem)
    assert (clip.fps, clip.frames) == (50, 61)
    assert np.allclose(clip.qpos[::5], as_qpos(ROWS)[::3], atol=1e-6)
    assert clip.contacts[[7, 22]].tolist() == [[1, 0, 0, 1], [0, 1, 1, 0]]
    assert ingest(path)["unchanged"] == [path.stem]
    assert inspect(path, ReadOptions(), None)["joints"] == 8


@pytest.mark.parametrize(
    ("save", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
        (lambda text: text.replace(",", ";").replace(".", ","), "utf-16"),
        (lambda text: "# a comment\n\n" + text.replace("\n", ",\n"), "ascii"),
        (lambda text: ",".join(map(str, range(15))) + "\n" + text.replace(",", ", "), "ascii"),
        (lambda text: text.replace(",", " "), "ascii"),
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(ingest, tmp_path, save, encoding):
    path = write(tmp_path / "clip.csv", ROWS)
    path.write_bytes(save(path.read_text()).encode(encoding))
    assert ingest(path)["stored"]
    assert np.allclose(reference(tmp_path, "clip").qpos[::5], as_qpos(ROWS)[::3], atol=1e-6)


def test_a_header_that_names_the_joints_gives_their_order(ingest, tmp_path):
    names = [f"{joint}{leg}" for leg in range(4) for joint in ("hip", "knee")][::-1]
    rows, header = np.hstack([ROWS[:, :7], ROWS[:, :6:-1]]), ",".join([*"xyzabcd", *names])
    np.savetxt(tmp_path / "clip.csv", rows, delimiter=",", header=header, comments="")
    ingest(tmp_path / "clip.csv")
    assert np.allclose(reference(tmp_path, "clip").qpos[::5], as_qpos(ROWS)[::3], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "rows", "cause"),
    [
        ("a.csv", ROWS[:, :-1], "14 columns, for the root and 7 joints, but beetle needs 15"),
        ("mimickit.pkl", gait(6), "18 columns, for the root and 12 joints, but beetle needs 14"),
        ("a.csv", np.c_[np.arange(len(ROWS)) + 2, ROWS], "not a quaternion, but 5 to 8 are"),
        ("a.csv", as_qpos(ROWS), "in the order w x y z"),
        ("a.csv", as_qpos(gait(yaw=np.pi)), "in the order w x y z"),
        ("gmr.pkl", as_qpos(gait(yaw=1.5)), "in the order w x y z"),
        ("a.npz", ROWS[:, [0, 1, 2, 4, 5, 6, 3, *range(7, 15)]], "in the order x y z w"),
        ("gmr.pkl", ROWS * np.repeat([1, 2, 1], [3, 4, 8]), "has a length of 2"),
        ("a.csv", np.c_[ROWS[:, :7], np.degrees(ROWS[:, 7:])], "in degrees"),
        ("a.csv", np.c_[ROWS[:, :7], ROWS[:, :6:-1]], "another order or for another robot"),
        ("a.csv", ROWS * np.repeat([100, 1], [3, 12]), "Give --unit cm"),
        ("a.csv", ROWS * np.repeat([1000, 1], [3, 12]), "Give --unit mm"),
        ("a.csv", np.where(ROWS[4, 0] == ROWS, np.nan, ROWS), "line 5: column 1 is 'nan'"),
    ],
)
def test_a_misread_clip_is_refused_with_the_cause(ingest, tmp_path, name, rows, cause):
    result = ingest(write(tmp_path / name, rows))
    assert not result["stored"]
    assert name in messages(result, "refused")
    assert cause in messages(result, "refused")


def test_another_joint_order_is_refused_where_the_feet_show_it(ingest, data, tmp_path):
    dance = np.loadtxt(data / "robots/motions/g1_dance1_subject2.csv", delimiter=",")
    swapped = [*range(6, 12), *range(6), *range(12, 29)]
    isaac = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11]
    isaac += [17, 24, 18, 25, 19, 26, 20, 27, 21, 28]
    for name, rows, joints in ("a", dance[600:900], swapped), ("b", dance[150:240], isaac):
        write(tmp_path / f"{name}.csv", np.c_[rows[:, :7], rows[:, 7:][:, joints]])
    first, second = ingest(tmp_path, data / "robots/g1/g1_capsules.xml")["refused"]
    assert "left and right legs must be swapped" in first["message"]
    assert "breadth-first order" in second["message"]


def test_a_header_gives_the_order_though_its_names_are_not_exact(ingest, tmp_path):
    names = [f"dof_{joint}_{leg}" for leg in (1, 0, 3, 2) for joint in ("Hip", "Knee")]
    rows = ROWS[:, [*range(7), 9, 10, 7, 8, 13, 14, 11, 12]]
    for file, last in ("a.csv", names[-1]), ("b.csv", "ankle"):
        header = ",".join([*"xyzijkw", *names[:-1], last])
        np.savetxt(tmp_path / file, rows, delimiter=",", header=header)
    assert "does not name knee2" in messages(ingest(tmp_path), "refused")
    assert np.allclose(reference(tmp_path, "a").qpos[::5], as_qpos(ROWS)[::3], atol=1e-6)


def test_beyondmimics_npz_is_refused_with_the_cure(ingest, tmp_path):
    np.savez(path := tmp_path / "a.npz", joint_pos=ROWS[:, 7:], body_quat_w=ROWS[:, None, 3:7])
    assert "Give the CSV" in messages(ingest(path), "refused")


def test_a_robot_on_its_back_or_its_side_is_no_misreading(ingest, tmp_path):
    for name, roll, height in ("back", np.pi, 0.05), ("side", np.pi / 2, 0.175):
        rows = np.tile(gait()[0], (9, 1))
        rows[:, 2], rows[:, 3:7] = height, Rotation.from_euler("x", roll).as_quat()
        assert ingest(write(tmp_path / f"{name}.csv", rows))["stored"] == [name]
        assert np.allclose(reference(tmp_path, name).qpos[:, 2], height, atol=0.004)


def test_unit_and_fps_say_how_a_csv_was_saved(ingest, tmp_path):
    ingest(write(tmp_path / "a.csv", ROWS * np.repeat([100, 1], [3, 12])), unit="cm", fps=50)
    assert np.allclose(reference(tmp_path, "a").qpos, as_qpos(ROWS), atol=1e-6)


def test_other_tables_in_a_folder_are_passed_over(ingest, tmp_path):
    (folder := tmp_path / "clips").mkdir()
    write(folder / "trot.csv", ROWS)
    (folder / "index.csv").write_text('file,description\ntrot.csv,"slow, on 4 legs"\n')
    (folder / "path.csv").write_text("x,y\n0,0\n1,2\n")
    (folder / "empty.csv").touch()
    assert ingest(folder) == {"stored": ["trot"], "unchanged": [], "refused": [], "warnings": []}
    assert "not a robot's motion" in messages(ingest(folder / "index.csv"), "refused")


@pytest.mark.parametrize("name", ["a.csv", "gmr.pkl", "mimickit.pkl", "a.npz"])
def test_without_a_robot_the_cure_is_to_give_one(ingest, tmp_path, name):
    assert "--robot" in messages(ingest(write(tmp_path / name, ROWS), robot=None), "refused")


@pytest.mark.parametrize("lift", [-0.04, 0.25])
def test_a_clip_is_put_on_the_floor(ingest, beetle, tmp_path, lift):
    result = ingest(write(tmp_path / "a.csv", ROWS + lift * np.eye(15)[2]))
    assert "put on the floor" in messages(result)
    qpos = reference(tmp_path, "a").qpos
    assert np.allclose(qpos[:, 2], HEIGHT, atol=0.002)
    assert -1e-6 < lowest_paws(beetle, qpos).min() < 1e-3
    assert np.allclose(qpos[::5, 7:], ROWS[::3, 7:], atol=1e-6)


def test_a_clip_is_held_to_the_limits(ingest, tmp_path):
    rows = ROWS.copy()
    rows[12:15, 8] = np.radians(-160)
    assert "limits of knee0, by up to 10.0 degrees at 0.4 s" in messages(
        ingest(write(tmp_path / "a.csv", rows))
    )
    assert reference(tmp_path, "a").qpos[:, 8].min() == pytest.approx(np.radians(-150))


def test_a_loop_is_repeated_with_its_travel(ingest, beetle, tmp_path):
    path = write(tmp_path / "mimickit.pkl", gait(seconds=0.6, yaw=0.5), loops=True)
    assert "repeated to 20 s" in messages(ingest(path))
    qpos = reference(tmp_path, "mimickit").qpos
    assert np.allclose(qpos[::5], as_qpos(gait(seconds=20, yaw=0.5))[::3], atol=1e-5)
    assert np.hypot(*qpos[-1, :2]) == pytest.approx(20 * SPEED)
    (tmp_path / "short.toml").write_text(f"model = '{beetle}'\nloop_seconds = 3")
    ingest(path, robot=tmp_path / "short.toml")
    assert reference(tmp_path, "mimickit").frames == 151


def test_a_mirror_image_swaps_the_sides(ingest, tmp_path):
    ingest(write(tmp_path / "a.csv", ROWS), mirror=True)
    store = mocaptk.open_store(tmp_path / "store")
    one, other = (store.character.place(store.reference(n).qpos) for n in ("a", "a_mirror"))
    partners = [0, 3, 4, 1, 2, 7, 8, 5, 6]
    assert np.allclose(one.positions[:, partners] * (1, -1, 1), other.positions, atol=1e-6)
    assert np.allclose(one.clearance[:, partners], other.clearance, atol=1e-6)


@pytest.mark.parametrize("suffix", [".csv", ".pkl", ".npz"])
def test_an_export_is_the_clip_again(ingest, tmp_path, suffix):
    """The root's frame is turned in this file, and so is not the character's."""
    robot = write_robot(tmp_path, 4, ('pos="0 0 0.4"', 'pos="0 0 0.4" euler="0 0 30"'))
    ingest(source := write(tmp_path / "a.csv", ROWS), robot)
    mocaptk.export(tmp_path / "store", out := tmp_path / f"b{suffix}")
    if suffix == ".csv":
        assert np.allclose(np.loadtxt(out, delimiter=","), ROWS, atol=0.01)
    elif suffix == ".pkl":
        saved = pickle.loads(out.read_bytes())
        rows = np.hstack([saved[key] for key in ("root_pos", "root_rot", "dof_pos")])
        assert saved["fps"] == 50
        assert np.allclose(rows[::5], ROWS[::3], atol=1e-6)
        assert b"numpy._core" not in out.read_bytes()
    assert not ingest(out, robot)["refused"]
    assert np.allclose(*(reference(tmp_path, name).qpos for name in "ab"), atol=0.01)
    with pytest.raises(mocaptk.InputError, match="recording that a was ingested from"):
        mocaptk.export(tmp_path / "store", source, clip="a")


def test_a_recording_is_retargeted_onto_a_humanoid_robot_only(ingest, walk_file, store, tmp_path):
    assert "beetle is not a humanoid" in messages(ingest(walk_file), "refused")
    assert ingest(walk_file, ROBOT)["stored"]
    mocaptk.export(tmp_path / "store", tmp_path / "walk.csv")
    rows, motion = np.loadtxt(tmp_path / "walk.csv", delimiter=","), mocaptk.read_motion(walk_file)
    assert len(rows) / 30 == pytest.approx(motion.frames / motion.fps, abs=0.05)
    assert ingest(tmp_path / "walk.csv", "robot")["stored"] == ["walk"]
    with pytest.raises(mocaptk.InputError, match="default is not a robot"):
        mocaptk.export(store, tmp_path / "walk.pkl", clip=walk_file.stem)
    with pytest.raises(mocaptk.InputError, match="only one of them"):
        ingest(walk_file, character=ROBOT)


def test_a_run_needs_neither_the_robots_files_nor_the_store(ingest, tmp_path):
    (folder := tmp_path / "maker").mkdir()
    hidden = '<geom type="capsule"', '<geom group="3" type="capsule"'
    ingest(write(folder / "a.csv", gait(6)), write_robot(folder, 6, hidden))
    store, run = tmp_path / "store", tmp_path / "run"
    mocaptk.build_index(store, workers=1)
    assert len(inspect(store, ReadOptions(), None)["robot"]["feet"]) == 6
    mocaptk.train("mimic", run, store=store, samples=1, settings={"hidden": [8]})
    shutil.rmtree(folder)
    shutil.rmtree(store)
    assert mocaptk.evaluate(run, strict=True, episodes=1)["episode_seconds"] > 0.2
    mocaptk.export(run, tmp_path / "episode.npz")
    assert replay_error(np.load(tmp_path / "episode.npz")) < 1e-6
    mocaptk.export(run, tmp_path / "episode.bvh", skeleton="source")
    assert len(mocaptk.read_motion(tmp_path / "episode.bvh").joint_names) == 13
    mocaptk.export_video(run, tmp_path / "episode.png", seconds=0.1)
    assert (tmp_path / "episode.png").stat().st_size


def test_the_go2s_clips_are_grounded_and_limited(ingest, data, tmp_path):
    model = data / "robots/go2/go2.xml"
    result = ingest(data / "robots/motions/go2_walk0.pkl", model)
    assert "joint limits" in messages(result)
    heights = lowest_paws(model, reference(tmp_path, "go2_walk0").qpos)
    assert heights.min() > -1e-6
    assert np.median(heights) < 0.005


def test_a_trots_cadence_counts_the_feet_that_hover_in_its_file(ingest, data, tmp_path):
    """The Go2's front feet stay 12 to 25 mm up. Each of its four lands once in 16 frames of 30."""
    ingest(data / "robots/motions/go2_trot.pkl", data / "robots/go2/go2.xml")
    robot, trot = mocaptk.open_store(tmp_path / "store").character, reference(tmp_path, "go2_trot")
    cadence = motion_metrics.gait(robot, trot.qpos, trot.qvel, trot.contacts)["cadence"]
    assert np.mean(cadence) == pytest.approx(4 * 30 / 16, rel=0.02)
