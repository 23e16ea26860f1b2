"""The command line. Each command imports its stage when it runs, so `--help` needs none of them."""

import atexit
import gc
import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from mocaptk.names import printable

from . import exports, inspection, runs, simulate, stores, view
from .help import EXAMPLES, Command


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if message := vars(error).get("message"):  # a usage error, which may quote an argument
                vars(error)["message"] = printable(message)
            raise


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in (
    simulate.simulate,
    view.view,
    stores.ingest,
    stores.build_index,
    runs.train,
    runs.evaluate,
    exports.export_video,
    exports.export,
    runs.run,
    inspection.inspect,
    stores.verify,
    stores.remove,
    stores.search,
    stores.match,
    runs.record,
):
    app.command(cls=Command)(_command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"mocaptk {version('mocaptk')}")
        raise typer.Exit


@app.callback(epilog=f"Example: mocaptk simulate {EXAMPLES['simulate']}")
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version and exit."
        ),
    ] = False,
) -> None:
    """From motion capture to a physically simulated character."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    # Full collections of torch's and scipy's objects would take a sixth of a short command's time.
    gc.set_threshold(700, 10, 1000)
    atexit.register(gc.freeze)
    app(prog_name="mocaptk")
