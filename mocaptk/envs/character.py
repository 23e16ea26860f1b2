"""`CharacterEnv`, the environment of every simulated character. A `CharacterTask` composes it."""

from typing import TYPE_CHECKING, NamedTuple, TypeVar

import torch
from torch import Tensor

from mocaptk.arrays import StateDict
from mocaptk.envs.base import EnvConfig, Networks, StepResult
from mocaptk.envs.proprioception import Proprioception, rotate_quaternions_z, rotate_z
from mocaptk.sim.base import Simulator

if TYPE_CHECKING:
    from mocaptk.envs.task import CharacterTask

EPISODE_SECONDS = 10

_START_NOISE = 0.1
"""Rad/s of noise on the root's spin and the joint velocities, so that no two episodes agree."""


class Start(NamedTuple):
    """Episodes that have just been started."""

    ids: Tensor
    rows: Tensor
    """The frame of the motion library that each starts from."""
    qpos: Tensor


class Part:
    """A piece of an environment that has state: its reference, a command, an event or resets.

    A part is made from its environment, and is handed it at every call.
    """

    saved: tuple[str, ...] = ()
    """The attributes that checkpoints keep. Each is a tensor with a row for every environment."""

    def reset(self, env: "CharacterEnv", start: Start) -> None:
        """Set up new episodes."""

    def step(self, env: "CharacterEnv") -> None:
        """Follow a step of the physics, before rewards and terminations are computed."""

    def prepare(self, env: "CharacterEnv", networks: Networks, samples: int | None) -> None:
        """See `Env.prepare`."""

    def record(self, env: "CharacterEnv") -> dict[str, Tensor]:
        """What an evaluation keeps of this frame, beside the character's motion."""
        return {}

    def state_dict(self) -> StateDict:
        return {name: getattr(self, name) for name in self.saved}

    def load_state_dict(self, state: StateDict) -> None:
        for name in self.saved:
            setattr(self, name, state[name])


_Part = TypeVar("_Part", bound=Part)


class CharacterEnv:
    """Implements `Env`. Terms read its attributes, and reach a part's through `part`."""

    def __init__(self, task: "CharacterTask", sim: Simulator, config: EnvConfig) -> None:
        self.task, self.sim, self.num_envs, self.group = task, sim, sim.num_envs, config.group
        self.motions, self.character = task.motions, task.motions.character
        self.observation_layout, self.action_layout = task.observation_layout, task.action_layout
        self.action_scale, self.action_limit = task.action.scale, task.action.limit
        self.action_repeat = task.action.repeat
        self.generator = torch.Generator(torch.get_default_device()).manual_seed(config.seed)
        self.row, self.last_row, self.age = torch.zeros(3, self.num_envs, dtype=torch.long).unbind()
        """Each episode's frame of the motion library, now and a step ago, and its step count."""
        self.state = sim.state()
        """The simulator's state after the last step."""
        self.proprioception = self.motions.sensors(self.state)
        self.fallen, self.terminated = torch.zeros(2, self.num_envs, dtype=torch.bool).unbind()
        """At the last step. Evaluation counts falls, and not every reason to end an episode."""
        self._noisy = torch.tensor([3, 4, 5, *(6 + self.character.driven)])
        self._rewards = {name: term for name, term in task.rewards.items() if term.weight}
        self.resets = task.resets(self)
        self.parts = {name: make(self) for name, make in task.parts.items()}
        self._kinds = {
            kind: part for part in (self.resets, *self.parts.values()) for kind in type(part).mro()
        }
        self.reset(torch.arange(self.num_envs))

    def has(self, kind: type[Part]) -> bool:
        return kind in self._kinds

    def part(self, kind: type[_Part]) -> _Part:
        """The part of this class."""
        part = self._kinds[kind]
        assert isinstance(part, kind)
        return part

    def observe(self) -> Tensor:
        return torch.cat([term.function(self) for term in self.task.observations], dim=1)

    def step(self, actions: Tensor) -> StepResult:
        if self.action_repeat == 1:
            return self.step_once(actions)
        totals: dict[str, Tensor] = {}
        ends = torch.zeros(3, self.num_envs, dtype=torch.bool)
        for _ in range(self.action_repeat):
            result, running = self.step_once(actions), ~ends.any(0)
            for name, value in {"reward": result.reward, **result.log}.items():
                totals[name] = totals.get(name, 0) + running * value / self.action_repeat
            ends |= running & torch.stack([result.terminated, result.truncated, result.diverged])
        return StepResult.of(totals.pop("reward"), ends[0], ends[1], ends[2], log=totals)

    def step_once(self, actions: Tensor) -> StepResult:
        """One control step, whatever the action repeat."""
        task = self.task
        diverged = self.sim.step(task.action.function(self, actions))
        self.state, self.last_row = self.sim.state(), self.row.clone()
        heading = task.heading(self) if task.heading else None
        self.proprioception = self.motions.sensors(self.state, heading)
        self.age += 1
        for part in self.parts.values():
            part.step(self)

        reward, log = torch.zeros(self.num_envs), {}
        for name, term in self._rewards.items():
            log[f"reward/{name}"] = earned = term.weight * term.function(self)
            reward += earned
        never = torch.zeros_like(diverged)
        ends = {"fall": never, "failure": never, "time_out": never}
        for name, rule in task.terminations.items():
            log[f"termination/{name}"] = ended = rule.function(self)
            ends[rule.kind] = ends[rule.kind] | ended
        self.fallen, failed = ends["fall"], ends["fall"] | ends["failure"]
        extras = {name: function(self) for name, function in task.extras.items()}
        result = StepResult.of(reward, failed, ends["time_out"], diverged, extras, log)
        self.terminated = result.terminated
        self.resets.step(self)
        return result

    def reset(self, ids: Tensor) -> None:
        self.resets.restart(self, ids)

    def start_at(self, ids: Tensor, rows: Tensor, at: tuple[complex, float] | None = None) -> None:
        """Start episodes from these rows of the library, moved to a place and heading if given."""
        motions, own, size = self.motions, self.proprioception, len(self._noisy)
        noise = _START_NOISE * torch.randn(len(ids), size, generator=self.generator)
        qpos, qvel = motions.qpos[rows], motions.qvel[rows]
        qvel[:, self._noisy] += noise
        own.copy_rows(ids, motions.proprioception, rows)
        own.features[ids, -size:] += noise
        if at:
            place, heading = at
            turn = (heading - own.heading[ids]).double()
            qpos[:, 0], qpos[:, 1] = place.real, place.imag
            qpos[:, 3:7] = rotate_quaternions_z(qpos[:, 3:7], turn)
            qvel[:, :3] = rotate_z(qvel[:, :3, None], turn)[..., 0]
            own.heading[ids] = heading
        self.sim.reset(ids, qpos, qvel)
        self.row[ids], self.age[ids] = rows, 0
        for part in self.parts.values():
            part.reset(self, Start(ids, rows, qpos))

    def prepare(self, networks: Networks, samples: int | None = None) -> None:
        for part in (self.resets, *self.parts.values()):
            part.prepare(self, networks, samples)

    def record(self) -> dict[str, Tensor]:
        """What the parts have for an evaluation to keep of this frame."""
        return {k: v for part in self.parts.values() for k, v in part.record(self).items()}

    def episode_state(self) -> list[Tensor]:
        """Every tensor that has a row for each episode, outside the simulator."""
        saved = [getattr(part, name) for part in self.parts.values() for name in part.saved]
        return [self.row, self.age, *vars(self.proprioception).values(), *saved]

    def state_dict(self) -> StateDict:
        return {
            "sim": self.sim.snapshot(),
            "generator": self.generator.get_state(),
            "row": self.row,
            "age": self.age,
            "proprioception": vars(self.proprioception),
            "resets": self.resets.state_dict(),
            "parts": {name: part.state_dict() for name, part in self.parts.items()},
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.sim.restore(state["sim"])
        self.generator.set_state(state["generator"].cpu())
        self.row, self.age = state["row"], state["age"]
        self.proprioception = Proprioception(**state["proprioception"])
        self.resets.load_state_dict(state["resets"])
        for name, part in self.parts.items():
            part.load_state_dict(state["parts"][name])
