"""The command line. Each command imports its stage when it runs, so `--help` needs none of them."""

import io
import sys

import typer

from . import exports, runs, stores

app = typer.Typer(
    help="From motion capture to a physically simulated character.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in (
    stores.ingest,
    stores.build_index,
    runs.train,
    runs.evaluate,
    exports.export_video,
    exports.export,
    runs.run,
    stores.inspect,
    stores.remove,
    stores.search,
    stores.match,
    runs.record,
):
    app.command()(_command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="mocaptk")
