"""The tracking task as an ordinary Gymnasium environment: one MjData and numpy.

The peer gets this and not `mocaptk.make_env`, whose batch of one would slow it down.
"""

import gymnasium
import mujoco
import numpy as np

from mocaptk.envs.character import CharacterEnv

BODY_ERROR, VELOCITY_ERROR = 0.35, 1.0
"""An episode fails beyond these, in m and m/s, as it does in `track` by default."""


class PlainTracking(gymnasium.Env):
    """For one clip that loops. Actions are in units of `scale` radians."""

    def __init__(self, env: CharacterEnv, scale: np.ndarray) -> None:
        motions, character = env.motions, env.character
        self.model, self.substeps = env.sim.scene.compile(), env.sim.scene.substeps
        self.data = mujoco.MjData(self.model)
        self.scale, self.lag, self.ends = (
            scale,
            character.servo_lag,
            motions.sensors.key_bodies.numpy(),
        )
        self.qpos, self.qvel, self.turn, self.phase = (
            tensor.numpy() for tensor in (motions.qpos, motions.qvel, motions.turn, motions.phase)
        )
        self.headings, self.bodies, self.features = (
            t.numpy() for t in vars(motions.proprioception).values()
        )
        self.twist = np.zeros(4)
        self.may_touch = {0, *(np.flatnonzero(motions.floor[0].isinf()) + 1)}
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, env.observe().shape[1:])
        self.action_space = gymnasium.spaces.Box(-100, 100, scale.shape)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.age = self.np_random.integers(len(self.qpos)), 0
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos, self.data.qvel = self.qpos[self.row], self.qvel[self.row]
        self.data.qvel[3:] += 0.1 * self.np_random.normal(size=self.model.nv - 3)
        self.heading = float(self.headings[self.row])
        return self._observe(), {}

    def step(self, action):
        self.heading += float(self.turn[self.row])
        self.row, self.age = (self.row + 1) % len(self.qpos), self.age + 1
        data, row = self.data, self.row
        data.ctrl = self.qpos[row, 7:] + self.lag * self.qvel[row, 6:] + action * self.scale
        mujoco.mj_step(self.model, data, self.substeps)
        observation = self._observe()
        misses = np.square(_about_z(self.heading) @ self.bodies[row] - self.relative).sum(0)
        errors = np.square(self.features[row, :47] - observation[:47])
        pace = errors[44:].sum()
        reward = 0.3 * np.exp(-2 * errors[4:32].sum()) + 0.3 * np.exp(-10 * pace)
        reward += 0.4 * np.exp(-150 * misses.mean() - 30 * errors[0])
        fallen = not self.may_touch.issuperset(self.model.geom_bodyid[data.contact.geom2].tolist())
        failed = bool(fallen or misses.max() > BODY_ERROR**2 or pace > VELOCITY_ERROR**2)
        return observation, float(reward), failed, self.age >= 300 and not failed, {}

    def _observe(self):
        data = self.data
        mujoco.mj_kinematics(self.model, data)
        mujoco.mj_collision(self.model, data)
        qpos, qvel = data.qpos, data.qvel
        mujoco.mju_mulQuat(self.twist, qpos[3:7], self.qpos[self.row, 3:7] * (1, -1, -1, -1))
        heading = self.headings[self.row] + 2 * np.arctan2(self.twist[3], self.twist[0])
        self.relative, back = (data.xpos[1:] - qpos[:3]).T, _about_z(-heading)
        ends = (back @ self.relative[:, self.ends]).ravel()
        own = np.concatenate(
            [qpos[2:3], data.xmat[1, 6:], qpos[7:], ends, back @ qvel[:3], qvel[3:]]
        )
        error = (self.heading - heading + np.pi) % (2 * np.pi) - np.pi
        ahead = self.features[(self.row + 1) % len(self.qpos), :47] - own[:47]
        return np.concatenate([own, self.phase[self.row], [error], ahead], dtype=np.float32)


def _about_z(angle):
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
