"""Brings the training state in a checkpoint of run format 1 up to date."""

from typing import Any

from mocaptk.arrays import StateDict


def migrated(checkpoint: StateDict) -> StateDict:
    """A checkpoint that is up to date already comes back as it was."""
    learner, *others = map(_learner, [checkpoint["learner"], *checkpoint["others"]])
    return checkpoint | {"learner": learner, "others": others}


def _learner(state: StateDict) -> StateDict:
    state = {
        key: value if key == "networks" else _optimisers(value) for key, value in state.items()
    }
    if "env" in state and "extensions" not in state:
        state["extensions"] = {name: {"replay": rows} for name, rows in state.pop("replay").items()}
        state["env"] = _env(state["env"])
    return state


def _optimisers(state: Any) -> Any:
    """Format 1 has a layout of its own for an optimiser's state. Format 2 has torch's."""
    match state:
        case {"rate": rate, "steps": steps, "moments": moments}:
            options = {"lr": rate, "betas": (0.9, 0.95), "step": steps}
            groups = [options | {"params": list(range(len(moments)))}]
            return {"state": dict(enumerate(moments)), "param_groups": groups}
        case dict():
            return {key: _optimisers(value) for key, value in state.items()}
    return state


def _env(state: StateDict) -> StateDict:
    """Format 1 has one `memory` for a task's state. Format 2 divides it among the task's parts."""
    goal = {key.lstrip("_"): value for key, value in state.get("goal", {}).items()}
    state = state | {"command": goal | {"velocity": goal.get("command")}}
    if "memory" not in state:
        return state
    memory, starts = state["memory"], state["starts"]
    renamed = {"targets": memory.get("cue"), "features": memory.get("box")}
    parts = {
        "reference": memory | renamed | {"matcher": state.get("matcher")},
        "command": state["command"],
        "latent": {"frames_left": memory.get("held")},
        "style": {"style": state.get("style")},
        "push": memory,
        "controller": {},
    }
    # Snapshots for rewinding are not carried over: the next step takes new ones.
    resets = memory | starts | {"pending": starts["unreviewed"], "snapshots": [], "steps": 0}
    return state | {"proprioception": state["sensed"], "resets": resets, "parts": parts}
