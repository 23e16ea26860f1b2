"""Describes a motion file, a store or a run."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from mocaptk.formats import decode
from mocaptk.formats.conventions import ReadOptions
from mocaptk.formats.text import read_bytes
from mocaptk.motion.anatomy import NotHumanoidError
from mocaptk.retarget.source import Source
from mocaptk.stages.kinds import StrPath, is_run, run_folder


def inspect(path: StrPath) -> dict[str, Any]:
    """What a file, store or run holds. `kind` says which it is."""
    path = Path(path)
    if not (path.is_dir() or run_folder(path)):
        return {"kind": "file", **_file(path)}
    return {"kind": "run", **_run(path)} if is_run(path) else {"kind": "store", **_store(path)}


def _file(path: Path) -> dict[str, Any]:
    motion, saved_as = decode(path, read_bytes(path), ReadOptions())
    facts = {
        "frames": motion.frames,
        "fps": motion.fps,
        "seconds": (motion.frames - 1) / motion.fps,
        "joints": len(motion.joint_names),
        **asdict(saved_as),
        "warnings": list(motion.warnings),
    }
    try:
        source = Source.of(motion, motion.fps)
    except NotHumanoidError as error:
        return facts | {"humanoid": False, "reason": str(error)}
    return facts | {"humanoid": True, "rig": source.anatomy.describe(source.motion.joint_names)}


def _store(path: Path) -> dict[str, Any]:
    from mocaptk.store.store import Store

    store = Store(path)
    indexed = store.index.clips if store.has_index else {}
    index = "missing"
    if store.has_index:
        index = "stale" if store.index.changes(store.versions) else "current"
    clips = store.clips.to_dict("records")
    for clip in clips:
        loop = indexed[clip["name"]].loop if clip["name"] in indexed else None
        clip["loop"] = loop and asdict(loop)
    return {"clips": clips, "index": index}


def _run(path: Path) -> dict[str, Any]:
    from mocaptk.stages.runs import LATEST, Run

    run = Run(path)
    facts = asdict(run.plan) | {"clips": list(run.plan.clips)}
    if not (run.folder / LATEST).exists():
        return facts | {"samples": 0, "train_seconds": 0.0}
    return facts | run.totals() | {"best": run.chosen.get("figures", {})}
