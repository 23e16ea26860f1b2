"""How long version 0.1.0 takes over the runs of styles.py and fetch.py. Use that version's Python.

    RELEASED/.venv/bin/python benchmarks/released_budgets.py [walk] [heading] [six] [direct] ...

A part of each budget is timed in CPU seconds, and the whole is projected from that.
"""

import sys
import tempfile
import time
import tomllib
from pathlib import Path

from common import DATA, ROOT, locomotion

import mocaptk

SIX = tomllib.loads((ROOT / "docs" / "examples" / "styles.toml").read_text())["train"]
SUBJECT_16 = [f"{name}*" for name in locomotion() if name.startswith("16_")]

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    store, demos = folder / "store.zarr", folder / "demos.zarr"
    amp, her = {"method": "amp", "store": store}, {"method": "her", "env": "FetchPush-v4"}
    cases = {
        "walk": (1_500_000, amp | {"clips": "35_01"}),
        "heading": (6_000_000, amp | {"clips": SUBJECT_16, "settings": {"task": "heading"}}),
        "six": (16_500_000, SIX | {"store": store}),
        "direct": (2_000_000, {"method": "direct", "init": folder / "six"}),
        "pick": (60_000, her | {"env": "FetchPickAndPlace-v4", "store": demos}),
        "push": (220_000, her),
    }
    names = sys.argv[1:] or list(cases)
    mocaptk.ingest(DATA / "demos" / "her", demos)
    if set(names) - {"pick", "push"}:
        mocaptk.ingest([DATA / "cmu", DATA / "accad"], store, mirror=True)
        mocaptk.build_index(store)
    for name in names:
        budget, options = cases[name]
        first, timed = (400, 4000) if options["method"] == "her" else (20_000, 250_000)
        mocaptk.train(run=folder / name, samples=first, **options)
        start = time.process_time()
        result = mocaptk.train(options["method"], folder / name, samples=first + timed)
        rate = result["new_samples"] / (time.process_time() - start)
        print(
            f"{name}: {rate:,.0f} samples/s, so {budget / rate:,.0f} s for {budget:,}", flush=True
        )
