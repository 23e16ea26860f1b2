"""From motion capture to a physically simulated character.

The names in `__all__` are the public interface; every module is internal. They are imported on
first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mocaptk.errors import InputError, MocaptkError
    from mocaptk.formats import read_motion
    from mocaptk.puppet import load_puppet
    from mocaptk.runs.policy import load_policy, make_env
    from mocaptk.stages.build_index import build_index
    from mocaptk.stages.evaluate import evaluate
    from mocaptk.stages.export import export
    from mocaptk.stages.export_video import export_video
    from mocaptk.stages.ingest import ingest
    from mocaptk.stages.train import train
    from mocaptk.store.store import open_store

__all__ = [
    "InputError",
    "MocaptkError",
    "build_index",
    "evaluate",
    "export",
    "export_video",
    "ingest",
    "load_policy",
    "load_puppet",
    "make_env",
    "open_store",
    "read_motion",
    "train",
]

_HOMES = {
    "InputError": "errors",
    "MocaptkError": "errors",
    "build_index": "stages.build_index",
    "evaluate": "stages.evaluate",
    "export": "stages.export",
    "export_video": "stages.export_video",
    "ingest": "stages.ingest",
    "load_policy": "runs.policy",
    "load_puppet": "puppet",
    "make_env": "runs.policy",
    "open_store": "store.store",
    "read_motion": "formats",
    "train": "stages.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mocaptk' has no attribute {name!r}")
    return getattr(import_module(f"mocaptk.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
