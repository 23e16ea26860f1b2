"""A robot's TOML file, and the published settings of the robots that are built in."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from importlib import resources
from pathlib import Path
from typing import Any

from mocaptk.errors import InputError
from mocaptk.formats.text import read_text
from mocaptk.settings import parse_toml, refuse_unknown, table, updated, within

_BY_JOINT = ("kp", "kd", "torque_limit", "speed_limit", "armature", "default_pose")


@dataclass(frozen=True)
class RobotSettings:
    """The tables have joint names or globs as their keys. Of several that match, the last wins."""

    model: str = ""
    """The MJCF file, from the TOML file's folder."""
    control_rate: int = within(50, 10, 1000)
    anchor: str = ""
    feet: Sequence[str] = ()
    loop_seconds: float = within(20.0, 0, 600)
    kp: dict[str, float] = table(1.0, 1e-3, 1e6)
    kd: dict[str, float] = table(1.0, 0, 1e5)
    torque_limit: dict[str, float] = table(1.0, 1e-3, 1e6)
    speed_limit: dict[str, float] = table(1.0, 1e-3, 1e4)
    armature: dict[str, float] = table(1.0, 0, 1e3)
    default_pose: dict[str, float] = table(1.0, -100, 100)

    def check_names(self, joints: Sequence[str], bodies: Sequence[str]) -> None:
        """Raises InputError for a name that the model lacks, which would otherwise do nothing."""
        for key in _BY_JOINT:
            for pattern in getattr(self, key):
                if all(lookup({pattern: 0}, joint) is None for joint in joints):
                    refuse_unknown([pattern], joints, f"joint of the model, in [{key}]")
        refuse_unknown([*filter(None, [self.anchor]), *self.feet], bodies, "body of the robot")


def lookup(values: Mapping[str, float], joint: str) -> float | None:
    matching = (key for key in reversed(list(values)) if key == joint or fnmatchcase(joint, key))
    return next((values[key] for key in matching), None)


def read_settings(path: Path) -> tuple[RobotSettings, Path]:
    """The settings and the MJCF file, for a TOML file or for that MJCF file itself."""
    if path.suffix.lower() != ".toml":
        return RobotSettings(), path
    document = parse_toml(path, read_text(path))
    try:
        settings = _parsed(document)
    except InputError as error:
        raise InputError.at(path, str(error)) from None
    if not settings.model:
        raise InputError.at(path, 'it names no MJCF file. Add a first line: model = "robot.xml"')
    return settings, path.parent / Path(settings.model).expanduser()


def published_settings(joints: Sequence[str], bodies: Sequence[str], mass: float) -> RobotSettings:
    """Those of the built-in robot that has these joints and about this mass, or else none."""
    for file in sorted((resources.files("mocaptk.data") / "robots").iterdir(), key=str):
        document = tomllib.loads(file.read_text(encoding="utf-8"))
        signs = document.pop("recognised_by")
        if set(signs["joints"]) <= set(joints) and signs["mass"][0] <= mass <= signs["mass"][1]:
            settings = _parsed(document)
            return settings if settings.anchor in bodies else replace(settings, anchor="")
    return RobotSettings()


def _parsed(document: dict[str, Any]) -> RobotSettings:
    """One number in place of a table is for every joint."""
    for key in _BY_JOINT:
        if not isinstance(document.get(key, {}), dict):
            document[key] = {"*": document[key]}
    return updated(RobotSettings(), document)
