"""Tracking: follow a reference frame by frame."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from mocaptk import ranks
from mocaptk.arrays import spans
from mocaptk.character.reference import FPS
from mocaptk.envs.imitation import EPISODE_STEPS, ImitationEnv
from mocaptk.envs.library import Library
from mocaptk.envs.protocol import Outcome
from mocaptk.envs.senses import Sensed, turned, wrapped
from mocaptk.settings import within
from mocaptk.sim.protocol import Simulator, State

LOST = 0.5
"""Metres. A body this far from its place around the root counts as a fall."""
HOPELESS = 0.35
"""Metres, times the tolerance. Training gives up on an episode this much sooner."""
OFF_PACE = 1.0
"""m/s of error in the root's velocity, times the tolerance, that also ends one. Without it, a run
is learned as a jog."""

_STRICT_SHARE = 0.25
"""Of each reward, whatever the tolerance, so that precision still pays once the skill is there."""


@dataclass(frozen=True)
class TrackingSettings:
    lookahead: float = within(0.0, 0, 2)
    """Seconds. The policy sees the reference this far ahead, and half as far."""
    adaptive_starts: float = within(0.0, 0, 1)
    """The share of episodes that start where others have been failing."""
    episode_seconds: float = within(10.0, 0.1, 1e4)
    """Of training. Short episodes keep the samples near the starts that were chosen."""
    rehearsal: float = within(0.0, 0, 1)
    """The share of simulations that play their clips from the first frame instead, and to the end.
    They meet the states that errors build up to, which short episodes never do."""
    tolerance: float = within(1.0, 0.1, 10)
    """How large an error still earns a reward, and does not end the episode. A hard skill gets
    nowhere unless a poor attempt is told from a hopeless one."""
    joint_reward: float = within(0.3, 0, 10)
    """The weights of the reward's terms, each of which is from 0 to 1."""
    body_reward: float = within(0.4, 0, 10)
    velocity_reward: float = within(0.3, 0, 10)


def joint_cost(squared_errors: Tensor) -> Tensor:
    """From (count, hinges) in rad^2."""
    return 2 * squared_errors.sum(1)


def body_cost(squared_misses: Tensor, squared_height_error: Tensor) -> Tensor:
    """From (count, bodies) around the root, and the root's own (count,), in m^2."""
    return 150 * squared_misses.mean(1) + 30 * squared_height_error


def velocity_cost(squared_error: Tensor) -> Tensor:
    """From the root's (count,) in (m/s)^2."""
    return 10 * squared_error


def rewards(costs: Tensor, tolerance: float) -> Tensor:
    """1 for no cost, falling to 0."""
    return torch.lerp(torch.exp(costs / -(tolerance**2)), torch.exp(-costs), _STRICT_SHARE)


class TrackingEnv(ImitationEnv):
    """An action is an offset in radians from the reference's next pose."""

    follows_time = True

    def __init__(
        self, sim: Simulator, library: Library, settings: TrackingSettings, seed: int
    ) -> None:
        super().__init__(sim, library, seed, settings.adaptive_starts)
        self.settings = settings
        self.cues = cues = library.cues
        self._next_cues = library.next_cues
        outlook = _outlook(library, math.ceil(settings.lookahead * FPS - 1e-9))
        self._outlook = torch.cat(list(outlook.values()), dim=1)
        sizes = {name: part.shape[1] for name, part in outlook.items()}
        self.outlook_part = spans(sizes)
        self.observation_layout = (
            library.senses.layout
            | sizes
            | {"heading_error": 1}
            | {f"next_{name}_error": size for name, size in cues.compared.items()}
        )
        weights = settings.joint_reward, settings.body_reward, settings.velocity_reward
        self._weights = torch.tensor(weights)
        self._rehearses = torch.arange(self.count) < ranks.portion(settings.rehearsal, self.count)
        whole = max(EPISODE_STEPS, int(library.lengths.max()))
        self._longest = torch.where(self._rehearses, whole, round(settings.episode_seconds * FPS))
        self.memory["cue"] = self._next_cues[self.row]
        self.memory["heading"] = torch.zeros(self.count)  # the reference's, now
        self.memory["turn"] = torch.zeros(self.count)  # from there to the cue's
        self._prepare()
        self.reset(torch.arange(self.count))

    def _prepare(self) -> None:
        """For a task that adds to `memory`, or to the observations, before the first episodes."""

    def observe(self) -> Tensor:
        heading_error = wrapped(self.memory["heading"] - self.sensed.heading)
        errors = self.cues.errors(self.memory["cue"], self.sensed)
        parts = [self.sensed.features, self._look_ahead(), heading_error[:, None], errors]
        return torch.cat(parts, dim=1)

    def reset(self, ids: Tensor) -> None:
        library, rows = self.library, self.starts.draw(len(ids), self.generator)
        self.start_at(ids, rows.where(~self._rehearses[ids], library.first[library.clip[rows]]))

    def _look_ahead(self) -> Tensor:
        return self._outlook.index_select(0, self.row)

    def _base_targets(self) -> Tensor:
        return self.cues.targets(self.memory["cue"])

    def _sense(self, state: State) -> Sensed:
        return self.library.senses(state, self.cues.heading(self.memory["cue"], state.qpos))

    def _begin(self, ids: Tensor, rows: Tensor, places: Tensor) -> None:
        self.memory["cue"][ids] = self._next_cues[rows]
        self.memory["heading"][ids] = self.sensed.heading[ids]
        self.memory["turn"][ids] = self.library.turn[rows]

    def _advance(self) -> None:
        """Move `row` on to the frame that was just aimed for, and cue the one after it."""
        self.row = self.library.next.take(self.row)
        self.memory["cue"] = self._next_cues.index_select(0, self.row)
        self.memory["turn"] = self.library.turn.take(self.row)

    def _judge(self, diverged: Tensor) -> Outcome:
        part, tolerance, cue = self.library.senses.part, self.settings.tolerance, self.memory["cue"]
        errors = self.cues.errors(cue, self.sensed).square()
        heading = self.memory["heading"].add_(self.memory["turn"])
        wanted = turned(self.cues.bodies(cue), heading - self.sensed.heading)
        misses = (wanted - self.sensed.bodies).square().sum(1)
        pace, height = (errors[:, part[name]].sum(1) for name in ("root_velocity", "root_height"))
        costs = [
            joint_cost(errors[:, part["joint_angles"]]),
            body_cost(misses, height),
            velocity_cost(pace),
        ]
        reward = self._weights @ rewards(torch.stack(costs), tolerance)
        worst = misses.amax(1)
        self.fallen |= worst > LOST**2
        failed = self.fallen | (height > LOST**2) | (worst > (tolerance * HOPELESS) ** 2)
        failed |= pace > (tolerance * OFF_PACE) ** 2
        self._advance()
        over = (self.age >= self._longest) | self.library.is_end.take(self.row)
        return Outcome.of(reward, failed, over, diverged)


def _outlook(library: Library, frames: int) -> dict[str, Tensor]:
    """What the policy is told about each row of the library, beside the next pose."""
    parts = {"phase": library.phase}
    for when, ahead in {"soon": (frames + 1) // 2, "later": frames}.items() if frames else ():
        rows, turn = library.later(ahead)
        parts[f"{when}_turn"] = turn[:, None]
        for name in ("root_height", "up_in_root", "hands_and_feet", "root_velocity"):
            parts[f"{when}_{name}"] = library.sensed.features[rows, library.senses.part[name]]
    return parts
