"""What `--help` adds to a command's options: an example, and for `train` a method's settings."""

import textwrap
from typing import Any

from typer.core import TyperCommand

from mocaptk.built_in import FOR_CLIPS
from mocaptk.errors import InputError
from mocaptk.names import printable

EXAMPLES = {
    "simulate": "my_walk.bvh --out simulated.bvh",
    "view": "my_walk.bvh",
    "ingest": "my_recordings/ --store motions.zarr",
    "build-index": "motions.zarr",
    "train": f"{FOR_CLIPS} --store motions.zarr --run runs/walk",
    "evaluate": "runs/walk --strict",
    "export-video": "runs/walk --out walk.mp4",
    "export": "runs/walk --out walk.bvh --skeleton source",
    "run": f"{FOR_CLIPS} my_walk.bvh --out out",
    "inspect": "my_walk.bvh",
    "verify": "motions.zarr",
    "remove": "motions.zarr --clips 'jump_*'",
    "search": "motions.zarr --clip my_walk --time 1.5",
    "match": "motions.zarr --path eight --out eight.mp4",
    "record": "expert --env FetchPush-v4 --out push.hdf5",
}
"""The arguments of an example, for each command."""


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Help is printed before any argument is taken in, so the method is noted first."""
        if "--help" in args:
            method = self.make_parser(ctx).parse_args(list(args))[0].get("method")
            ctx.meta["method"] = method if isinstance(method, str) else ""
        return super().parse_args(ctx, args)

    def get_help(self, ctx: Any) -> str:
        """These parts are plain text, since rich would wrap a command and take [x] for markup."""
        usual, name = super().get_help(ctx), ctx.meta.get("method")
        settings, example = _about_method(name) if name else ("", EXAMPLES[str(self.name)])
        parts = usual, settings, f"Example: mocaptk {self.name} {example}"
        return "\n\n".join(part for part in parts if part.strip())


def _about_method(name: str) -> tuple[str, str]:
    """Its settings, and the arguments of an example."""
    from mocaptk.methods import method_named  # torch is slow to import
    from mocaptk.settings import described

    try:
        method = method_named(name, typed=name)
    except InputError as error:
        return printable(str(error)), EXAMPLES["train"]
    lines = [f"The settings of {name} and their defaults, for --set KEY=VALUE:", ""]
    for assignment, meaning in sorted(described(method.defaults).items()):
        head = f"  {assignment:28}  "
        lines.append(textwrap.fill(meaning, 80, initial_indent=head, subsequent_indent=" " * 32))
    budget = f"The default budget is {method.preset.samples:,} samples."
    if method.other_defaults:
        budget += f" {method.other_defaults} `mocaptk inspect RUN` shows a run's own defaults."
    source = f"--init runs/{method.rests_on}" if method.rests_on else "--store motions.zarr"
    if method.is_gym:
        source = "--env ENV_ID" + " --store demos.zarr" * (method.demonstrations == "needed")
    return "\n".join([*lines, "", textwrap.fill(budget, 80)]), f"{name} {source} --run runs/first"
