"""Tracking with one more reward term: keep the right hand above the head.

In this folder, run:

    export MOCAPTK_METHODS=hand_up
    mocaptk train hand_up:HAND_UP --store motions.zarr --clips my_walk --run runs/hand_up
    mocaptk export-video runs/hand_up --out hand_up.mp4
"""

from torch import Tensor

from mocaptk.extend import CharacterEnv, Reward, body_position, derive


def hand_up(env: CharacterEnv, height: float) -> Tensor:
    """1 if the hand is `height` metres up, falling to 0 a metre lower.

    The height is above the floor. Measured from the head, it would also pay for ducking.
    """
    return (1 + body_position(env, "right_hand")[:, 2] - height).clamp(0, 1)


HAND_UP = derive(
    "track",
    rewards={"hand_up": Reward(hand_up, weight=1.0, height=1.75)},
    # These two would end an episode as soon as the hand left its place in the recording.
    terminations={"body": None, "lost": None},
)
