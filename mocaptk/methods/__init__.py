"""Every training method. Each is a task, its settings, its trials, and the parts that learn it."""

from mocaptk.errors import UsageError
from mocaptk.methods import (
    amp,
    bc,
    calm,
    carry,
    direct,
    gail,
    her,
    matching,
    muscle,
    rewarded,
    track,
)
from mocaptk.methods.method import Method
from mocaptk.settings import refuse_unknown

METHODS = {
    "track": track.TRACK,
    "muscle": muscle.MUSCLE,
    "carry": carry.CARRY,
    "amp": amp.AMP,
    "calm": calm.CALM,
    "direct": direct.DIRECT,
    "matching": matching.MATCHING,
    "steer": matching.STEER,
    "her": her.HER,
    "bc": bc.BC,
    "gail": gail.GAIL,
    "ppo": rewarded.PPO,
    "trpo": rewarded.TRPO,
}


def method_named(name: str) -> Method:
    refuse_unknown([name], METHODS, "method", UsageError)
    return METHODS[name]
