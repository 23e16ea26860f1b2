"""How long version 0.1.0 takes over the runs of styles.py. Run this with that version's Python.

    RELEASED/.venv/bin/python benchmarks/released_styles.py

Each is timed over a part of its default budget, and the time for the whole is projected from that.
"""

import tempfile
import tomllib
from pathlib import Path

from common import DATA, ROOT, locomotion

import mocaptk

SIX = tomllib.loads((ROOT / "docs" / "examples" / "styles.toml").read_text())["train"]
SUBJECT_16 = [f"{name}*" for name in locomotion() if name.startswith("16_")]
TIMED = 400_000

with tempfile.TemporaryDirectory() as scratch:
    folder, store = Path(scratch), {"store": Path(scratch, "store.zarr")}
    mocaptk.ingest([DATA / "cmu", DATA / "accad"], mirror=True, **store)
    mocaptk.build_index(**store)
    cases = {
        "walk": (1.5e6, {"method": "amp", "clips": "35_01"} | store),
        "heading": (
            6e6,
            {"method": "amp", "clips": SUBJECT_16, "settings": {"task": "heading"}} | store,
        ),
        "six": (16.5e6, SIX | store),
        "direct": (2e6, {"method": "direct", "init": folder / "six"}),
    }
    for name, (budget, options) in cases.items():
        result = mocaptk.train(run=folder / name, samples=TIMED, **options)
        rate = result["samples"] / result["train_seconds"]
        print(
            f"{name}: {rate:,.0f} samples/s, so {budget / rate:,.0f} s for {budget / 1e6:g} M",
            flush=True,
        )
