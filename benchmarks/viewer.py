"""CPU seconds from `mocaptk view` to its address, at which its first frame is ready to be shown.

The peer is a program that only starts viser's server, with an empty scene.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import DATA, PROGRAM, indexed_store

import mocaptk

CLIP, REPEATS = "cmu/02_01.bvh", 3
EMPTY = "import viser; viser.ViserServer('127.0.0.1', 0).sleep_forever()"


def spent() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def until_it_prints(*words: object) -> float:
    start, quiet = spent(), subprocess.DEVNULL
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, stderr=quiet) as process:
        line = process.stdout.readline()
        process.terminate()
    assert line, words
    return spent() - start


with tempfile.TemporaryDirectory() as scratch:
    store, run = indexed_store(Path(scratch), CLIP), Path(scratch, "run")
    mocaptk.train("mimic", run, store=store, samples=1)
    commands = {"viser alone": (sys.executable, "-u", "-c", EMPTY)}
    for name, path in {"file": DATA / CLIP, "store": store, "run": run}.items():
        commands[name] = PROGRAM, "view", path, "--port", 0
    rounds = [[until_it_prints(*words) for words in commands.values()] for _ in range(REPEATS)]
    times = [median(column) for column in zip(*rounds, strict=True)]
    for name, seconds in zip(commands, times, strict=True):
        print(f"{name}: {seconds:.2f} s, {seconds / times[0]:.1f} times viser's")
