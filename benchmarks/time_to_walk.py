"""Seconds of training until 35_01 is learned: mocaptk beside stable-baselines3's PPO.

    python benchmarks/time_to_walk.py

The peer gets our task, physics, network, batch sizes, epochs, discount, noise and its schedule, and
our rule for the learning rate. What it cannot take are the SOAP optimiser and the averaged policy.
Every 20,000 samples the clock stops for the same evaluation. A run is given up after 5 minutes.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np
import torch
from common import SEEDS, indexed_store
from plain_env import PlainTracking
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

import mocaptk
from mocaptk.evaluation.imitation import summarise
from mocaptk.evaluation.rollouts import play_clips
from mocaptk.learn.algorithms.ppo import CLIP, FIRST_RATE, adapted_rate
from mocaptk.runs.run import Run

LIMIT_SECONDS = 300
STRIDE = 20_000
Policies = Iterator[Callable[[torch.Tensor], torch.Tensor]]
"""The policy after each further STRIDE samples."""


def new_env(run: Run, num_envs: int, stream: str, seed: int):
    return run.task.make(run.config(num_envs, stream, seed))


def ours(run: Run, seed: int) -> Policies:
    config = run.config(run.settings.simulations, "training", seed)
    generator = torch.Generator().manual_seed(seed)
    learner = run.method.learner(run.task, run.settings, config, generator)
    while True:
        learner.iterate()
        if learner.samples % STRIDE == 0:
            yield learner.agent.policy


class Batched(VecEnv):
    """Our batched task behind the peer's interface."""

    def __init__(self, task, plain: PlainTracking) -> None:
        self.task, self.scale = task, plain.scale
        super().__init__(task.num_envs, plain.observation_space, plain.action_space)

    def reset(self):
        return self.task.observe().numpy()

    def step_async(self, actions):
        self.result = self.task.step(torch.from_numpy(actions * self.scale))

    def step_wait(self):
        result, infos = self.result, [{} for _ in range(self.num_envs)]
        done, last = result.terminated | result.truncated, self.task.observe().numpy()
        for n in done.nonzero()[:, 0].tolist():
            infos[n] = {
                "terminal_observation": last[n],
                "TimeLimit.truncated": bool(result.truncated[n]),
            }
        self.task.reset(done.nonzero()[:, 0])
        return self.task.observe().numpy(), result.reward.numpy(), done.numpy(), infos

    def get_attr(self, *_, **__):
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


def peer(run: Run, seed: int, batched: bool) -> Policies:
    settings, task = run.settings, new_env(run, run.settings.simulations, "training", seed)
    scale, rollout = (
        np.full(len(task.action_scale), 0.1, "f4"),
        settings.simulations * settings.steps,
    )
    plain = Batched(task, PlainTracking(task, scale))
    plain = plain if batched else DummyVecEnv([lambda: PlainTracking(task, scale)] * 8)
    env, rate = VecNormalize(plain, clip_obs=5, gamma=settings.discount), [FIRST_RATE]
    model = PPO(
        "MlpPolicy",
        env,
        learning_rate=lambda _: rate[0],
        n_steps=rollout // env.num_envs,
        batch_size=settings.minibatch,
        n_epochs=settings.epochs,
        gamma=settings.discount,
        gae_lambda=settings.gae_lambda,
        clip_range=CLIP,
        policy_kwargs={"net_arch": list(settings.hidden), "activation_fn": torch.nn.ReLU},
        seed=seed,
    )
    model.policy.log_std.requires_grad_(False)

    def policy(observations):
        actions, _ = model.predict(env.normalize_obs(observations.numpy()), deterministic=True)
        return torch.from_numpy(actions * scale)

    while True:
        left = settings.anneal ** min(model.num_timesteps / settings.anneal_samples, 1)
        model.policy.log_std.copy_((task.action_scale * settings.noise * left / 0.1).log())
        model.learn(rollout, reset_num_timesteps=False, log_interval=None)
        # Its figure is the mean over the last epoch, which is a little behind ours.
        rate[0] = adapted_rate(
            rate[0], model.logger.name_to_value["train/approx_kl"], settings.kl * left
        )
        if model.num_timesteps % STRIDE == 0:
            yield policy


def race(run: Run, policies: Policies) -> tuple[float, int, bool]:
    """Seconds, samples, and whether it was learned by then."""
    spent, samples = 0.0, 0
    while spent < LIMIT_SECONDS:
        start = time.perf_counter()
        policy = next(policies)
        spent, samples = spent + time.perf_counter() - start, samples + STRIDE
        env = new_env(run, 64, "evaluation", 0)
        if summarise(env, play_clips(env, policy)).metrics["learned"]:
            return spent, samples, True
    return spent, samples, False


def check_same_task(run: Run) -> None:
    task = new_env(run, 1, "training", 0)
    plain = PlainTracking(task, np.ones(len(task.action_scale)))
    plain.reset(seed=0)
    task.start_at(torch.arange(1), torch.tensor([plain.row]))
    plain.data.qvel = task.sim.batch.qvel[0]
    for action in 0.1 * torch.randn(8, 1, len(task.action_scale)):
        observation, reward, *_ = plain.step(action[0].numpy())
        np.testing.assert_allclose(reward, task.step(action).reward[0], atol=1e-3)
        np.testing.assert_allclose(observation, task.observe()[0], atol=1e-2)


if __name__ == "__main__":
    torch.set_num_threads(1)  # the quickest for both, on networks of this size
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        mocaptk.train(
            "track", folder / "run", store=indexed_store(folder, "cmu/35_01.bvh"), samples=1
        )
        run = Run(folder / "run")
        check_same_task(run)
        entrants = {
            "mocaptk": lambda seed: ours(run, seed),
            "stable-baselines3, 8 environments": lambda seed: peer(run, seed, batched=False),
            "stable-baselines3, our batch": lambda seed: peer(run, seed, batched=True),
        }
        results = {name: [] for name in entrants}
        for seed in SEEDS:
            for name, start in entrants.items():
                results[name].append(race(run, start(seed)))
                print(f"seed {seed}, {name}: {results[name][-1]}", flush=True)
    base = median(spent for spent, _, _ in results["mocaptk"])
    for name, runs in results.items():
        spent, samples, learned = zip(*runs, strict=True)
        print(
            f"{name}: {median(spent):.1f} s ({median(spent) / base:.1f}x), "
            f"{median(samples):,} samples, "
            f"{sum(samples) / sum(spent):,.0f} samples/s, {sum(learned)} of {len(runs)} learned"
        )
