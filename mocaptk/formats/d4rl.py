"""Reads D4RL's HDF5 layout, in which steps lie end to end."""

from collections.abc import Iterator

import numpy as np

from mocaptk.formats.episodes import Draft, check_rows, cut, spans, with_final
from mocaptk.formats.hdf5_files import Group
from mocaptk.formats.refusals import FormatError


def read_d4rl(file: Group) -> Iterator[Draft]:
    file.require("observations", "observations")
    actions, terminals = file.array("actions", "actions"), file.array("terminals", "episodes")
    timeouts, rewards = file.optional("timeouts"), file.optional("rewards")
    timeouts = np.zeros(len(actions), bool) if timeouts is None else timeouts
    observations, following = map(file.observations, ("observations", "next_observations"))
    flags = {"terminals": terminals, "timeouts": timeouts}
    for fields in (observations, following, flags, {"rewards": rewards}):
        check_rows(fields, "actions", actions)
    for name, flag in flags.items():
        if flag.size != len(actions) or not np.isin(flag, (0, 1)).all():
            raise FormatError(f"{name!r} is not one 0 or 1 for each step")
    infos = {
        key: array if array is not None and array.shape[:1] == (len(actions),) else None
        for key, array in file.below("infos").items()
    }

    terminals, timeouts = terminals.ravel() != 0, timeouts.ravel() != 0
    ends = (terminals | timeouts)[:-1]
    for key, now in observations.items():
        after = following.get(key)
        if now is not None and after is not None and after.shape == now.shape:
            ends |= np.any(after[:-1] != now[1:], axis=tuple(range(1, now.ndim)))
    for rows in spans(np.flatnonzero(ends) + 1, len(actions)):
        yield Draft(
            with_final(cut(observations, rows), cut(following, rows)),
            actions[rows],
            None if rewards is None else rewards[rows],
            cut(infos, rows),
            terminated=bool(terminals[rows][-1]),
            truncated=bool(timeouts[rows][-1]),
        )
