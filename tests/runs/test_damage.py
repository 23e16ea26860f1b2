"""Damage to a run is noticed, each cure works, and a user's files are never replaced."""

import random
import re
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from runs.support import cheapen
from typer.testing import CliRunner

import mocaptk
from helpers import TINY, contents, tiny_settings
from mocaptk import InputError, files
from mocaptk.cli.main import app
from mocaptk.runs.folder.checksums import checkpoint_bytes
from mocaptk.runs.integrity import verify_run
from mocaptk.runs.run import Run

SOUND = {"damaged": [], "unchecked": []}


@pytest.fixture(autouse=True)
def cheap_checks(monkeypatch):
    cheapen(monkeypatch, gap=0.6)


def track(run, store, **options):
    options = {"samples": 320, "settings": TINY, "clips": "*walk"} | options
    return mocaptk.train("track", run, store=store, **options)


@pytest.fixture(scope="module")
def runs(store, tmp_path_factory):
    """New runs that have every kind of file between them, and released ones."""
    folder = tmp_path_factory.mktemp("runs")
    with tarfile.open(
        Path(__file__).parents[1] / "released/fixtures/store-1-run-1.tar.xz"
    ) as archive:
        archive.extractall(folder / "released", filter="data")
    with pytest.MonkeyPatch.context() as patch:
        cheapen(patch, gap=0.6)
        track(folder / "track", store, checkpoint_every=320)
        mocaptk.train(
            "calm", folder / "calm", store=store, samples=1, settings=tiny_settings("calm")
        )
        small = TINY | {"warm_start": 0}
        mocaptk.train("direct", folder / "direct", init=folder / "calm", samples=1, settings=small)
        demos = folder / "released" / "store.zarr"
        mocaptk.train("bc", folder / "bc", store=demos, samples=1, settings={"hidden": [8]})
    return folder


@pytest.fixture
def run(runs, tmp_path):
    return shutil.copytree(runs / "track", tmp_path / "run")


def flip(path, bit=None):
    content = bytearray(path.read_bytes())
    place, shift = divmod(len(content) * 4 if bit is None else bit, 8)
    content[place] ^= 1 << shift
    path.write_bytes(content)


def spoilings(path, seed):
    """Spoils a file in many ways, one after another, and restores it."""
    draw, content = random.Random(seed), path.read_bytes()
    size = len(content)
    # A zip archive's directory is at its end, and no member's CRC covers it.
    bits = draw.sample(range(8 * size), 3) + draw.sample(range(8 * size)[-8 * 800 :], 3)
    for bit in bits:
        flip(path, bit)
        yield f"flip {bit}"
        path.write_bytes(content)
    for length in (0, size - 8, draw.randrange(size)):
        path.write_bytes(content[:length])
        yield f"cut {length}"
    path.unlink()
    yield "deleted"
    path.write_bytes(content)


def data(folder, name):
    """What the product reads from a file."""
    run = Run(folder / name if name.startswith("checkpoints/") else folder)
    if name.startswith("base/"):
        run, name = run.base, name.removeprefix("base/")
    if name == "checkpoint.pt":
        return run.latest()["learner"]
    if name.endswith(".pt"):
        return run.chosen["networks"]
    if name == "clips.npz":
        return [(clip.reference.qpos, clip.phase) for clip in run.dataset.clips]
    if name == "recordings.npz":
        return run.excerpt("synthetic_walk").take.motion.rotations
    if name == "demos.npz":
        return [(demo.observations, demo.actions) for demo in run.demos]
    if name == "spaces.json":
        return np.array(list(run.saved_spec.spaces.to_json()))
    text = run.character.mjcf if name == "character.xml" else repr(run.plan)
    return np.array(list(text.encode()))


@pytest.mark.parametrize(
    ("method", "pattern"),
    [
        ("track", "**/*.*"),
        ("direct", "base/*"),
        ("bc", "*.npz"),
        ("bc", "spaces.json"),
        ("released/track", "*.[np][pt]*"),
        ("released/her", "*.[np][pt]*"),
    ],
)
def test_every_spoiled_file_gives_the_right_data_or_a_refusal(runs, tmp_path, method, pattern):
    folder = shutil.copytree(runs / method, tmp_path / "run")
    paths = sorted(folder.glob(pattern))
    assert paths
    for seed, path in enumerate(paths):
        name = path.relative_to(folder).as_posix()
        is_read = name not in ("metrics.csv", "curves.png", "checkpoint.spare.pt")
        due = data(folder, name) if is_read else None
        for how in spoilings(path, seed):
            if how == "deleted" and name.startswith("checkpoints/"):
                continue
            named = [each["part"] for each in verify_run(folder)["damaged"]]
            if named or not is_read:
                assert named == [name], how
            if named and is_read:
                with pytest.raises(InputError):
                    data(folder, name)
            elif is_read:
                assert method.startswith("released") or name.endswith(".toml"), (name, how)
                torch.testing.assert_close(data(folder, name), due, rtol=0, atol=0)


def test_sound_runs_verify_and_released_ones_say_what_has_no_checksum(runs):
    for method in ("track", "direct", "bc"):
        assert verify_run(runs / method) == SOUND
    bare = ["character.xml", "settings.toml"]
    assert verify_run(runs / "released" / "track") == {"damaged": [], "unchecked": bare}


@pytest.mark.parametrize("spoil", [flip, Path.unlink])
def test_train_writes_damaged_files_again(runs, run, spoil, monkeypatch):
    said = []
    monkeypatch.setattr("mocaptk.progress.say", said.append)
    names = "checkpoint.pt", "best.pt", "metrics.csv", "curves.png"
    for name in names:
        spoil(run / name)
    assert all("mocaptk train" in each["message"] for each in verify_run(run)["damaged"])
    assert mocaptk.train("track", run)["new_samples"] == 0
    assert all(name in " ".join(said) for name in (*names, "last sound checkpoint"))
    for name in names[:2]:
        torch.testing.assert_close(data(run, name), data(runs / "track", name), rtol=0, atol=0)
    assert (run / "metrics.csv").read_bytes() == (runs / "track" / "metrics.csv").read_bytes()
    spoil(run / "checkpoint.spare.pt")
    mocaptk.train("track", run)
    assert verify_run(run) == SOUND


def test_with_no_sound_checkpoint_init_starts_from_the_weights(run, store, tmp_path):
    flip(run / "checkpoint.pt")
    flip(run / "checkpoint.spare.pt")
    before = contents(run)
    with pytest.raises(InputError, match=r"checkpoint\.pt is missing or damaged.*--init.*--store"):
        mocaptk.train("track", run, samples=640)
    assert contents(run) == before
    assert track(tmp_path / "new", store, init=run)["samples"] == 320
    flip(run / "best.pt")
    assert "--init" not in str(verify_run(run))


def test_a_repeated_command_gives_back_the_files_that_never_change(run, store, tmp_path):
    track(tmp_path / "again", store, samples=1)
    for name in ("settings.toml", "character.xml", "clips.npz"):
        flip(run / name)
        with pytest.raises(InputError, match=rf"{name} is missing or damaged.*--samples 1"):
            mocaptk.train("track", run)
        shutil.copy(tmp_path / "again" / name, run)
    assert (run / "recordings.npz").read_bytes() == (tmp_path / "again/recordings.npz").read_bytes()
    assert mocaptk.train("track", run, samples=480)["new_samples"] == 160


def test_damaged_spaces_are_refused_until_a_repeated_command_gives_them_back(runs, tmp_path):
    run = shutil.copytree(runs / "bc", tmp_path / "run")
    flip(run / "spaces.json")
    for work in (mocaptk.load_policy, mocaptk.evaluate):
        with pytest.raises(InputError, match=r"spaces\.json is missing or damaged.*--samples 1"):
            work(run)
    demos = runs / "released" / "store.zarr"
    mocaptk.train("bc", tmp_path / "again", store=demos, samples=1, settings={"hidden": [8]})
    shutil.copy(tmp_path / "again" / "spaces.json", run)
    assert verify_run(run) == SOUND


def test_settings_may_be_saved_another_way_or_edited_on_purpose(run):
    path = run / "settings.toml"
    text = path.read_text()
    path.write_text("# my best run\n" + text, newline="\r\n")
    assert verify_run(run) == SOUND
    path.write_text(text := text.replace("samples = 320", "samples = 480"))
    with pytest.raises(InputError, match="delete its settings_checksum line"):
        Run(run)
    path.write_text(re.sub("settings_checksum.*", "", text))
    assert Run(run).plan.budget == {"samples": 480}


@pytest.mark.parametrize("method", ["track", "released/track"])
@pytest.mark.parametrize(
    ("error", "kind", "words"),
    [
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), MemoryError, None),
        (PermissionError(13, "Permission denied"), InputError, "cannot read: Permission denied"),
        (RuntimeError("a bug"), RuntimeError, "a bug"),
        (KeyError("a bug"), KeyError, "a bug"),
    ],
)
def test_only_damage_is_called_damage(runs, monkeypatch, method, error, kind, words):
    def fail(*arguments, **options):
        raise error

    if isinstance(error, OSError):
        read = Path.read_bytes
        monkeypatch.setattr(Path, "read_bytes", lambda p: fail() if p.suffix == ".pt" else read(p))
    else:
        monkeypatch.setattr(torch, "load", fail)
    for work in (lambda: mocaptk.train("track", runs / method), lambda: verify_run(runs / method)):
        with pytest.raises(kind, match=words):
            work()


def test_verify_does_not_call_an_unreadable_file_damaged(run):
    (run / "clips.npz").unlink()
    (run / "clips.npz").mkdir()  # unreadable even for root
    with pytest.raises(InputError, match=r"clips\.npz: cannot read"):
        verify_run(run)


@pytest.mark.parametrize("kept", [slice(0), slice(1, None), slice(-1)])
def test_init_refuses_missing_weights(run, store, tmp_path, kept):
    best = torch.load(run / "best.pt")
    torch.save(best | {"networks": dict(list(best["networks"].items())[kept])}, run / "best.pt")
    with pytest.raises(InputError, match=r"best\.pt .*weights"):
        track(tmp_path / "new", store, init=run)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "name",
    ["settings.toml", "character.xml", "clips.npz", "demos.npz", "spaces.json", "base/notes.txt"],
)
def test_a_user_s_file_is_never_replaced(store, tmp_path, name):
    files.write(tmp_path / name, "mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=rf"holds other files \({Path(name).parts[0]}\)"):
        track(tmp_path, store)
    assert contents(tmp_path) == before


def test_a_half_made_run_starts_again_but_keeps_a_file_that_is_not_its_own(runs, tmp_path):
    def direct():
        small = TINY | {"warm_start": 0}
        return mocaptk.train("direct", tmp_path, init=runs / "calm", samples=1, settings=small)

    for name in ("settings.toml", "character.xml", "base/character.xml"):
        files.write(tmp_path / name, (runs / "direct" / name).read_bytes())
    (tmp_path / "clips.npz").write_text("mine")
    with pytest.raises(InputError, match=r"holds other files \(clips\.npz\)"):
        direct()
    (tmp_path / "clips.npz").rename(tmp_path / "mine.npz")
    direct()
    assert verify_run(tmp_path) == SOUND


@pytest.mark.parametrize("names_the_store", [True, False])
def test_a_run_that_failed_before_its_first_sample_takes_new_settings(
    store, tmp_path, monkeypatch, names_the_store
):
    def fail(*arguments):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr("mocaptk.runs.trainer.Trainer._iterate", fail)
        with pytest.raises(MemoryError):
            track(tmp_path, store, settings=TINY | {"hidden": [24]}, seed=5)
    if names_the_store:
        track(tmp_path, store, seed=5)
    else:
        mocaptk.train("track", tmp_path, settings={"hidden": [16]})
    run = Run(tmp_path)
    assert (run.settings.hidden, run.plan.seed, run.totals()["samples"]) == ((16,), 5, 320)
    assert (list(run.plan.clips), verify_run(tmp_path)) == (["synthetic_walk"], SOUND)


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_sound_file_from_elsewhere_is_noticed_in_the_base(runs, tmp_path):
    run = shutil.copytree(runs / "direct", tmp_path / "run")
    best = torch.load(path := run / "base" / "best.pt")
    path.write_bytes(checkpoint_bytes(best | {"samples": 7}))
    assert [each["part"] for each in verify_run(run)["damaged"]] == ["base/best.pt"]
    with pytest.raises(InputError, match=r"base/best\.pt is missing or damaged"):
        mocaptk.load_policy(run)
    path.write_bytes(Run(runs / "calm").playable_copy()["best.pt"])
    assert verify_run(run) == SOUND


@pytest.mark.parametrize("edit", [{"simulations": 8}, {"push": 30.0}, {"hidden": [24]}])
def test_an_edit_that_the_checkpoint_cannot_follow_is_to_be_undone(run, edit):
    plan = Run(run).plan
    plan.settings.update(edit)
    (run / "settings.toml").write_bytes(plan.to_toml(Run(run).checksums).partition(b"\n")[2])
    before = contents(run)
    with pytest.raises(InputError, match=r"settings\.toml does not match.*undo the edit"):
        mocaptk.train("track", run, samples=480)
    assert contents(run) == before


def test_a_bug_in_resuming_is_not_blamed_on_the_run(run, monkeypatch):
    monkeypatch.setattr("mocaptk.runs.trainer.resumed_state", lambda *_: {}["a bug"])
    with pytest.raises(KeyError, match="a bug"):
        mocaptk.train("track", run)


def test_verify_notices_weights_that_do_not_fit(runs, run):
    shutil.copy(runs / "bc" / "best.pt", run)
    assert [each["part"] for each in verify_run(run)["damaged"]] == ["best.pt"]


def test_a_lost_best_policy_is_refused_by_inspect_and_restored_by_train(run):
    (run / "best.pt").unlink()
    assert invoke("inspect", run).exit_code == 1
    outputs = [invoke("train", "track", "--run", run).output for _ in range(2)]
    assert ["Nothing to do" in each for each in outputs] == [False, True]


def test_a_run_that_lost_its_settings_is_still_a_run(run, store, tmp_path):
    (run / "settings.toml").unlink()
    for command in (
        ["inspect"],
        ["export", "--out", tmp_path / "a.bvh"],
        ["train", "track", "--run"],
    ):
        assert "settings.toml is missing" in " ".join(invoke(*command, run).output.split())
    with pytest.raises(InputError, match="part of a run"):
        mocaptk.export(store, run / "clips.npz", clip="synthetic_walk")


def test_direct_rests_on_a_user_s_method_derived_from_calm(runs, tmp_path, monkeypatch):
    (tmp_path / "my_calm.py").write_text("from mocaptk.extend import derive\nM = derive('calm')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MOCAPTK_METHODS", "my_calm")
    calm = Run(shutil.copytree(runs / "calm", tmp_path / "calm"))
    plan = replace(calm.plan, method="my_calm:M")
    (calm.folder / "settings.toml").write_bytes(plan.to_toml(calm.checksums))
    small = TINY | {"warm_start": 0}
    mocaptk.train("direct", tmp_path / "run", init=calm.folder, samples=1, settings=small)
    assert Run(tmp_path / "run").base.plan.method == "my_calm:M"
    monkeypatch.delenv("MOCAPTK_METHODS")
    with pytest.raises(InputError, match="MOCAPTK_METHODS=my_calm"):
        mocaptk.load_policy(tmp_path / "run")
