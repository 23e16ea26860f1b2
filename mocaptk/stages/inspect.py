"""The `inspect` command: describes a data file, a character's MJCF, a store or a run."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mocaptk.character.importer import import_character
from mocaptk.files import read_bytes
from mocaptk.formats import decode
from mocaptk.formats.demos.reader import decode_episodes, holds_episodes
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.names import as_saved
from mocaptk.runs.folder.names import is_run, run_folder
from mocaptk.store.store import Store


def inspect(path: Path, options: ReadOptions, character: str | None) -> dict[str, Any]:
    """What a path holds. `kind` is file, demonstration, character, store or run."""
    path = as_saved(path)
    if path.is_dir() or run_folder(path):
        return _run(path) if is_run(path, character) else _store(Store(path, character))
    return _character(path, options) if path.suffix.lower() == ".xml" else _file(path, options)


def _file(path: Path, options: ReadOptions) -> dict[str, Any]:
    content = read_bytes(path)
    if holds_episodes(path, content):
        return {"kind": "demonstration", **decode_episodes(path, content).describe()}
    motion, found = decode(path, content, options)
    facts = {
        "kind": "file",
        "frames": motion.frames,
        "fps": motion.fps,
        "seconds": (motion.frames - 1) / motion.fps,
        "joints": len(motion.joint_names),
        "unit": found.unit,
        "up": found.up,
        "warnings": list(motion.warnings),
        "joint_names": motion.joint_names,
    }
    if isinstance(found.anatomy, str):
        return facts | {"humanoid": False, "reason": found.anatomy}
    return facts | {
        "humanoid": True,
        "facing": found.facing,
        "leg_length": found.anatomy.leg_length,
        "rig": found.anatomy.describe(motion.sample(1).with_tips().joint_names),
    }


def _character(path: Path, options: ReadOptions) -> dict[str, Any]:
    character, warnings = import_character(path, options.parts)
    return {
        "kind": "character",
        "bodies": len(character.body_names),
        "hinges": len(character.hinge_names),
        "mass": float(character.model.body_mass.sum()),
        "leg_length": character.anatomy.leg_length,
        "warnings": warnings,
        "rig": character.anatomy.describe(character.body_names),
    }


def _store(store: Store) -> dict[str, Any]:
    indexed, state = {}, "missing"
    if store.has_index:
        indexed = store.index.clips
        state = "stale" if store.index.changes(store.versions) else "current"
    clips = json.loads(store.clips.to_json(orient="records"))
    for clip in clips:
        loop = indexed[clip["name"]].loop if clip["name"] in indexed else None
        clip["loop"] = loop and asdict(loop)
        entry = store.entry(clip["name"])
        clip["problems"] = entry.problems(store.character.name)
        if not entry.references:
            clip["problems"].append(entry.warnings[-1])
        elif not clip["retargeted"]:
            clip["problems"].append(f"it is only on the character {', '.join(entry.references)}")
    shown = store.character.name if store.characters else None
    facts = {"character": shown, "characters": store.characters, "index": state}
    demonstrations = [store.demonstration(name) for name in store.demonstration_versions]
    return {"kind": "store", **facts, "clips": clips, "demonstrations": demonstrations}


def _run(path: Path) -> dict[str, Any]:
    from mocaptk.runs.integrity import has_saved_best  # torch is slow to import
    from mocaptk.runs.run import Run

    run = Run(path)
    facts = {"kind": "run", **asdict(run.plan), "clips": list(run.plan.clips)}
    if not has_saved_best(run.folder):
        return facts | {"samples": 0, "train_seconds": 0.0}
    return facts | run.totals() | {"best": run.chosen.get("figures", {})}
