"""Where episodes start: reference state initialisation, and its variants."""

from collections.abc import Callable

import torch
from torch import Tensor

from mocaptk.arrays import StateDict
from mocaptk.envs.base import Networks
from mocaptk.envs.character import EPISODE_SECONDS, CharacterEnv, Part

FIRST_SHARE = 0.1
"""The share of episodes that `FailureReplay` starts at a clip's first frame."""

_KEPT = 0.8
"""The share of the failure counts that is kept each time the distribution is updated."""
_UPDATE_SAMPLES = 20_000


class ReferenceStateInit(Part):
    """Episodes start from a random frame of the motion library, but never a clip's last."""

    def __init__(
        self,
        env: CharacterEnv,
        weights: Tensor | None = None,
        adaptive: float = 0,
        rehearsal: float = 0,
        seconds: float = EPISODE_SECONDS,
    ) -> None:
        """Frames are drawn in proportion to `weights`, but for an `adaptive` share that is drawn by
        the risk of failing within a second. Episodes last `seconds`, but for a `rehearsal` share of
        the environments, which play their clips from the first frame to the end."""
        motions, fps = env.motions, env.character.fps
        self._adaptive = adaptive
        self._prior = (~motions.is_end).double() * (1 if weights is None else weights)
        self._prior /= self._prior.sum()
        self._cumulative = self._prior.cumsum(0)
        self._counts, self._recent = torch.zeros(2, 2, len(self._prior)).unbind()
        """Visits and failures: of every rank, and of this rank since the last update."""
        self._pending = 0
        rehearsing = env.group.shard_fraction(rehearsal, env.num_envs)
        self._rehearses = torch.arange(env.num_envs) < rehearsing
        whole = max(EPISODE_SECONDS * fps, int(motions.lengths.max()))
        self.time_limit = torch.where(self._rehearses, whole, round(seconds * fps))
        """Each environment's, in steps."""

    def restart(self, env: CharacterEnv, ids: Tensor) -> None:
        env.start_at(ids, self.draw(env, ids))

    def draw(self, env: CharacterEnv, ids: Tensor) -> Tensor:
        """The rows of the motion library for these environments to start from."""
        shares = torch.rand(len(ids), generator=env.generator, dtype=torch.float64)
        rows = torch.searchsorted(self._cumulative, shares * self._cumulative[-1], right=True)
        return rows.where(~self._rehearses[ids], env.motions.first[env.motions.clip[rows]])

    def step(self, env: CharacterEnv) -> None:
        """Unlike the other parts, resets are stepped after the terminations."""
        if not self._adaptive:
            return
        counts = torch.stack([torch.ones(env.num_envs), env.terminated.float()])
        self._recent.index_add_(1, env.last_row, counts)
        self._pending += env.group.sum_counts(env.num_envs)[0]
        if self._pending >= max(_UPDATE_SAMPLES, 2 * len(self._prior)):
            self._update(env)

    def _update(self, env: CharacterEnv) -> None:
        """Failures are counted where they happen, and not where their episode began. That is fair
        to the start of a long clip, and gives an estimate for every frame that is passed."""
        visits, failures = self._counts.mul_(_KEPT).add_(env.group.sum(self._recent))
        hazard = failures / (visits + 1)
        total = torch.zeros_like(hazard)
        for _ in range(env.character.fps):
            total = hazard + total[env.motions.next]
        risk = (1e-3 - torch.expm1(-total)) * self._prior
        self._cumulative = self._prior.lerp(risk / risk.sum(), self._adaptive).cumsum(0)
        self._recent.zero_()
        self._pending = 0

    def state_dict(self) -> StateDict:
        names = "counts", "recent", "pending", "cumulative"
        return super().state_dict() | {name: getattr(self, f"_{name}") for name in names}

    def load_state_dict(self, state: StateDict) -> None:
        super().load_state_dict(state)
        self._counts, self._recent = state["counts"], state["recent"]
        self._pending, self._cumulative = state["pending"], state["cumulative"]


class VariedInit(ReferenceStateInit):
    """Each episode draws parameters from 0 to 1: its stride, speed, crouch and push strength."""

    saved = ("parameters",)

    def __init__(
        self, env: CharacterEnv, gaits: Tensor | None, ranging: Tensor, **options: float
    ) -> None:
        """`gaits` is the clip for each level of the first three parameters, if the library holds
        variations. `ranging` marks the parameters that have a range to draw from."""
        super().__init__(env, None, **options)
        self._gaits, self.ranging = gaits, ranging
        self.parameters = torch.zeros(env.num_envs, len(ranging))
        self._sampler: Callable[..., Tensor] | None = None

    def prepare(self, env: CharacterEnv, networks: Networks, samples: int | None) -> None:
        self._sampler = networks.get("sampler")

    def draw(self, env: CharacterEnv, ids: Tensor) -> Tensor:
        drawn = torch.rand(len(ids), len(self.ranging), generator=env.generator)
        if self._sampler:
            drawn[:, self.ranging] = self._sampler(len(ids), env.generator)
        self.parameters[ids] = drawn
        if self._gaits is None:
            return super().draw(env, ids)
        levels = torch.tensor(self._gaits.shape)
        clips = self._gaits[(drawn[:, :3] * levels).long().minimum(levels - 1).unbind(1)]
        frames = torch.rand(len(ids), generator=env.generator) * env.motions.lengths[clips]
        return env.motions.first[clips] + frames.long()


class FailureReplay(ReferenceStateInit):
    """Starts many episodes shortly before a recent failure, and some at a clip's first frame.

    It reacts within a few steps and its cost does not grow with the library, unlike `adaptive`.
    A replay that fails again is not replayed, or what no policy can do would crowd out the rest.
    """

    _KEPT, _SHARE = 256, 0.4
    _LEAD_SECONDS = (0.25, 1.35)

    def __init__(
        self,
        env: CharacterEnv,
        weights: Tensor | None = None,
        seconds: float = EPISODE_SECONDS,
        first_share: float = FIRST_SHARE,
    ) -> None:
        super().__init__(env, weights, seconds=seconds)
        self._first_share = first_share
        self._failures, self._is_training = torch.zeros(0, dtype=torch.long), True
        self._is_replay = torch.zeros(env.num_envs, dtype=torch.bool)

    def prepare(self, env: CharacterEnv, networks: Networks, samples: int | None) -> None:
        """Outside training no failure is kept, so that the seed alone decides each start."""
        self._is_training = samples is not None

    def step(self, env: CharacterEnv) -> None:
        if self._is_training:
            failed = env.last_row[env.terminated & ~self._is_replay]
            self._failures = torch.cat([self._failures, failed])[-self._KEPT :]

    def draw(self, env: CharacterEnv, ids: Tensor) -> Tensor:
        rows, first, clip = super().draw(env, ids), env.motions.first, env.motions.clip
        kind, which, when = torch.rand(3, len(ids), generator=env.generator)
        count = len(self._failures)
        self._is_replay[ids] = is_replay = kind < self._SHARE * min(count / 16, 1)
        if count:
            least, most = self._LEAD_SECONDS
            failed = self._failures[(which * count).long() % count]
            lead = ((least + when * (most - least)) * env.character.fps).long()
            before = (failed - lead).maximum(first[clip[failed]])
            rows = before.where(is_replay, rows)
        return rows.where(kind < 1 - self._first_share, first[clip[rows]])

    def state_dict(self) -> StateDict:
        return {"failures": self._failures, "is_replay": self._is_replay}

    def load_state_dict(self, state: StateDict) -> None:
        self._failures, self._is_replay = state["failures"], state["is_replay"]


class FailureRewind(ReferenceStateInit):
    """Winds some failed episodes back by one to two seconds, to be played again.

    Once falls are rare, few samples would otherwise say anything about them.
    """

    def __init__(self, env: CharacterEnv, weights: Tensor, share: float, after: int) -> None:
        """That `share` of the failures is rewound, once training has had `after` samples."""
        super().__init__(env, weights)
        self._final_share, self._after, self._share = share, after, 0.0
        self._snapshots: list[list[Tensor]] = []
        """The older and the newer, which are a second apart."""
        self._steps = 0

    def prepare(self, env: CharacterEnv, networks: Networks, samples: int | None) -> None:
        self._share = self._final_share * (samples is not None and samples >= self._after)

    def step(self, env: CharacterEnv) -> None:
        if not self._share:
            return
        if not self._steps % env.character.fps:
            older = self._snapshots[1] if self._snapshots else _snapshot(env)
            self._snapshots = [older, _snapshot(env)]
        self._steps += 1

    def restart(self, env: CharacterEnv, ids: Tensor) -> None:
        super().restart(env, ids)
        if not self._snapshots:
            return
        chosen = torch.rand(len(ids), generator=env.generator) < self._share
        if len(rewound := ids[env.terminated[ids] & chosen]):
            qpos, qvel, *rest = (each[rewound] for each in self._snapshots[0])
            env.sim.reset(rewound, qpos, qvel)
            for live, old in zip(env.episode_state(), rest, strict=True):
                live[rewound] = old
        for older, newer, now in zip(*self._snapshots, _snapshot(env), strict=True):
            older[ids] = newer[ids] = now[ids]

    def state_dict(self) -> StateDict:
        return super().state_dict() | {"snapshots": self._snapshots, "steps": self._steps}

    def load_state_dict(self, state: StateDict) -> None:
        super().load_state_dict(state)
        self._snapshots, self._steps = state["snapshots"], state["steps"]


def _snapshot(env: CharacterEnv) -> list[Tensor]:
    state = env.sim.state()
    return [state.qpos, state.qvel, *(each.clone() for each in env.episode_state())]
