"""HER on FetchReach, and GAIL, at default settings.

    python benchmarks/demonstrations.py [reach] [gail] [--keep FOLDER] [--seeds N]

Only `reach` is timed. With `--keep`, a repeated command resumes.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean, median

import gymnasium
import torch
from common import DATA, SEEDS, run_groups
from stable_baselines3 import SAC, HerReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import mocaptk
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.gym.recording import record_episode
from mocaptk.envs.gym.registry import make
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.methods import METHODS

REACH = "FetchReach-v4"
STRIDE, LIMIT, SOLVED = 400, 8000, 0.95
Policies = Iterator[Callable[[dict], object]]
"""The policy after each further STRIDE steps."""


def prepare(store: Path) -> None:
    mocaptk.ingest(DATA / "demos" / "stable_baselines", store)


def ours(seed: int) -> Policies:
    method, spec = METHODS["her"], GymSpec(REACH)
    settings, task = method.defaults, method.task(spec, method.defaults)
    config, generator = EnvConfig(settings.simulations, seed), torch.Generator().manual_seed(seed)
    learner = method.learner(task, settings, config, generator)
    while True:
        learner.iterate()
        if learner.samples % STRIDE == 0:
            policy = method.policy(task, settings, learner.networks.state_dict())
            yield partial(spec.spaces.act, policy)


def peer(seed: int) -> Policies:
    env = VecNormalize(DummyVecEnv([lambda: make(REACH)]))
    options = {"gamma": 0.95, "learning_rate": 1e-3, "policy_kwargs": {"net_arch": [64, 64]}}
    model = SAC("MultiInputPolicy", env, replay_buffer_class=HerReplayBuffer, seed=seed, **options)
    while True:
        model.learn(STRIDE, reset_num_timesteps=False)
        yield lambda seen: model.predict(env.normalize_obs(seen), deterministic=True)[0]


def is_solved(env: gymnasium.Env, policy: Callable[[dict], object], episodes: int = 40) -> bool:
    failures = 0
    for seed in range(episodes):
        failures += not record_episode(env, policy, 10**6 + seed).infos["is_success"][-1]
        if failures > round((1 - SOLVED) * episodes):
            return False
    return True


def reach(store: Path, folder: Path) -> None:
    """The clock stops while a policy is tested."""
    torch.set_num_threads(1)
    env, results = make(REACH), {ours: [], peer: []}
    for seed in SEEDS:
        for trainer, found in results.items():
            policies, steps, seconds, solved = trainer(seed), 0, 0.0, False
            while not solved and steps < LIMIT:
                start = time.perf_counter()
                policy = next(policies)
                steps, seconds = steps + STRIDE, seconds + time.perf_counter() - start
                solved = is_solved(env, policy)
            found.append((steps, seconds))
            print(f"  {trainer.__name__}, seed {seed}: {steps} steps, {seconds:.1f} s, {solved=}")
    (steps, seconds), (theirs, slower) = (
        map(median, zip(*r, strict=True)) for r in results.values()
    )
    print(f"reach: {steps} steps and {seconds:.1f} s; SAC {theirs} steps and {slower:.1f} s")


def trained(method: str, run: Path, episodes: int = 100, **options: object) -> list[dict]:
    results = []
    for seed in SEEDS:
        mocaptk.train(method, f"{run}-{seed}", seed=seed, **options)
        results.append(mocaptk.evaluate(f"{run}-{seed}", episodes=episodes))
    return results


def gail(store: Path, folder: Path) -> None:
    for name, demos, algorithms, samples in (
        ("Pendulum-v1", "expert_pendulum", ("ppo", "trpo"), 100_000),
        ("CartPole-v1", "expert_cartpole", ("ppo",), 300_000),
    ):
        env, settings = make(name), {"fixed_horizon": name == "CartPole-v1"}
        env.action_space.seed(0)
        random = mean_return(env, lambda seen, env=env: env.action_space.sample())
        expert = fmean(each.rewards.sum() for each in mocaptk.open_store(store).episodes(demos))
        print(f"{name}: random {random:.0f}, expert {expert:.0f}")
        options = {"env": name, "store": store, "clips": demos, "samples": samples}
        returns = {}
        for algorithm in algorithms:
            run, chosen = folder / f"{demos}-{algorithm}", settings | {"algorithm": algorithm}
            returns[algorithm] = [
                r["return"] for r in trained("gail", run, settings=chosen, **options)
            ]
        constant, run = constant_reward(name), folder / f"{demos}-constant"
        mocaptk.train("ppo", run, env=constant, samples=samples)
        returns["a constant reward"] = [
            mean_return(env, mocaptk.load_policy(run / "checkpoint.pt"))
        ]
        for label, found in returns.items():
            share = (median(found) - random) / (expert - random)
            print(
                f"  {label}: {[round(each) for each in found]}, {share:.0%} of the way", flush=True
            )


def mean_return(env: gymnasium.Env, policy: Callable[[object], object]) -> float:
    return fmean(record_episode(env, policy, seed).rewards.sum() for seed in range(50))


def constant_reward(name: str) -> str:
    def entry() -> gymnasium.Env:
        return gymnasium.wrappers.TransformReward(make(name, fixed_horizon=True), lambda _: 1.0)

    gymnasium.register(
        f"Constant{name}", entry, max_episode_steps=gymnasium.spec(name).max_episode_steps
    )
    return f"Constant{name}"


if __name__ == "__main__":
    run_groups(__doc__, prepare, reach, gail)
