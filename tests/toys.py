"""A user's own environments: a point that is moved to a goal."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict


class Point(gymnasium.Env):
    """Its reward is written for one pair of goals, and it reports no success."""

    def __init__(self, breaks=0.0, raises=False):
        place = Box(-2, 2, (2,), float)
        self.observation_space = Dict(observation=place, achieved_goal=place, desired_goal=place)
        self.action_space = Box(np.float32([-2, 0]), np.float32([2, 2]))
        self.breaks, self.raises = breaks, raises

    def compute_reward(self, achieved, desired, info):
        return -float(np.linalg.norm(achieved - desired) > 0.15)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.uniform(-1, 1, (2, 2))
        self.doomed = self.np_random.random() < self.breaks
        return self.seen(), {}

    def step(self, action):
        assert action in self.action_space
        if self.doomed and self.raises:
            raise RuntimeError("the solver gave up")
        move = 0.25 * (action - (0, 1)) / (2, 1)
        self.place = (self.place + move).clip(-2, 2) * (np.nan if self.doomed else 1)
        return self.seen(), self.compute_reward(self.place, self.goal, {}), False, False, {}

    def seen(self):
        return {"observation": self.place, "achieved_goal": self.place, "desired_goal": self.goal}


def expert(seen):
    return np.float32(
        ((seen["desired_goal"] - seen["observation"]) / 0.25).clip(-1, 1) * (2, 1) + (0, 1)
    )


class Taught(Point):
    """It knows its symmetry, and an expert."""

    def __init__(self, clumsy=False):
        super().__init__()
        self.expert = (lambda seen: expert(seen)[:1]) if clumsy else expert
        self.mirrors = [(lambda seen, actions: seen) if clumsy else mirror]


def mirror(seen, actions):
    return {key: values * (-1, 1) for key, values in seen.items()}, actions * (-1, 1)


class Echo(gymnasium.Env):
    """It costs the squared distance of each action from its observation. No luck can learn that."""

    observation_space = action_space = Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = np.float32(self.np_random.uniform(-1, 1, 2))
        return self.shown, {}

    def step(self, action):
        reward = -np.square(action - self.shown).sum()
        return self.reset()[0], reward, False, False, {}


gymnasium.register("Echo-v0", Echo, max_episode_steps=15)
gymnasium.register("Taught-v0", Taught, max_episode_steps=15)
gymnasium.register("Clumsy-v0", Taught, max_episode_steps=15, kwargs={"clumsy": True})
for name, options in {
    "Point": {},
    "Flaky": {"breaks": 0.3},
    "Erring": {"breaks": 0.3, "raises": True},
    "Broken": {"breaks": 1, "raises": True},
}.items():
    gymnasium.register(f"{name}-v0", Point, max_episode_steps=15, kwargs=options)
