"""Directing a frozen CALM policy: an action chooses its latent."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mocaptk.envs.goals import Commands, Goal, Reach, Start, Targets
from mocaptk.envs.protocol import Outcome, Policy
from mocaptk.envs.repertoire import Repertoire
from mocaptk.envs.senses import on_floor
from mocaptk.envs.style import StyleEnv, StyleSettings
from mocaptk.errors import InputError
from mocaptk.matching.database import STANDING
from mocaptk.settings import one_of, within
from mocaptk.sim.protocol import Simulator

INTERVAL = 5
"""Frames for which a director's latent holds."""
REACH = Reach(seconds=(3.0, 6.0), spare_seconds=6.0, radius=0.5)
"""There is room for the wide turns that a style may need."""
SIGHT = 4.0
"""Metres, beyond which a place is only a heading."""

_BONUS = 20.0
"""For reaching a target, in frames of going straight for it."""
_FELT = ("root_height", "up_in_root", "hands_and_feet", "root_velocity", "root_spin")
_TURN_GAIN = 2.0
"""Rad/s that a lesson turns for each radian that it is off course."""


@dataclass(frozen=True)
class DirectingSettings:
    task: str = one_of("location", "heading")
    task_reward: float = within(0.5, 0, 10)
    """The weight of making way."""
    style_reward: float = within(0.5, 0, 10)
    """The weight of the cosine to the nearest latent of the requested style."""
    warm_start: int = within(300, 0, 1e6)
    """Steps of fitting the policy to choose latents that turn its way, before any simulation."""


class Puppet(StyleEnv):
    """An action is a latent, for the CALM policy to act on."""

    def __init__(self, sim: Simulator, repertoire: Repertoire, mover: Policy, seed: int) -> None:
        self.repertoire, self.mover = repertoire, mover
        super().__init__(sim, repertoire.library, repertoire.weights, StyleSettings(), seed)

    def step(self, actions: Tensor) -> Outcome:
        self.latent = normalize(actions, dim=1)
        return super().step(self.mover(torch.cat([self.sensed.features, self.latent], dim=1)))

    def sight(self, style: Tensor, way: Tensor) -> Tensor:
        """A director's observation, given latents and the complex metres that are left to go."""
        return self._sight(self.sensed.features, style, way * torch.exp(-1j * self.sensed.heading))

    def _sight(self, senses: Tensor, style: Tensor, way: Tensor) -> Tensor:
        felt = [senses[:, self.library.senses.part[name]] for name in _FELT]
        polar = torch.stack([way.angle(), way.abs().clamp(max=SIGHT)], dim=1)
        return torch.cat([*felt, torch.view_as_real(way.sgn()), polar, style], dim=1)


class DirectingEnv(Puppet):
    """An action is added to the latent of the episode's style. A step is one frame."""

    action_limit = 2.0

    def __init__(
        self,
        sim: Simulator,
        repertoire: Repertoire,
        mover: Policy,
        settings: DirectingSettings,
        seed: int,
    ) -> None:
        self.settings, self._typical = settings, repertoire.typicals()
        self.travelling = (repertoire.paces > STANDING).nonzero()[:, 0]
        """The styles that can be sent somewhere."""
        if not len(self.travelling):
            raise InputError(
                f"No style of this CALM run travels at over {STANDING} m/s, so there is nothing "
                "to direct. Train it with a walk or a run among its clips."
            )
        self.goal: Goal = (
            Targets(sim.count, reach=REACH) if settings.task == "location" else Commands(sim.count)
        )
        self.style = torch.zeros(sim.count, dtype=torch.long)
        super().__init__(sim, repertoire, mover, seed)
        size = repertoire.latents.shape[1]
        aim = {"direction": 2, "bearing": 1, "distance": 1, "style": size}
        self.observation_layout = {name: self.library.senses.layout[name] for name in _FELT} | aim
        self.action_layout, self.action_scale = {"latent_offset": size}, torch.ones(size)

    def observe(self) -> Tensor:
        goal = self.goal
        way = goal.offset if isinstance(goal, Targets) else SIGHT * goal.command.sgn()
        return self.sight(self._wanted(), way)

    def step(self, actions: Tensor) -> Outcome:
        return super().step(self._wanted() + actions)

    def lessons(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Observations, and offsets to windows of their style that turn towards the goal."""
        known, choices = (
            self.repertoire,
            torch.randint(len(self.travelling), (count,), generator=generator),
        )
        typical = self._typical[styles := self.travelling[choices]]
        way = SIGHT * torch.randn(count, generator=generator, dtype=torch.complex64)
        turning = _TURN_GAIN * (way / known.velocity[typical]).angle()
        style = known.latents[typical]
        costs = 2 * (turning[:, None] - known.turning).abs() - style @ known.latents.T
        best = costs.masked_fill_(styles[:, None] != known.style, torch.inf).argmin(1)
        senses = self.library.sensed.features[known.of_styles(styles, generator)]
        return self._sight(senses, style, way), known.latents[best] - style

    def assign(self, ids: Tensor, styles: Tensor) -> None:
        """Give these episodes a style, and a goal to suit it."""
        self.style[ids] = styles
        places = on_floor(self.sim.state().qpos[ids])
        start = Start(places, self.sensed.heading[ids], self.repertoire.paces[styles])
        self.goal.begin(ids, start, self.generator)

    def notes(self) -> dict[str, Tensor]:
        return self.goal.notes()

    def _wanted(self) -> Tensor:
        return self.repertoire.latents[self._typical[self.style]]

    def _begin(self, ids: Tensor, rows: Tensor, places: Tensor) -> None:
        super()._begin(ids, rows, places)
        choices = torch.randint(len(self.travelling), ids.shape, generator=self.generator)
        self.assign(ids, self.travelling[choices])

    def _judge(self, diverged: Tensor) -> Outcome:
        outcome, goal, repertoire = super()._judge(diverged), self.goal, self.repertoire
        way_made = (on_floor(self.state.qvel) / goal.command).real.clamp(-1, 1)
        goal.update(on_floor(self.state.qpos), self.generator)
        earned = (1 + way_made) / 2 + (_BONUS * goal.reached if isinstance(goal, Targets) else 0)
        cosines = self.latent @ repertoire.latents.T
        closeness = cosines.masked_fill_(self.style[:, None] != repertoire.style, 0).amax(1)
        reward = self.settings.task_reward * earned + self.settings.style_reward * closeness
        return replace(outcome, reward=reward * ~diverged, style=None)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"goal": self.goal.state_dict(), "style": self.style}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.goal.load_state_dict(state["goal"])
        self.style = state["style"]
