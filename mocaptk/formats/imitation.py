"""Reads the .npz trajectories of the imitation library."""

from collections.abc import Iterator

import numpy as np

from mocaptk.formats.archives import infos_of, load_fields, observations_of, stacked
from mocaptk.formats.episodes import Draft, check_rows, spans
from mocaptk.formats.refusals import FormatError


def read_imitation(content: bytes) -> Iterator[Draft]:
    """Steps lie end to end, cut at `indices`. Each episode has its final observation."""
    needed = {"obs": "observations", "acts": "actions", "indices": "episodes"}
    fields = load_fields(content, needed, "rews", "infos", "terminal")
    actions, starts = stacked("acts", fields["acts"]), stacked("indices", fields["indices"])
    if not len(actions):
        return
    if np.any(starts % 1) or not np.all(np.diff(np.r_[0, starts, len(actions)]) > 0):
        raise FormatError(f"'indices' does not rise in whole numbers within {len(actions)} steps")
    episodes = spans(starts.astype(int), len(actions))
    check_rows({name: fields.get(name) for name in ("rews", "infos")}, "acts", actions)
    check_rows({"obs": fields["obs"]}, "acts", actions, extra=len(episodes))
    check_rows({"terminal": fields.get("terminal")}, "indices", starts, extra=1)
    for number, rows in enumerate(episodes):
        infos, timed_out = infos_of(fields["infos"][rows] if "infos" in fields else ())
        # `terminal` is also set at a time limit, so it says only that the episode is whole.
        is_whole = "terminal" not in fields or bool(fields["terminal"][number])
        yield Draft(
            observations_of(fields["obs"][rows.start + number : rows.stop + number + 1]),
            actions[rows],
            stacked("rews", fields["rews"][rows]) if "rews" in fields else None,
            infos,
            terminated=is_whole and timed_out is False,
            truncated=not is_whole or bool(timed_out),
        )
