"""Reads robomimic's HDF5 layout, which Isaac Lab also writes."""

from collections.abc import Iterator

from mocaptk.formats.episodes import Draft, check_rows, with_final
from mocaptk.formats.hdf5_files import Group
from mocaptk.formats.text import json_field

_NO_OBSERVATIONS = (
    "If it is a robosuite recording of states, add them with robomimic's "
    "convert_robosuite.py and dataset_states_to_obs.py."
)


def read_robomimic(file: Group) -> Iterator[Draft]:
    for demo in file.group("data").numbered("demo"):
        demo.require("obs", "observations", _NO_OBSERVATIONS)
        actions, dones = demo.array("actions", "actions"), demo.optional("dones")
        check_rows({"dones": dones}, "actions", actions)
        yield Draft(
            with_final(demo.observations("obs"), demo.observations("next_obs")),
            actions,
            demo.optional("rewards"),
            demo.columns("states"),
            terminated=dones is not None and bool(dones[-1:].any()),
        )


def robomimic_env(file: Group) -> str | None:
    return json_field(file.group("data").attribute("env_args"), "env_name")
