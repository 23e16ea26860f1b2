"""The two ways in which a task uses its clips: frame by frame, or as a motion prior."""

import torch
from torch import Tensor

from mocaptk.envs.character import CharacterEnv, Part, Start
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.proprioception import wrap_angle

_POSE_SECONDS = (0, 4 / 30, 8 / 30)
"""How long ago each pose of an AMP observation was. Neighbouring frames would show a discriminator
mostly the exploration noise, while a quarter of a second shows it the cadence."""
_EXPERT_NOISE = 0.5
"""Standard deviations of noise on an expert's observations, so that it teaches the way back."""


class TrackingReference(Part):
    """Plays a clip frame by frame. `env.row` is the frame that the character should be in now."""

    saved: tuple[str, ...] = ("targets", "heading", "turn")

    def __init__(self, env: CharacterEnv) -> None:
        self.targets = env.motions.next_targets[env.row]
        """Those of the next frame."""
        self.heading, self.turn = torch.zeros(2, env.num_envs).unbind()
        """The reference's heading in the world now, and its turn from there to the next frame."""
        self.errors = env.motions.targets.errors(self.targets, self.heading, env.proprioception)
        """After the last step."""

    def reset(self, env: CharacterEnv, start: Start) -> None:
        self.targets[start.ids] = env.motions.next_targets[start.rows]
        self.heading[start.ids] = env.proprioception.heading[start.ids]
        self.turn[start.ids] = env.motions.turn[start.rows]

    def step(self, env: CharacterEnv) -> None:
        self.heading += self.turn
        self.errors = env.motions.targets.errors(self.targets, self.heading, env.proprioception)
        self.advance(env)

    def advance(self, env: CharacterEnv) -> None:
        """Move on to the frame that was just aimed for, and aim for the one after it."""
        env.row = env.motions.next.take(env.row)
        self.targets = env.motions.next_targets.index_select(0, env.row)
        self.turn = env.motions.turn.take(env.row)


class MotionPrior:
    """The clips as AMP sees them: short histories of poses, with no notion of time."""

    def __init__(self, motions: MotionLib, weights: Tensor) -> None:
        """`weights` says how often each clip is drawn."""
        self.motions, self.weights = motions, weights
        self.mean_pose = motions.qpos[:, 7:].mean(0).float()
        self.lags = [round(seconds * motions.character.fps) for seconds in _POSE_SECONDS]
        rows = [torch.arange(len(motions.qpos))]
        for _ in range(self.lags[-1]):
            rows.append(motions.previous[rows[-1]])
        self._past_rows = torch.stack(rows, dim=1)
        self._frames = self.frame(motions.proprioception.features, motions.turn[motions.previous])
        # A clip's first frames have no history, so they are drawn only if it has no others.
        odds = torch.where(rows[-1] != rows[-2], 1, 1e-6)
        self._odds = odds * (weights / motions.clip.bincount(odds))[motions.clip]

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """Rows of the motion library."""
        return torch.multinomial(self._odds, count, replacement=True, generator=generator)

    def frame(self, features: Tensor, turn: Tensor) -> Tensor:
        """One entry of a history: all but the joint velocities, and the turn since the last."""
        size = self.motions.sensors.span["root_spin"].stop
        return torch.cat([features[:, :size], turn[:, None]], dim=1)

    def history(self, rows: Tensor) -> Tensor:
        """(rows, frames, features), with the latest frame first."""
        return self._frames[self._past_rows[rows]]

    def amp_observations(self, history: Tensor) -> Tensor:
        """What a discriminator is shown: a few poses, and the turn from the first to the last."""
        poses, turn = history[:, self.lags, :-1].flatten(1), history[:, :-1, -1:].sum(1)
        return torch.cat([poses, turn], dim=1)

    def expert_batch(self, rows: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Proprioception near these frames, and the actions that aim at the frames after them."""
        motions, features = self.motions, self.motions.proprioception.features[rows]
        deviations = _EXPERT_NOISE * features.std(0) + 0.01
        noisy = features + deviations * torch.randn(features.shape, generator=generator)
        aims = motions.next[rows]
        return noisy, motions.targets.lead(motions.qpos[aims], motions.qvel[aims]) - self.mean_pose


class AmpReference(Part):
    """Keeps each character's latest poses, to be compared with the motion prior's."""

    saved = ("history", "heading")

    def __init__(self, env: CharacterEnv, prior: MotionPrior) -> None:
        self.prior, self.history = prior, prior.history(env.row)
        self.heading = torch.zeros(env.num_envs)

    def reset(self, env: CharacterEnv, start: Start) -> None:
        self.history[start.ids] = self.prior.history(start.rows)
        self.heading[start.ids] = env.proprioception.heading[start.ids]

    def step(self, env: CharacterEnv) -> None:
        own = env.proprioception
        now = self.prior.frame(own.features, wrap_angle(own.heading - self.heading))
        self.history = torch.cat([now[:, None], self.history[:, :-1]], dim=1)
        self.heading = own.heading.clone()
