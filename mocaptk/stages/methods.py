"""Every training method, by name."""

from mocaptk.errors import UsageError
from mocaptk.settings import refuse_unknown
from mocaptk.stages import character_methods, external_methods
from mocaptk.stages.method import Method

METHODS = character_methods.METHODS | external_methods.METHODS


def method_named(name: str) -> Method:
    refuse_unknown([name], METHODS, "method", UsageError)
    return METHODS[name]
