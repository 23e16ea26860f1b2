"""Damage is noticed, each message's cure works, and no writer deletes what is not its own."""

import json
import shlex
import shutil

import numpy as np
import pytest
import zarr
from released.support import FIRST_FORMAT, unpack
from typer.testing import CliRunner

import mocaptk
from helpers import ROBOT, contents, saved
from mocaptk import InputError
from mocaptk.cli.main import app
from mocaptk.stages.remove import remove
from mocaptk.stages.verify import verify
from mocaptk.store.root import editing

SOUND = {"damaged": [], "unchecked": []}


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def follow(message):
    """Run the command that a message ends in."""
    assert invoke(*shlex.split(message.rpartition("run: mocaptk ")[2])).exit_code == 0


@pytest.fixture(scope="module")
def original(walk, tmp_path_factory):
    """A folder of files, and a store of them whose larger arrays have several chunks."""
    folder = tmp_path_factory.mktemp("damage")
    for start, name in enumerate(("a.bvh", "x/a.bvh")):
        saved(walk.take(slice(start, 14)), folder / "in" / name)
    steps = np.arange(8.0).reshape(1, 4, 2)
    np.savez(folder / "in" / "expert.npz", obs=steps, acs=-steps)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mocaptk.store.arrays._CHUNK_BYTES", 6000)
        mocaptk.ingest(folder / "in", folder / "s", mirror=True)
    mocaptk.build_index(folder / "s", settings={"foot_positions": 2})
    return folder


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original / "s", tmp_path / "s")


@pytest.fixture
def released(tmp_path):
    return unpack(FIRST_FORMAT, tmp_path) / "store.zarr"


def held(path, part=""):
    """What a store gives from all its parts, or from the kind of part that is named."""
    store, found = mocaptk.open_store(path), {}
    if not part.startswith(("index", "episodes")):
        for name in store.names:
            motion = store.motion(name)
            found[name] = motion.rotations, motion.translations, vars(store.reference(name))
    if not part.startswith(("index", "segment")):
        found["expert"] = [vars(episode) for episode in store.episodes("expert")]
    if not part.startswith(("episodes", "segment")):
        index = store.index
        found["index"] = index.settings, {name: index.phase(name) for name in index.clips}
    return found


def flip(file, random):
    content = bytearray(file.read_bytes())
    content[random.integers(len(content))] ^= 1 << random.integers(8)
    file.write_bytes(content)


def cut(file, random):
    file.write_bytes(file.read_bytes()[: random.integers(file.stat().st_size)])


def delete(file, random):
    file.rename(file.with_name(".DS_Store"))


def files_of(store):
    return sorted(file for file in store.rglob("*") if file.is_file())


@pytest.mark.parametrize("harm", [flip, cut, delete])
def test_harm_to_any_file_is_found_and_never_gives_wrong_data(copy, harm):
    random = np.random.default_rng(0)
    due = {part.name: held(copy, part.name) for part in copy.iterdir()}
    for file in files_of(copy):
        content, (part, *within) = file.read_bytes(), file.relative_to(copy).parts
        harm(file, random)
        assert [each["part"].split("/")[0] for each in verify(copy)["damaged"]] == [part]
        if part.startswith("index") and len(within) > 1:
            with pytest.raises(InputError, match="mocaptk build-index"):
                mocaptk.open_store(copy).index.array(within[0])
        elif part == "root-copy" or not (len(within) < 2 or is_array(copy / part, within)):
            np.testing.assert_equal(held(copy, part), due[part])
        else:
            with pytest.raises(InputError, match="is damaged"):
                held(copy, part)
        file.write_bytes(content)
    assert verify(copy) == SOUND


def is_array(part, within):
    """Whether a file is an array's, and not that of a group between the part and its arrays."""
    return "c" in within or part.joinpath(*within[:-1], "c").exists()


def test_no_flip_of_the_root_goes_unnoticed(copy):
    random, root = np.random.default_rng(1), copy / "zarr.json"
    content = root.read_bytes()
    for place in [*range(130), *random.integers(len(content), size=100), *range(-40, 0)]:
        changed = bytearray(content)
        changed[place] ^= 1 << random.integers(8)
        root.write_bytes(changed)
        with pytest.raises(InputError, match="run: mocaptk build-index"):
            mocaptk.open_store(copy)


def test_swapped_chunks_are_noticed(copy):
    first, second = (next(copy.glob(f"segment-*/rotations/c/{n}/0")) for n in (0, 1))
    swapped = second.read_bytes(), first.read_bytes()
    first.write_bytes(swapped[0])
    second.write_bytes(swapped[1])
    with pytest.raises(InputError, match="does not match its checksum"):
        mocaptk.open_store(copy).motion("a")


def test_plain_zarr_checks_chunks_and_sees_dimension_names(copy):
    folder = next(copy.glob("segment-*/rotations"))
    assert zarr.open_array(folder).metadata.dimension_names == ("pose", "wxyz")
    flip(folder / "c" / "0" / "0", np.random.default_rng(0))
    with pytest.raises(ValueError, match="checksum"):
        zarr.open_array(folder)[:]


@pytest.mark.parametrize(
    "lost",
    [
        "zarr.json",
        "root-copy",
        "index-*",
        "index-*/phase/c/0/0/0",
        "segment-*",
        "segment-*/rotations/c/1/0",
        "episodes-*/zarr.json",
    ],
)
def test_each_cure_brings_back_what_the_store_held(original, copy, lost):
    entry = next(copy.glob(lost))
    shutil.rmtree(entry) if entry.is_dir() else cut(entry, np.random.default_rng(0))
    result = invoke("verify", copy, "--json")
    (damage,) = json.loads(result.stdout)["damaged"]
    assert result.exit_code == 1
    if lost.startswith(("segment", "episodes")):
        assert "`mocaptk ingest` again" in damage["message"]
        sources = damage["message"].partition("options, on ")[2].partition(". If")[0].split(", ")
        assert not mocaptk.ingest(sources[::-1], copy)["unchanged"]
    else:
        follow(damage["message"])
    assert (verify(copy), invoke("verify", copy).exit_code) == (SOUND, 0)
    np.testing.assert_equal(held(copy), held(original / "s"))
    assert len(list(copy.iterdir())) == 5


def test_a_lost_clip_comes_back_on_every_character(walk, tmp_path):
    path, store = saved(walk.take(slice(10)), tmp_path / "a.bvh"), tmp_path / "s"
    mocaptk.ingest(path, store, character=ROBOT)
    mocaptk.ingest(path, store)
    views = mocaptk.open_store(store).characters
    before = [mocaptk.open_store(store, character=name).reference("a").qpos for name in views]
    shutil.rmtree(next(store.glob("segment-*")))
    assert mocaptk.ingest(path, store)["stored"] == ["a"]
    after = [mocaptk.open_store(store, character=name).reference("a").qpos for name in views]
    np.testing.assert_equal(after, before)


def test_a_released_store_grows_and_its_old_parts_are_unchecked(released, walk, tmp_path):
    before, parts = contents(released), sorted(entry.name for entry in released.iterdir())
    report = verify(released)
    assert (report["damaged"], sorted(report["unchecked"])) == ([], parts)
    assert not mocaptk.build_index(released)["changed"]
    assert contents(released) == before
    mocaptk.ingest(saved(walk.take(slice(14)), tmp_path / "new.bvh"), released)
    mocaptk.build_index(released)
    assert [name.split("-")[0] for name in verify(released)["unchecked"]] == ["segment", "episodes"]
    assert len(list(released.glob("index-*"))) == 1


@pytest.mark.parametrize("harm", [cut, delete])
def test_a_released_store_notices_cut_and_missing_chunks(released, harm):
    random = np.random.default_rng(0)
    for file in released.glob("segment-*/**/c/0/0"):
        content = file.read_bytes()
        harm(file, random)
        with pytest.raises(InputError, match="is damaged"):
            held(released, "segment")
        file.write_bytes(content)
    harm(next(released.glob("index-*/pose_features/c/0/0")), random)
    (damage,) = verify(released)["damaged"]
    follow(damage["message"])
    assert not verify(released)["damaged"]


def test_a_released_chunk_that_claims_a_negative_size_is_refused(released):
    file = next(released.glob("segment-*/rotations/c/0/0"))
    content = bytearray(file.read_bytes())
    content[7] ^= 0x80
    file.write_bytes(content)
    with pytest.raises(InputError, match="is damaged"):
        held(released, "segment")


@pytest.mark.parametrize("which", ["copy", "released"])
def test_a_segment_whose_name_was_changed_in_the_root_is_kept(request, which):
    store = request.getfixturevalue(which)
    segment, root = next(store.glob("segment-*")), store / "zarr.json"
    before = contents(segment)
    changed = segment.name[:8] + "01"[segment.name[8] == "0"] + segment.name[9:]
    root.write_text(root.read_text().replace(segment.name, changed))
    invoke("build-index", store)
    if which == "released":
        follow(verify(store)["damaged"][0]["message"])
    assert (verify(store)["damaged"], contents(segment)) == ([], before)


def test_folders_of_the_user_s_are_kept(copy):
    for name in ("index-notes", "index-202601011200", "mark-2", "segment-old"):
        (copy / name).mkdir()
    index = next(copy.glob("index-*-*"))
    shutil.copytree(index, f"{index} copy")
    before = set(copy.iterdir())
    remove(copy, ["expert"])
    mocaptk.build_index(copy, settings={"foot_positions": 1})
    with editing(copy):
        assert sorted(gone.name[:5] for gone in before - set(copy.iterdir())) == ["episo", "index"]


def test_a_released_store_that_lost_its_root_is_damaged(released, walk_file):
    (released / "zarr.json").unlink()
    before = contents(released)
    assert [each["part"] for each in verify(released)["damaged"]] == ["zarr.json"]
    with pytest.raises(InputError, match=r"zarr\.json is damaged"):
        mocaptk.ingest(walk_file, released)
    assert contents(released) == before


def test_a_released_store_with_a_missing_chunk_needs_only_ingest(released):
    next(released.glob("segment-*/rotations/c/0/0")).unlink()
    assert "run `mocaptk ingest` again" in verify(released)["damaged"][0]["message"]


def test_the_recording_of_a_removed_clip_is_not_replaced(original, copy, tmp_path):
    file = shutil.copy(original / "in" / "a.bvh", tmp_path / "moved.bvh")
    remove(copy, ["a", "a_mirror"])
    with pytest.raises(InputError, match="this is the recording"):
        mocaptk.export(copy, file, clip="x_a")


def test_a_run_is_not_made_inside_a_store(copy, tmp_path):
    (tmp_path / "link").symlink_to(copy)
    for folder in (copy / "run", tmp_path / "link" / "runs" / "a"):
        with pytest.raises(InputError, match="inside the store"):
            mocaptk.train("track", folder, store=copy, samples=1)
        assert not folder.exists()
