"""From motion capture to a physically simulated character.

The names in `__all__` are the public interface; every module is internal. They are imported on
first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mocaptk.errors import InputError as InputError
    from mocaptk.errors import MocaptkError as MocaptkError
    from mocaptk.formats import read_motion as read_motion
    from mocaptk.puppet import load_puppet as load_puppet
    from mocaptk.runs.policy import load_policy as load_policy
    from mocaptk.runs.policy import make_env as make_env
    from mocaptk.simulation import load_simulation as load_simulation
    from mocaptk.stages.build_index import build_index as build_index
    from mocaptk.stages.evaluate import evaluate as evaluate
    from mocaptk.stages.export import export as export
    from mocaptk.stages.export_video import export_video as export_video
    from mocaptk.stages.ingest import ingest as ingest
    from mocaptk.stages.simulate import simulate as simulate
    from mocaptk.stages.train import train as train
    from mocaptk.store.store import open_store as open_store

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
    "load_simulation": "simulation",
    "make_env": "runs.policy",
    "open_store": "store.store",
    "read_motion": "formats",
    "simulate": "stages.simulate",
    "train": "stages.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mocaptk' has no attribute {name!r}")
    return getattr(import_module(f"mocaptk.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
