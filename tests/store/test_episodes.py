import shutil
import subprocess
import sys

import numpy as np
import pytest
import xarray
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import mocaptk
from helpers import ROBOT, contents, saved
from mocaptk import InputError
from mocaptk.cli.output import catalogue
from mocaptk.formats.demos.minari_writer import write_episodes
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.motion.episode import Episode
from mocaptk.stages.inspect import inspect
from mocaptk.stages.remove import remove

KEYS = [["observation"], ["observation", "desired_goal", "achieved_goal"], ["a/b", "zarr.json"]]


def made_up(lengths=(3, 1, 5), keys=KEYS[0], discrete=False, rewarded=True, seed=0):
    random = np.random.default_rng(seed)
    return [
        Episode(
            {key: random.random((n + random.integers(2), 2, 3), "f4") for key in keys},
            random.integers(5, size=n) if discrete else random.normal(0, 3, (n, 1)),
            random.random(n) if rewarded else None,
            *(random.random(2) < 0.5).tolist(),
            {"is_success": random.random(n) < 0.5, "x/y": np.full((n, 2), np.nan)},
        )
        for n in lengths
    ]


def written(path, episodes=None, env=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(write_episodes(episodes or made_up(), env))
    return path


def types(episode):
    arrays = episode.observations | episode.infos | {"": episode.actions}
    return {key: array.dtype for key, array in arrays.items()}


@settings(max_examples=8)
@given(
    st.builds(
        made_up,
        st.lists(st.integers(1, 9), min_size=1, max_size=12),
        st.sampled_from(KEYS),
        st.booleans(),
        st.booleans(),
        st.integers(0, 99),
    )
)
def test_ragged_episodes_come_back_exactly(tmp_path_factory, episodes):
    folder = tmp_path_factory.mktemp("ragged")
    report = mocaptk.ingest(written(folder / "a.hdf5", episodes), folder / "s")
    assert report == {"stored": ["a"], "unchanged": [], "refused": [], "warnings": []}
    for ours, theirs in zip(mocaptk.open_store(folder / "s").episodes("a"), episodes, strict=True):
        np.testing.assert_equal(vars(ours), vars(theirs))
        assert types(ours) == types(theirs)


@pytest.mark.filterwarnings("error")
def test_plain_zarr_reads_it_as_the_docs_say(tmp_path):
    mocaptk.ingest(written(tmp_path / "a.hdf5"), tmp_path / "s")
    root = zarr.open(tmp_path / "s", mode="r")
    assert len(root.members(max_depth=None)) > 10
    group = root[root.attrs["demonstrations"]["a"]]
    number = list(group.attrs["observations"]).index("observation")
    stops = group["observation_rows"][:, number].cumsum()
    parts = np.split(group[f"observations/{number}"][:], stops[:-1])
    np.testing.assert_equal(parts, [each.observations["observation"] for each in made_up()])


def test_repeats_moves_and_changes(tmp_path):
    store = tmp_path / "s"
    mocaptk.ingest(written(tmp_path / "old" / "a.hdf5", env="Reach-v0"), store)
    before, first = contents(store), mocaptk.open_store(store)
    row, version = first.demonstrations.iloc[0], first.demonstration_versions
    assert (row.layout, row.env, row.episodes, row.steps) == ("Minari", "Reach-v0", 3, 9)
    assert mocaptk.ingest(tmp_path / "old", store, fps=9, mirror=True)["unchanged"] == ["a"]
    assert contents(store) == before

    path = shutil.move(tmp_path / "old", tmp_path / "new") / "a.hdf5"
    assert mocaptk.ingest(path, store)["unchanged"] == ["a"]
    assert mocaptk.open_store(store).demonstration_versions == version
    assert mocaptk.ingest(written(path, made_up([2])), store)["stored"] == ["a"]
    assert mocaptk.open_store(store).demonstration_versions != version
    assert len(list(store.glob("episodes-*"))) == 1

    path.write_bytes(path.read_bytes()[:999])
    written(path.with_name("b.h5"))
    report = mocaptk.ingest(path.parent, store)
    assert (report["stored"], [each["path"] for each in report["refused"]]) == (["b"], [str(path)])
    assert mocaptk.open_store(store).demonstrations.steps.tolist() == [2, 9]


def test_minari_datasets_are_named_after_their_folders(tmp_path):
    for task in ("door", "pen"):
        path = written(tmp_path / "in" / task / "expert-v0" / "data" / "main_data.hdf5")
    report = mocaptk.ingest(tmp_path / "in", tmp_path / "s")
    assert report["stored"] == ["expert-v0", "pen_expert-v0"]
    path.with_name("metadata.json").write_text('{"env_spec": "{\\"id\\": \\"Pen-v1\\"}"}')
    assert mocaptk.ingest(tmp_path / "in", tmp_path / "s")["stored"] == ["pen_expert-v0"]
    assert mocaptk.open_store(tmp_path / "s").demonstration("pen_expert-v0")["env"] == "Pen-v1"


def test_a_store_of_only_demonstrations(tmp_path):
    path, store = written(tmp_path / "expert.hdf5"), tmp_path / "s"
    mocaptk.ingest(path, store)
    assert mocaptk.build_index(store)["clips"] == 0
    assert inspect(path, ReadOptions(), None)["actions"] == "float64 (1,)"
    assert "1 demonstration, 3 episodes" in catalogue(inspect(store, ReadOptions(), None))
    with pytest.raises(InputError, match="Did you mean 'expert'"):
        mocaptk.open_store(store).episodes("export")
    next(store.glob("episodes-*/actions/c/0/0")).unlink()
    with pytest.raises(InputError, match="damaged"):
        mocaptk.open_store(store).episodes("expert")

    assert remove(store, ["ex*"]) == {"removed": ["expert"]}
    assert sorted(entry.name for entry in store.iterdir()) == ["root-copy", "zarr.json"]


def test_clips_and_their_character_are_left_alone(walk, tmp_path):
    store = tmp_path / "s"
    mocaptk.ingest(saved(walk.take(slice(20)), tmp_path / "a.bvh"), store, character=ROBOT)
    mocaptk.build_index(store)
    for _ in range(2):
        mocaptk.ingest(written(tmp_path / "x" / "a.hdf5"), store)
    opened = mocaptk.open_store(store)
    assert (opened.names, list(opened.demonstration_versions)) == (["a"], ["x_a"])
    assert (len(opened.characters), mocaptk.build_index(store)["changed"]) == (1, [])
    assert "1 clip," in catalogue(inspect(store, ReadOptions(), None))
    assert remove(store, ["*a"]) == {"removed": ["a", "x_a"]}


def test_h5py_is_imported_only_when_needed():
    code = "import sys, mocaptk.stages.ingest; sys.exit('h5py' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_xarray_opens_every_array(own_store, tmp_path):
    mocaptk.ingest(written(tmp_path / "expert.hdf5"), own_store)
    root = zarr.open(own_store, mode="r")
    arrays = {k: v for k, v in root.members(max_depth=None) if isinstance(v, zarr.Array)}
    tree = xarray.open_datatree(own_store, engine="zarr", consolidated=False)
    assert {key.split("-")[0] for key in arrays} == {"segment", "episodes", "index"}
    for key, array in arrays.items():
        np.testing.assert_array_equal(tree[key].values, array[:], strict=True)
    (segment,) = root.attrs["segments"]
    group = xarray.open_zarr(own_store, group=f"{segment}/references/default", consolidated=False)
    opened = mocaptk.open_store(own_store)
    due = np.concatenate([opened.reference(name).qpos for name in opened.names])
    np.testing.assert_array_equal(group.qpos.transpose("frame", "nq"), due)
