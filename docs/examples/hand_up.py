"""Tracking with one more reward term: keep the right hand above the head.

In this folder, run:

    export MOCAPTK_METHODS=hand_up
    mocaptk train hand_up:HAND_UP --store motions.zarr --clips my_walk --run runs/hand_up
    mocaptk export-video runs/hand_up --out hand_up.mp4
"""

import torch

from mocaptk.extend import CharacterEnv, Reward, body_position, derive, reference_angles


def hand_up(env: CharacterEnv, height: float) -> torch.Tensor:
    """1 if the hand is `height` metres above the floor, falling to 0 a metre lower."""
    return (1 + body_position(env, "right_hand")[:, 2] - height).clamp(0, 1)


def other_joints(env: CharacterEnv) -> torch.Tensor:
    """The tracker's joint reward, without the right arm."""
    arm = ("right_shoulder", "right_elbow")
    others = [not name.startswith(arm) for name in env.character.hinge_names]
    errors = (env.state.qpos[:, 7:] - reference_angles(env))[:, others]
    return torch.exp(-2 * errors.square().sum(dim=1))


# The tracker's own terms would pull the hand back to its recorded place, so those give way.
HAND_UP = derive(
    "track",
    rewards={
        "hand_up": Reward(hand_up, weight=2.5, height=1.75),
        "joint": Reward(other_joints, weight=1.2),
        "body": None,
    },
    terminations={"body": None, "lost": None},
)
