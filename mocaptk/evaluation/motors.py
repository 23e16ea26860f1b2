"""How hard a robot's motors work, against their limits."""

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.robot.deployment import is_driven, robot_of
from mocaptk.evaluation.base import Evaluation, Row
from mocaptk.evaluation.metric import SHARE, Metric
from mocaptk.names import abridged

MOTOR_METRICS = (
    Metric("peak_torque", "N m", "lower"),
    Metric("peak_torque_share", SHARE, "lower"),
    Metric("peak_joint_speed", "rad/s", "lower"),
    Metric("peak_joint_speed_share", SHARE, "lower"),
)
_AT_LIMIT = 0.999


def motor_loads(character: Character, peaks: Floats) -> Evaluation:
    """`peaks` is (steps, 2, hinges): the largest torques and speeds within each control step."""
    (torques, speeds), names = peaks.max(axis=0).astype(float), character.hinge_names
    limits, given = np.abs(character.torque_limits).max(axis=1), robot_of(character).speed_limits
    saturated, driven = (peaks[:, 0] >= _AT_LIMIT * limits).mean(axis=0), is_driven(character) > 0
    rows: list[Row] = [
        {
            "joint": names[n],
            "peak_torque": torques[n].item(),
            "torque_limit": limits[n].item(),
            "saturated": saturated[n].item(),
            "peak_joint_speed": speeds[n].item(),
            "speed_limit": given.get(names[n]),
        }
        for n in np.flatnonzero(driven)
    ]
    shares = {name: speeds[names.index(name)].item() / limit for name, limit in given.items()}
    values = (
        torques.max().item(),
        (torques / limits)[driven].max(initial=0).item(),
        speeds.max().item(),
        max(shares.values(), default=None),
    )
    too_fast = sorted((name for name in shares if shares[name] > 1), key=lambda n: -shares[n])
    warning = (
        f"The speed limit is exceeded by {abridged(too_fast)}. It is not simulated, so a real "
        "robot would not move like this. Choose a slower clip."
    )
    metrics = {metric.name: value for metric, value in zip(MOTOR_METRICS, values, strict=True)}
    return Evaluation(metrics, {"joints": rows}, warnings=[warning] * bool(too_fast))
