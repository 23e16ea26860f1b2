"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Store = Annotated[Path, Argument(help="The store's folder.")]
Source = Annotated[Path, Argument(metavar="STORE|RUN", help="A store, or a trained run.")]
Clip = Annotated[str | None, Option(metavar="NAME", help="Which clip, if there are several.")]
Character = Annotated[
    str | None,
    Option(metavar="NAME", help="One of the store's characters. Default: its latest."),
]
Workers = Annotated[int | None, Option(min=1, help="Processes to work with. Default: 1.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask cluster to work on: tcp://HOST:PORT.")
]
Unit = Annotated[str | None, Option(help="m, cm, mm, in, ... or metres per unit.")]
Up = Annotated[str | None, Option(metavar="AXIS", help="y, z, -y, ...")]
Fps = Annotated[float | None, Option(help="The true frame rate.")]
Rig = Annotated[Path | None, Option(metavar="FILE", help="TOML that says which joint is which.")]
Clips = Annotated[
    list[str] | None, Option(metavar="GLOB", help="Clips, or NAME@1.5:4. Default: all.")
]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")
]
ClipStore = Annotated[Path | None, Option(help="Where to find a --clip that the run never saw.")]
COURSE = Option(metavar="FILE", help="A CSV, or line, circle, eight, square or zigzag.")
Speed = Annotated[float | None, Option(help="m/s along the path. Default: the clips' own pace.")]
Env = Annotated[str | None, Option(metavar="ID", help="A Gymnasium ID, or module:ID.")]
Script = Annotated[
    Path | None, Option(metavar="FILE", help="TOML steps, for a run that has styles.")
]
Device = Annotated[str, Option(metavar="NAME", help="cpu, cuda, cuda:N, or warp-cpu.")]
Push = Annotated[float | None, Option(metavar="N_S", help="The impulse of a push every 3 s.")]
Seconds = Annotated[float | None, Option(help="A loop's length, and the limit for other motion.")]
Seed = Annotated[int, Option(min=0, help="The random seed of the episodes.")]


def parsed(changes: list[str] | None) -> dict[str, str]:
    if any("=" not in change for change in changes or ()):
        raise BadParameter("write each as KEY=VALUE", param_hint="--set")
    pairs = (change.split("=", 1) for change in changes or ())
    return {key.strip(): value.strip() for key, value in pairs}
