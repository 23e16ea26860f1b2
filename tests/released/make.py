"""Writes the fixtures. From tests/, with the code that is to be pinned installed:

    python -m released.make format OUT.tar.xz     a store and two runs, for a new format version
    python -m released.make methods OUT.tar.xz    a run of every method, with what each does
    python -m released.make surface OUT.json      commands, flags, keys and signatures

A fixture that has been released is never made again, so OUT must not exist.
"""

import inspect
import json
import os
import re
import shutil
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
from released import support, usage
from released.box_clips import write_box_clips
from released.support import WALK, command, keys, layouts, result, trajectory

import mocaptk
import mocaptk.gym

SMALL = {"hidden": [8], "simulations": 2, "minibatch": 16}
# A first layer of one unit has no inputs x inputs matrix in its optimiser, which is 100 kB.
NARROW = SMALL | {"hidden": [1, 8]}
JUDGED = {"warm_start": 2, "discriminator_hidden": [1, 8]}
VARIED = {"stride": [0.9, 1.1], "crouch": 0.05, "push": 30, "adaptive_sampling": 2}
CLIPS = {"store": "store.zarr", "clips": "synthetic_*"}
ONE_CLIP = CLIPS | {"clips": WALK}
FETCH = {"env": "FetchReach-v4", "samples": 100}
RUNS = {
    "track": ("track", ONE_CLIP, SMALL),
    "track-varied": ("track", ONE_CLIP, NARROW | VARIED),
    "track-library": ("track", CLIPS, NARROW | {"loop": False}),
    "muscle": ("muscle", {"store": "myolegs.zarr"}, NARROW),
    "carry": ("carry", CLIPS | {"clips": "box_*"}, NARROW),
    "amp": ("amp", ONE_CLIP, SMALL | JUDGED),
    "amp-heading": ("amp", CLIPS, NARROW | JUDGED | {"task": "heading"}),
    "amp-location": ("amp", CLIPS, NARROW | JUDGED | {"task": "location"}),
    "calm": ("calm", CLIPS, SMALL | JUDGED | {"styles": {"walk": "*walk", "run": "*run"}}),
    "direct": ("direct", {"init": "calm"}, SMALL | {"warm_start": 2}),
    "matching": ("matching", CLIPS, SMALL),
    "steer": ("steer", CLIPS, NARROW),
    "ppo": ("ppo", {"env": "CartPole-v1"}, SMALL),
    "trpo": ("trpo", {"env": "Pendulum-v1"}, SMALL),
    "bc": ("bc", {"store": "store.zarr", "clips": "trpo"}, {"hidden": [8], "minibatch": 8}),
    "gail": ("gail", {"store": "store.zarr", "clips": "ppo"}, SMALL | JUDGED | {"history": 2}),
    "her": ("her", FETCH | {"store": "store.zarr", "clips": "expert"}, SMALL | {"warm_start": 2}),
    "her-subgoals": ("her", FETCH, SMALL | {"subgoal_steps": 10}),
}
ATTRIBUTES = {
    "motion": "joint_names parents fps warnings positions rotations",
    "stored motion": "joint_names parents fps warnings positions rotations",
    "store": "clips motion reference index demonstrations episodes",
    "store.index": "phase",
    "reference": "fps qpos qvel contacts",
    "episode": "observations actions rewards terminated truncated infos",
    "policy": "observation_layout action_layout __call__",
    "env": "observation_layout action_layout observation_space action_space reset step",
    "puppet": "styles encode reset step blend qpos qvel fell save",
}


def write_samples():
    """A recipe is the public way to the synthetic clips."""
    Path("samples.toml").write_text(usage.RECIPE)
    result("run", "samples.toml", "--out", "samples")
    shutil.copytree("samples/samples", "files")


def record_expert():
    result("record", "expert", "--env", "FetchReach-v4", "--episodes", 2, "--out", "expert.hdf5")


@mock.patch.object(Path, "resolve", lambda path, strict=False: path)
def make_format(out):
    """Paths stay relative from the start, since changing one later would break a checksum."""
    write_samples()
    record_expert()
    mocaptk.ingest([f"files/{WALK}.bvh", "expert.hdf5"], "store.zarr")
    mocaptk.build_index("store.zarr")
    mocaptk.train("track", "track", store="store.zarr", samples=32, settings=SMALL)
    mocaptk.train("her", "her", store="store.zarr", settings=SMALL | {"warm_start": 5}, **FETCH)
    Path("held.json").write_text(json.dumps(support.held(Path())))
    pack(out, ["store.zarr", "track", "her", "held.json"])


def make_methods(out):
    write_samples()
    record_expert()
    write_box_clips(Path(f"files/{WALK}.bvh"), Path("boxes"))
    mocaptk.ingest(["files", "boxes", "expert.hdf5"], "store.zarr")
    mocaptk.ingest(f"files/{WALK}.bvh", "myolegs.zarr", character="myolegs")
    for store in ("store.zarr", "myolegs.zarr"):
        mocaptk.build_index(store)
    expected = {"runs": {}, "gymnasium": {}}
    for name, (method, options, settings) in RUNS.items():
        expected["runs"][name] = train_alive(name, method, {"samples": 1} | options, settings)
        Path(name, "curves.png").unlink(missing_ok=True)
        if name in ("ppo", "trpo"):
            result("record", name, "--episodes", 2, "--out", f"{name}.hdf5")
            mocaptk.ingest(f"{name}.hdf5", "store.zarr")
    Path("muscle/character.xml").unlink()
    store = support.unpack(support.FIRST_FORMAT, Path("first")) / "store.zarr"
    for name in gymnasium_ids():
        if name != "mocaptk/Run-v0":
            expected["gymnasium"][name] = behaviour(gymnasium.make(name, store=store).unwrapped)
    Path("expected.json").write_text(json.dumps(expected))
    pack(out, [*RUNS, "files", "expected.json"])


def train_alive(name, method, options, settings):
    """With the first seed whose actions depend on the observation: so few units may all be off."""
    for seed in range(20):
        mocaptk.train(method, name, seed=seed, settings=settings, **options)
        env, policy = mocaptk.make_env(name), mocaptk.load_policy(name)
        if support.plan(Path(name))["env"]:
            expected = {}
            inputs = [plain(scattered(env.reset(seed=n)[0], n)) for n in range(8)]
        else:
            expected = behaviour(env)
            inputs = [row for each in expected["trajectories"] for row in each["observations"]]
        actions = [plain(policy(support.arrays(each)), 10) for each in inputs]
        if len({str(action) for action in actions}) >= (2 if np.isscalar(actions[0]) else 5):
            return expected | {"layouts": layouts(policy), "inputs": inputs, "actions": actions}
        shutil.rmtree(name)
    raise RuntimeError(f"The policy of {name} ignores its observations with every seed.")


def scattered(observation, seed):
    if isinstance(observation, dict):
        return {key: scattered(each, seed) for key, each in observation.items()}
    return observation + np.random.default_rng(seed).normal(0, 0.3, observation.shape)


def behaviour(env):
    return {
        "layouts": layouts(env),
        "action_limits": plain([env.action_space.low, env.action_space.high]),
        "trajectories": [plain(trajectory(env, seed)) for seed in (0, 1)],
    }


def plain(value, decimals=6):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    array = np.asarray(value)
    return (array.astype(float).round(decimals) if array.dtype.kind == "f" else array).tolist()


def pack(out, names):
    """Paths are made relative, so that the archive says nothing of the machine that made it."""
    here = os.fsencode(Path.cwd())
    for name in names:
        for file in filter(Path.is_file, Path(name).rglob("*")):
            if file.suffix in (".toml", ".json"):
                file.write_bytes(file.read_bytes().replace(here + b"/", b""))
            assert here not in file.read_bytes(), file

    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(out, "x:xz", preset=9) as archive:
        for name in names:
            archive.add(name, filter=anonymous)


def gymnasium_ids():
    return [name for name in gymnasium.registry if name.startswith("mocaptk/")]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return {
        "positional": [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD],
        "keyword": [p.name for p in parameters if p.kind is p.KEYWORD_ONLY],
        "required": [p.name for p in parameters if p.default is p.empty],
    }


def make_surface(out):
    def folder(name):
        Path(name).mkdir()
        return Path(name).resolve()

    def listed(results):
        return {name: sorted(keys(each)) for name, each in results.items()}

    os.environ["COLUMNS"] = "200"
    runs, stores = support.unpack(support.METHODS, folder("runs")), folder("stores")
    support.restore_muscle_model(runs / "muscle", runs / f"files/{WALK}.bvh", folder("muscle"))
    names = re.findall(r"^│ ([a-z][\w-]+) ", command("--help")[1], re.MULTILINE)
    flags = {n: sorted(set(re.findall(r"--[a-z-]+", command(n, "--help")[1]))) for n in names}
    surface = {"flags": flags, "gymnasium": gymnasium_ids()}
    surface["store json"] = listed(usage.store_results(runs, stores))
    surface["option json"] = listed(usage.option_results(runs, folder("options")))

    methods = sorted({method for method, _, _ in RUNS.values()})
    errors = usage.refusals(methods, stores / "store.zarr", stores)
    surface["choices"] = {
        name: error.partition("Choose from: ")[2].rstrip(".").split(", ")
        for name, error in errors.items()
    }
    assert sorted(surface["choices"]["methods"]) == methods, "Every method needs a run in RUNS."

    objects = usage.documented_objects(runs, stores / "store.zarr")
    surface["columns"] = {n: list(objects[n]) for n in ("store.clips", "store.demonstrations")}
    attributes = {name: text.split() for name, text in ATTRIBUTES.items()}
    surface["attributes"] = {"mocaptk": mocaptk.__all__} | attributes
    surface["signatures"] = {
        f"{name}.{attribute}": signature(member)
        for name, each in surface["attributes"].items()
        for attribute in each
        if inspect.isroutine(member := getattr(objects[name], attribute))
    }
    surface["run json"] = {
        name: listed(usage.run_results(runs / name, folder(f"{name}.out"), name != "her-subgoals"))
        for name in RUNS
    }
    with out.open("x") as file:
        text = json.dumps(surface, indent=1)  # and then each list on one line
        print(re.sub(r"\[\n[^{}]*?\n *\]", lambda m: json.dumps(json.loads(m[0])), text), file=file)


if __name__ == "__main__":
    make = {"format": make_format, "methods": make_methods, "surface": make_surface}[sys.argv[1]]
    target = Path(sys.argv[2]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        make(target)
