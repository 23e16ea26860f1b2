"""The command that shows a file, a store or a run in the browser."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .endings import Ending, command
from .options import Character, Fps, Json, Rig, Unit, Up
from .output import emit, reporting


def view(
    path: Annotated[Path, Argument(metavar="FILE|STORE|RUN", help="What to show.")],
    host: Annotated[
        str, Option(help="Where to listen. The default is for this machine alone.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, Option(min=0, max=65535, help="Default: the first free one from 8080.")
    ] = None,
    unit: Unit = None,
    up: Up = None,
    fps: Fps = None,
    rig: Rig = None,
    character: Character = None,
    as_json: Json = False,
) -> None:
    """Play a recording, browse a store or control a policy live, in the browser."""
    with reporting(as_json), suppress(KeyboardInterrupt):
        from mocaptk.formats.motion.conventions import ReadOptions
        from mocaptk.stages.view import view

        options = ReadOptions.parse(unit, up, fps, rig)
        with view(path, host, port, options, character) as page:
            invitation = Ending("Open that address in a browser. Press Ctrl-C here to stop.")
            emit({"address": page.address}, as_json, lambda r: str(r["address"]), invitation)
            print(end="", flush=True)  # whoever reads a pipe is waiting for the address
            page.serve()
    onwards = command("inspect", path, character=character, unit=unit, up=up, fps=fps, rig=rig)
    if not as_json:
        Ending("The viewer has stopped.", onwards).say()
