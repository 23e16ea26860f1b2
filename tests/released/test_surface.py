"""No released command, flag, key, attribute or argument goes. More may come.

test_methods.py checks the Gymnasium IDs, and the JSON keys that depend on a run's method.
"""

import inspect
import json

import pytest
from released import support, usage

SURFACE = json.loads(support.SURFACE.read_text())


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("surface")


@pytest.fixture(scope="module")
def store_results(released_runs, out):
    return usage.store_results(released_runs, out)


@pytest.fixture(scope="module")
def new_store(store_results, out):
    return out / "store.zarr"


@pytest.fixture(scope="module")
def objects(released_runs, new_store):
    return usage.documented_objects(released_runs, new_store)


@pytest.mark.parametrize("name", SURFACE["flags"])
def test_a_command_takes_its_released_flags(name):
    """An unknown flag is refused even beside --help, which comes before values are checked."""
    flags = [word for flag in SURFACE["flags"][name] for word in (flag, "1")]
    status, _, error = support.command(name, *flags)
    assert "--help" in flags
    assert status == 0, error
    assert support.command(name, *flags, "--zzz")[0] == 2


def test_the_commands_of_a_store_keep_their_json_keys(store_results):
    assert not support.missing(SURFACE["store json"], store_results)


def test_options_and_recipes_keep_their_json_keys(released_runs, tmp_path):
    results = usage.option_results(released_runs, tmp_path)
    assert not support.missing(SURFACE["option json"], results)


def test_methods_settings_and_recipe_keys_are_still_offered(new_store, tmp_path):
    choices = SURFACE["choices"]
    errors = usage.refusals(choices["methods"], new_store, tmp_path)
    gone = {name: set(due) - support.words(errors[name]) for name, due in choices.items()}
    assert not {name: lost for name, lost in gone.items() if lost}


def test_documented_attributes_and_columns_remain(objects):
    attributes, columns = SURFACE["attributes"], SURFACE["columns"]
    assert set(attributes["mocaptk"]) <= set(objects["mocaptk"].__all__)
    assert issubclass(objects["mocaptk"].InputError, objects["mocaptk"].MocaptkError)
    assert not [(n, a) for n in attributes for a in attributes[n] if not hasattr(objects[n], a)]
    assert not [(n, c) for n in columns for c in columns[n] if c not in objects[n].columns]


@pytest.mark.parametrize("name", SURFACE["signatures"])
def test_a_function_takes_every_call_that_it_did(name, objects):
    owner, _, attribute = name.rpartition(".")
    now, due = inspect.signature(getattr(objects[owner], attribute)), SURFACE["signatures"][name]
    assert list(now.bind_partial(*due["positional"]).arguments) == due["positional"]
    for given in (due["required"], due["positional"] + due["keyword"]):
        now.bind(**dict.fromkeys(given))  # raises TypeError if one has gone, or more are needed
