"""The `inspect` command: describes a data file, a character's MJCF, a store or a run."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mocaptk.built_in import ROBOT_KEY
from mocaptk.errors import InputError
from mocaptk.files import read_bytes
from mocaptk.names import as_saved
from mocaptk.runs.folder.checksums import read_checked
from mocaptk.runs.folder.names import CHARACTER, is_run, run_folder, runs_in
from mocaptk.runs.folder.plan import read_plan
from mocaptk.runs.summary import compare, summarise

if TYPE_CHECKING:
    from mocaptk.formats.motion.conventions import ReadOptions


def inspect(
    path: Path,
    options: "ReadOptions | None" = None,
    character: str | None = None,
    others: Sequence[Path] = (),
) -> dict[str, Any]:
    """What a path holds. `kind` is file, demonstration, character, robot, store, run or comparison.

    Each kind imports only what it needs, since the imports take longer than the work.
    """
    paths = [as_saved(each) for each in (path, *others)]
    path, *others = dict.fromkeys(run for each in paths for run in runs_in(each) or [each])
    if others:
        return {"kind": "comparison", **compare([path, *others], character)}
    if path.is_dir() or run_folder(path):
        if is_run(path, character):
            return {"kind": "run", **summarise(path), **_robot_of(run_folder(path) or path)}
        return _store(path, character)
    from mocaptk.formats.motion.conventions import ReadOptions

    describe = {".xml": _model, ".toml": _robot}.get(path.suffix.lower(), _file)
    return describe(path, options or ReadOptions())


def _robot_of(run: Path) -> dict[str, Any]:
    """MuJoCo is imported only if the run has a robot."""
    if not (run / CHARACTER).is_file() or ROBOT_KEY.encode() not in read_bytes(run / CHARACTER):
        return {}
    from mocaptk.character.character import Character
    from mocaptk.character.robot.importer import describe_robot

    plan, checksums = read_plan(run)
    mjcf = read_checked(run / CHARACTER, checksums.get(CHARACTER)).decode()
    character = Character(plan.character, mjcf)
    return {"robot": describe_robot(character)} if character.robot else {}


def _file(path: Path, options: "ReadOptions") -> dict[str, Any]:
    from mocaptk.formats import decode
    from mocaptk.formats.demos.reader import decode_episodes, holds_episodes
    from mocaptk.formats.errors import ROBOT_CURE
    from mocaptk.formats.motion.joint_angles import read_joint_angles

    content = read_bytes(path)
    if holds_episodes(path, content):
        return {"kind": "demonstration", **decode_episodes(path, content).describe()}
    if angles := read_joint_angles(path, content, options.fps):
        frames, columns = angles.qpos.shape
        facts: dict[str, Any] = {
            "frames": frames,
            "fps": angles.fps,
            "seconds": (frames - 1) / angles.fps,
        }
        about = {"joints": columns - 7, "loops": angles.loops, "humanoid": False}
        return {"kind": "file", **facts, **about, "reason": f"it holds joint angles. {ROBOT_CURE}"}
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


def _model(path: Path, options: "ReadOptions") -> dict[str, Any]:
    """What `--character` and `--robot` would each make of an MJCF file."""
    try:
        robot = _robot(path, options)
    except InputError:
        return _character(path, options)
    try:
        character = _character(path, options)
    except InputError:
        if len(robot["robot"]["feet"]) > 2:
            return robot
        raise
    return character | {"robot": robot["robot"] | {"warnings": robot["warnings"]}}


def _robot(path: Path, options: "ReadOptions") -> dict[str, Any]:
    from mocaptk.character.robot.importer import describe_robot, import_robot

    robot, warnings = import_robot(path, options.parts)
    return {"kind": "robot", "warnings": warnings, "robot": describe_robot(robot)}


def _character(path: Path, options: "ReadOptions") -> dict[str, Any]:
    from mocaptk.character.importer import import_character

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


def _store(path: Path, character: str | None) -> dict[str, Any]:
    from mocaptk.store.store import Store

    store, indexed, state = Store(path, character), {}, "missing"
    if store.has_index:
        indexed = store.index.clips
        state = "stale" if store.index.changes(store.versions) else "current"
    clips = [store.describe(name) for name in store.names]
    for clip in clips:
        loop = indexed[clip["name"]].loop if clip["name"] in indexed else None
        clip["loop"] = loop and asdict(loop)
        entry = store.entry(clip["name"])
        clip["problems"] = entry.problems(store.character_name)
        if not entry.references:
            clip["problems"].append(entry.warnings[-1])
        elif not clip["retargeted"]:
            clip["problems"].append(f"it is only on the character {', '.join(entry.references)}")
    shown = store.character_name if store.characters else None
    facts: dict[str, Any] = {"character": shown, "characters": store.characters, "index": state}
    if shown and store.is_on_robot:
        from mocaptk.character.robot.importer import describe_robot

        facts["robot"] = describe_robot(store.character)
    demonstrations = [store.demonstration(name) for name in store.demonstration_versions]
    return {"kind": "store", **facts, "clips": clips, "demonstrations": demonstrations}
