"""Reads the .npz demonstrations of OpenAI baselines (HER and GAIL) and of stable-baselines."""

from collections.abc import Iterator

import numpy as np

from mocaptk.formats.archives import infos_of, load_fields, observations_of, stacked
from mocaptk.formats.episodes import Draft, check_rows, spans
from mocaptk.formats.refusals import FormatError


def read_baselines(content: bytes) -> Iterator[Draft]:
    """Each field has a row for each episode. HER's files have `info`, and GAIL's `rews`."""
    fields = load_fields(content, {"obs": "observations", "acs": "actions"}, "rews", "info")
    check_rows(fields, "acs", fields["acs"])
    if (obs := fields["obs"]).dtype.kind == "f" and obs.ndim < 3 and obs.size:
        raise FormatError(f"'obs' has shape {obs.shape}, and not (episodes, steps, values)")
    for number, actions in enumerate(fields["acs"]):
        infos, timed_out = infos_of(fields["info"][number] if "info" in fields else ())
        yield Draft(
            observations_of(obs[number]),
            stacked(f"acs[{number}]", actions),
            stacked(f"rews[{number}]", fields["rews"][number]) if "rews" in fields else None,
            infos,
            terminated=timed_out is False,
            truncated=bool(timed_out),
        )


def read_stable_baselines(content: bytes) -> Iterator[Draft]:
    """Steps lie end to end, with a flag on the first of each episode."""
    needed = {"obs": "observations", "actions": "actions", "episode_starts": "episodes"}
    fields = load_fields(content, needed, "rewards")
    actions = stacked("actions", fields["actions"])
    check_rows(fields, "actions", actions)
    starts = stacked("episode_starts", fields["episode_starts"]).reshape(len(actions))
    for rows in spans(np.flatnonzero(starts), len(actions)):
        rewards = stacked("rewards", fields["rewards"][rows]) if "rewards" in fields else None
        yield Draft(observations_of(fields["obs"][rows]), actions[rows], rewards, {})
