import io
import pickle

import gymnasium as gym
import h5py
import minari
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer
from numpy.testing import assert_array_equal

from mocaptk import InputError, read_motion
from mocaptk.formats import NotMotionError
from mocaptk.formats.demos.minari_writer import write_episodes
from mocaptk.formats.demos.reader import decode_episodes, holds_episodes
from mocaptk.motion.episode import Episode

STEPS = np.arange(12.0).reshape(6, 2)
STABLE = {"obs": STEPS, "actions": STEPS, "episode_starts": np.arange(6) % 4 == 0}
IMITATION = {"obs": np.ones((8, 2)), "acts": STEPS, "indices": [4]}
D4RL = {"observations": STEPS, "actions": STEPS, "terminals": np.arange(6) == 1}


def read(path):
    content = path.read_bytes()
    assert holds_episodes(path, content)
    return decode_episodes(path, content)


def refusal(path, cause):
    with pytest.raises(InputError) as caught:
        read(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert cause in str(caught.value).replace(str(path), "")
    return caught.value


def joined(arrays):
    return np.concatenate(list(arrays))


def objects(*items):
    return np.fromiter(items, object, len(items))


def endings(demonstration):
    return [(each.steps, each.terminated, each.truncated) for each in demonstration.episodes]


@pytest.fixture
def npz(tmp_path):
    def write(fields):
        np.savez(tmp_path / "a.npz", **{k: v for k, v in fields.items() if v is not None})
        return tmp_path / "a.npz"

    return write


@pytest.fixture
def hdf5(tmp_path):
    def write(fields):
        with h5py.File(tmp_path / "a.hdf5", "w") as file:
            file.update({key: value for key, value in fields.items() if value is not None})
        return tmp_path / "a.hdf5"

    return write


def test_baselines_her(data):
    path = data / "demos/her/fetch_pick_and_place.npz"
    found, raw = read(path), dict(np.load(path, allow_pickle=True))
    assert (found.layout, found.warnings) == ("baselines HER", [])
    assert set(endings(found)) == {(50, False, True), (52, False, True)}
    for episode, obs, acs, info in zip(
        found.episodes, raw["obs"], raw["acs"], raw["info"], strict=True
    ):
        assert_array_equal(episode.actions, acs)
        assert_array_equal(episode.infos["is_success"], [step["is_success"] for step in info])
        for key in ("observation", "achieved_goal", "desired_goal"):
            assert_array_equal(episode.observations[key], [step[key] for step in obs])


@pytest.mark.parametrize(("name", "shape"), [("cartpole", ()), ("pendulum", (1,))])
def test_stable_baselines(data, name, shape):
    path = data / f"demos/stable_baselines/expert_{name}.npz"
    episodes, raw = read(path).episodes, np.load(path)
    assert_array_equal(joined(e.observations["observation"] for e in episodes), raw["obs"])
    assert_array_equal(joined(e.actions for e in episodes), raw["actions"].reshape(-1, *shape))
    np.testing.assert_allclose([e.rewards.sum() for e in episodes], raw["episode_returns"], 1e-5)


def test_imitation(data):
    path = data / "demos/imitation/pendulum_final.npz"
    found, raw = read(path), np.load(path)
    assert endings(found) == [(200, False, False)] * 56
    observations = [each.observations["observation"] for each in found.episodes]
    assert_array_equal(observations, raw["obs"].reshape(56, 201, 3))
    assert_array_equal(joined(each.actions for each in found.episodes), raw["acts"])
    assert_array_equal(joined(each.rewards for each in found.episodes), raw["rews"])


def test_d4rl(data):
    path = data / "demos/d4rl_style/guda_trajectories.hdf5"
    found = read(path)
    assert endings(found) == [(2000, True, False)] * 10
    observations = [each.observations["observation"] for each in found.episodes]
    with h5py.File(path) as raw:
        assert_array_equal(joined(rows[:-1] for rows in observations), raw["observations"])
        assert_array_equal(joined(rows[1:] for rows in observations), raw["next_observations"])
        assert_array_equal(joined(each.actions for each in found.episodes), raw["actions"])


def test_robomimic(data):
    path = data / "demos/isaaclab_robomimic/annotated_dataset.hdf5"
    found = read(path)
    assert (found.env, len(found.episodes)) == ("Isaac-Reach-Indy7-IK-Rel-Mimic-v0", 8)
    with h5py.File(path) as raw:
        for number, episode in enumerate(found.episodes):
            demo = raw[f"data/demo_{number}"]
            assert_array_equal(episode.actions, demo["actions"])
            assert (len(episode.observations), len(episode.infos)) == (9, 4)
            for key, rows in episode.observations.items():
                assert_array_equal(rows, demo["obs"][key])


def test_robosuite_has_no_observations(data):
    refusal(data / "demos/robosuite/wipe_panda_demo.hdf5", "'data/demo_1/obs' is missing")


@pytest.mark.parametrize("lengths", [(3, 3), (3, 5)])
def test_baselines_gail(npz, lengths):
    stack = np.array if lengths[0] == lengths[1] else lambda parts: objects(*parts)
    obs, acs, rews = ([STEPS[:n, part] for n in lengths] for part in (slice(2), slice(1), 1))
    found = read(npz({"obs": stack(obs), "acs": stack(acs), "rews": stack(rews), "ep_rets": [1]}))
    assert found.layout == "baselines GAIL"
    np.testing.assert_equal(
        [(e.observations["observation"], e.actions, e.rewards) for e in found.episodes],
        list(zip(obs, acs, rews, strict=True)),
    )


def test_imitation_ends_by_its_infos(npz):
    infos = [{"a": {"b": step}, "note": "text"} for step in range(6)]
    infos[1]["TimeLimit.truncated"], infos[3]["TimeLimit.truncated"] = False, True
    fields = {"obs": np.ones((9, 2)), "indices": [2, 4], "terminal": [True, True, False]}
    found = read(npz(IMITATION | fields | {"infos": objects(*infos)}))
    assert endings(found) == [(2, True, False), (2, False, True), (2, False, True)]
    np.testing.assert_equal(found.episodes[1].infos, {"a/b": [2, 3]})
    assert "'infos/note'" in found.warnings[0]


def test_d4rl_ends_at_flags_and_at_jumps(hdf5):
    following = STEPS + 2
    following[4] = -1
    fields = {"timeouts": np.arange(6) == 3, "infos/goal": STEPS, "next_observations": following}
    found = read(hdf5(D4RL | fields))
    assert endings(found) == [(2, True, False), (2, False, True), *[(1, False, False)] * 2]
    assert_array_equal(found.episodes[2].observations["observation"], [STEPS[4], [-1, -1]])
    assert_array_equal(found.episodes[1].infos["goal"], STEPS[2:4])
    assert len(read(hdf5(D4RL)).episodes[0].observations["observation"]) == 2


def test_robomimic_is_in_numeric_order_with_final_observations(hdf5):
    fields = {}
    for n in (10, 2):
        demo = {"obs/x": STEPS, "next_obs/x": STEPS + n, "actions": STEPS}
        demo["dones"] = np.arange(6) == n + 3
        fields |= {f"data/demo_{n}/{key}": value for key, value in demo.items()}
    found = read(hdf5(fields))
    assert endings(found) == [(6, True, False), (6, False, False)]
    assert_array_equal(found.episodes[1].observations["x"], [*STEPS, STEPS[-1] + 10])


@pytest.mark.filterwarnings("ignore")
def test_minari_as_its_own_package_writes_it(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    box, picture = gym.spaces.Box(-99, 99, (2,)), gym.spaces.Box(0, 255, (32, 32, 3), np.uint8)
    space = gym.spaces.Dict(goal=box, arm=gym.spaces.Dict(angles=box), camera=picture)
    buffers = [
        EpisodeBuffer(
            observations={
                "goal": STEPS[: n + 1],
                "arm": {"angles": -STEPS[: n + 1]},
                "camera": np.zeros((n + 1, 32, 32, 3), np.uint8),
            },
            actions=np.arange(n) % 2,
            rewards=list(STEPS[:n, 0]),
            terminations=[False] * (n - 1) + [n == 1],
            truncations=[False] * (n - 1) + [n == 2],
            infos={"time": np.arange(n + 1)},
        )
        for n in [1, 2, 3, 4] * 3
    ]
    theirs = minari.create_dataset_from_buffers(
        "pole/expert-v0", buffers, env="CartPole-v1", observation_space=space
    )
    found = read(tmp_path / "pole/expert-v0/data/main_data.hdf5")
    assert (found.layout, found.env) == ("Minari", "CartPole-v1")
    assert endings(found) == [(n, n == 1, n == 2) for n in [1, 2, 3, 4] * 3]
    assert "'camera'" in found.warnings[0]
    for ours, other in zip(found.episodes, theirs, strict=True):
        seen = other.observations
        wanted = {"goal": seen["goal"], "arm/angles": seen["arm"]["angles"]}
        np.testing.assert_equal(ours.observations, wanted)
        np.testing.assert_equal((ours.actions, ours.rewards), (other.actions, other.rewards))
        assert_array_equal(ours.infos["time"], other.infos["time"][1:])


@pytest.mark.filterwarnings("ignore")
def test_minari_reads_what_is_written(tmp_path):
    box = gym.spaces.Box(-99, 99, (2,))
    storage = minari.dataset.minari_storage.MinariStorage.new(tmp_path, box, box)
    episode = Episode({"observation": STEPS}, STEPS[1:], STEPS[1:, 0], truncated=True)
    (tmp_path / "main_data.hdf5").write_bytes(write_episodes([episode], None))
    (theirs,) = storage.get_episodes([0])
    np.testing.assert_equal((theirs["observations"], theirs["actions"]), (STEPS, STEPS[1:]))
    assert theirs["truncations"].tolist() == [False] * 4 + [True]


def test_content_decides_and_not_the_suffix(npz, hdf5, tmp_path):
    assert read(npz(STABLE).rename(tmp_path / "a.h5")).layout == "stable-baselines"
    assert read(hdf5(D4RL).rename(tmp_path / "a.dat")).layout == "D4RL"
    with pytest.raises(InputError, match="demonstrations"):
        read_motion(npz(STABLE))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (STABLE | {"actions": None}, "no actions: the field 'actions' is missing"),
        (STABLE | {"obs": None}, "no observations: the field 'obs' is missing"),
        (STABLE | {"obs": STEPS[:5]}, "'obs' has shape (5, 2) and 'actions' (6, 2)"),
        (STABLE | {"obs": np.where(STEPS == 11, np.nan, 0)}, "1, 'observation' is NaN"),
        (STABLE | {"rewards": np.full(6, np.inf)}, "'rewards' is NaN or infinite at step 0"),
        (STABLE | {"obs": np.array(["a.jpg"] * 6)}, "'observation' is not numbers"),
        (STABLE | {"actions": 1.0}, "'actions' is a single value"),
        ({key: value[:0] for key, value in STABLE.items()}, "no episodes"),
        (IMITATION | {"indices": [6]}, "'indices' does not rise"),
        (IMITATION | {"obs": STEPS}, "needs 8 rows"),
        ({"obs": STEPS[None]}, "'acs' is missing"),
        ({"obs": STEPS, "acs": STEPS}, "not (episodes, steps, values)"),
        ({"obs": STEPS[None], "acs": STEPS[None, :3]}, "shape (6, 2) and 'actions' (3, 2)"),
        ({"obs": objects(STEPS, STEPS[:, :1]), "acs": [STEPS] * 2}, "in episode 0 it is (2,)"),
        ({"obs": [STEPS[:2]], "acs": objects([[1.0], [1.0, 2.0]])}, "'acs[0]' is not numbers"),
        ({"obs": objects([np.zeros(2**17)] * 2**12), "acs": [STEPS]}, "over the limit"),
        ({"obs": objects(pickle.Unpickler), "acs": [STEPS]}, "not run"),
        (dict.fromkeys(STABLE, np.ones(100_001, bool)), "limit of 100000 episodes"),
    ],
)
def test_a_bad_archive_is_refused(npz, fields, cause):
    refusal(npz(fields), cause)


def test_a_list_that_holds_itself_is_refused(npz):
    loop = []
    loop.append(loop)
    refusal(npz({"obs": objects(loop), "acs": [STEPS]}), "cycle")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (D4RL | {"actions": None}, "'actions' is missing"),
        (D4RL | {"observations": None}, "'observations' is missing"),
        (D4RL | {"rewards": np.ones(5)}, "'rewards' has shape (5,) and 'actions' (6, 2)"),
        (D4RL | {"next_observations": STEPS[:, :1]}, "shape (2, 2) and the next (2, 1)"),
        (D4RL | {"terminals": np.full(6, np.nan)}, "'terminals' is not one 0 or 1"),
        ({key: value[:0] for key, value in D4RL.items()}, "no episodes"),
        (D4RL | {"infos/x": h5py.ExternalLink("other.hdf5", "x")}, "'infos/x' is a link"),
        (D4RL | {"infos/x": h5py.SoftLink("/infos")}, "cycle"),
        ({"episode_0/observations": STEPS, "episode_0/actions/x": STEPS}, "not one array"),
        ({"data/demo_0/obs/x": STEPS[:0], "data/demo_0/actions": STEPS[:0]}, "is empty"),
    ],
)
def test_a_bad_hdf5_file_is_refused(hdf5, fields, cause):
    refusal(hdf5(fields), cause)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shape": (2**40, 4), "chunks": (1, 4)}, "over the limit"),
        ({"shape": (2**40, 0)}, "over the limit"),
        ({"shape": (6, 2), "maxshape": (None, 2), "chunks": (2**27, 2)}, "over the limit"),
        ({"shape": (6, 2), "external": [("other.bin", 0, 96)]}, "another file"),
        (None, "another file"),
    ],
)
def test_what_a_dataset_declares_is_not_trusted(hdf5, options, cause):
    path = hdf5(D4RL | {"actions": None})
    with h5py.File(path, "a") as file:
        if options:
            file.create_dataset("actions", dtype="f8", **options)
        else:
            layout = h5py.VirtualLayout((6, 2), "f8")
            layout[:] = h5py.VirtualSource("other.hdf5", "x", (6, 2))
            file.create_virtual_dataset("actions", layout)
    refusal(path, cause)


def test_a_cut_file_is_refused(hdf5):
    path, archive = hdf5(D4RL), io.BytesIO()
    np.savez(archive, **STABLE)
    for content in (path.read_bytes(), archive.getvalue()):
        for end in range(0, len(content), 199):
            path.write_bytes(content[:end])
            refusal(path, "")


def test_other_hdf5_data_may_be_passed_over(hdf5):
    assert isinstance(refusal(hdf5({"data": STEPS}), "no episodes"), NotMotionError)
