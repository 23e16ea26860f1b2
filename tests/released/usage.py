"""Uses every command once, as a script would. make.py and the tests compare what comes back."""

import shutil

from released.support import WALK, plan, result, set_flags

import mocaptk

TINY = "hidden = [4], simulations = 2, minibatch = 16, warm_start = 0"
RECIPE = f"""
[train]
method = "calm"
samples = 1
settings = {{ {TINY}, discriminator_hidden = [4], turning = 0 }}

[direct]
samples = 1
settings = {{ {TINY} }}

[video]
seconds = 0.1
"""
SCRIPT = '[[step]]\nstyle = "walk"\n{}\nseconds = 0.2\n'


def run_results(run, out, has_onnx):
    """Describe, evaluate and export a run, and then resume it with every setting spelled out."""
    about = plan(run)
    results = {"inspect": result("inspect", run)}
    results["evaluate"] = result("evaluate", run, "--episodes", 2)
    if has_onnx:
        results["export onnx"] = result("export", run, "--out", out / "policy.onnx")
    if not about["env"]:
        results["export"] = result("export", run, "--out", out / "motion.bvh", "--seconds", 0.2)
    more = ["--samples", results["inspect"]["samples"] + 1, *set_flags(about["settings"])]
    results["train"] = result("train", about["method"], "--run", run, *more)
    return results


def store_results(runs, out):
    """The commands that make and read a store, which is left at out/store.zarr."""
    files, store = shutil.copytree(runs / "files", out / "files"), out / "store.zarr"
    (out / "commands.csv").write_text("time,vx,vy\n0,1.2,0\n")
    (out / "waypoints.csv").write_text("x,y\n0,0\n2,0\n")
    (out / "empty.bvh").write_text("")
    (out / "stick.bvh").write_text(
        "HIERARCHY\nROOT stick\n{\nOFFSET 0 0 0\nCHANNELS 3 Zrotation Xrotation Yrotation\n"
        "End Site\n{\nOFFSET 0 1 0\n}\n}\nMOTION\nFrames: 3\nFrame Time: 0.1\n0 0 0\n1 0 0\n2 0 0\n"
    )
    demos, odd = files / "expert.hdf5", [out / "empty.bvh", out / "stick.bvh"]
    match = ["match", store, "--out", out / "matched.bvh", "--path"]
    return {
        "record expert": result(
            "record", "expert", "--env", "FetchReach-v4", "--episodes", 1, "--out", demos
        ),
        "ingest": result("ingest", files, *odd, "--store", store, status=1),
        "remove": result("remove", store, "--clips", "stick"),
        "build-index": result("build-index", store),
        "search": result("search", store, "--clip", WALK, "--time", 1),
        "match waypoints": result(*match, out / "waypoints.csv"),
        "match commands": result(*match, out / "commands.csv"),
        "export store": result("export", store, "--clip", WALK, "--out", out / "walk.npy"),
        "export-video store": result(
            "export-video", store, "--clip", WALK, "--seconds", 0.1, "--out", out / "walk.gif"
        ),
        "inspect store": result("inspect", store),
        "inspect motion": result("inspect", files / f"{WALK}.bvh"),
        "inspect no humanoid": result("inspect", out / "stick.bvh"),
        "inspect demonstrations": result("inspect", demos),
        "inspect character": result("inspect", out / "walk.xml"),
        "a failure": result("inspect", out / "absent.bvh", status=1),
    }


def option_results(runs, out):
    """The commands and options whose JSON has keys that `run_results` does not see."""
    (out / "waypoints.csv").write_text("x,y\n0,0\n2,0\n")
    (out / "still.toml").write_text(SCRIPT.format(""))
    (out / "going.toml").write_text(SCRIPT.format("to = [1, 0]"))
    (out / "recipe.toml").write_text(RECIPE)

    def exported(name, *options):
        return result("export", runs / name, "--out", out / "a.npz", "--seconds", 0.2, *options)

    def filmed(name):
        return result("export-video", runs / name, "--out", out / f"{name}.gif", "--seconds", 0.1)

    limited = set_flags({"hidden": 4, "simulations": 1, "force_limit": {"table0": 100}})
    return {
        "train her force_limit": result(
            "train", "her", "--env", "FetchReach-v4", "--run", out / "her", "--samples", 1, *limited
        ),
        "evaluate --pushes": result("evaluate", runs / "track", "--episodes", 1, "--pushes"),
        "export --push": exported("track", "--push", 10),
        "export steer --path": exported("steer", "--path", out / "waypoints.csv"),
        "export matching --path": exported("matching", "--path", out / "waypoints.csv"),
        "export amp --path": exported("amp-heading", "--path", out / "waypoints.csv"),
        "export calm --script": exported("calm", "--script", out / "still.toml"),
        "export direct --script": exported("direct", "--script", out / "going.toml"),
        "export-video character": filmed("track"),
        "export-video gymnasium": filmed("ppo"),
        "record run": result("record", runs / "ppo", "--episodes", 1, "--out", out / "a.hdf5"),
        "run": result("run", out / "recipe.toml", runs / f"files/{WALK}.bvh", "--out", out / "r"),
    }


def refusals(methods, store, out):
    """Errors that list what may be chosen, by what they list."""

    def error(*words, status=1):
        return result(*words, status=status)["error"]

    def recipe(text):
        (out / "unknown.toml").write_text(text)
        return error("run", out / "unknown.toml", "--out", out / "never")

    unknown, match = ["--set", "zzz=1"], ["--path", "line", "--out", out / "never.bvh"]
    tables = "ingest", "train", "polish", "direct", "video"
    return {
        "methods": error("train", "zzz", "--run", out / "never", status=2),
        **{
            f"train {m} --set": error("train", m, "--run", out / "never", *unknown) for m in methods
        },
        "build-index --set": error("build-index", store, *unknown),
        "match --set": error("match", store, *match, *unknown),
        "built-in recipes": error("run", "zzz", "--out", out / "never"),
        "recipe tables": recipe("[zzz]"),
        **{f"recipe [{table}]": recipe(f"[{table}]\nzzz = 1") for table in tables},
    }


def documented_objects(runs, store):
    """What docs/python.md and docs/directing.md hand to a program."""
    opened = mocaptk.open_store(store)
    return {
        "mocaptk": mocaptk,
        "motion": mocaptk.read_motion(runs / f"files/{WALK}.bvh"),
        "store": opened,
        "stored motion": opened.motion(WALK),
        "store.clips": opened.clips,
        "store.demonstrations": opened.demonstrations,
        "store.index": opened.index,
        "reference": opened.reference(WALK),
        "episode": opened.episodes("expert")[0],
        "policy": mocaptk.load_policy(runs / "track"),
        "env": mocaptk.make_env(runs / "track"),
        "puppet": mocaptk.load_puppet(runs / "direct"),
    }
