"""HER on Fetch, beside stable-baselines3's SAC + HER for the same time.

    python benchmarks/fetch.py [steps] [pick] [few] [push] [longer] [options]
                               [--keep FOLDER] [--seeds N]

Times are CPU seconds of all threads. Ours include making the run, cloning, evaluations and
checkpoints. `--keep` saves each result, so a repeated command measures only what is missing.
"""

import csv
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from common import DATA, SEEDS, run_groups
from stable_baselines3 import SAC, HerReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import mocaptk
from mocaptk.envs.gym.fetch import FetchBatch
from mocaptk.envs.gym.recording import record_episode
from mocaptk.envs.gym.registry import make
from mocaptk.motion.episode import Episode

PICK, PUSH, DEMOS = "FetchPickAndPlace-v4", "FetchPush-v4", "fetch_pick_and_place"
EPISODES = 100
RELATIVE = {"inputs": "relative", "kaleidoscope": True}
"""Without the inputs that only Fetch has, random actions take long to find the block."""
OPTIONS = {
    "plain": {},
    "expert": {"expert_samples": 16_000},
    "curriculum": {"curriculum.reach": "observation[0:3]"},
}


def prepare(store: Path) -> None:
    torch.set_num_threads(1)
    mocaptk.ingest(DATA / "demos" / "her", store)


def success(name: str, policy: Callable[[dict], object]) -> float:
    """In gymnasium-robotics' own environment, on the same episodes for every policy."""
    env = make(name)
    episodes = (record_episode(env, policy, 10**6 + seed) for seed in range(EPISODES))
    return fmean(bool(episode.infos["is_success"][-1]) for episode in episodes)


def checks(run: Path) -> dict[str, float]:
    """Success in the evaluations during training, by samples."""
    rows = csv.DictReader((run / "metrics.csv").read_text().splitlines())
    return {row["samples"]: round(float(row["success"]), 2) for row in rows if row.get("success")}


def timed(run: Path, env: str, seed: int, **options: object) -> dict:
    start = time.process_time()
    result = mocaptk.train("her", run, env=env, seed=seed, **options)
    if result["new_samples"] != result["samples"]:
        raise SystemExit(f"{run} was interrupted, so it cannot be timed. Delete it.")
    figures = {"samples": result["samples"], "seconds": round(time.process_time() - start, 1)}
    return figures | {"checks": checks(run)}


def ours(run: Path, env: str, seed: int, **options: object) -> dict:
    """`success` is the best checkpoint's, and `last` that of the policy at the end of training."""
    figures = timed(run, env, seed, **options)
    policies = {"success": run, "last": run / "checkpoint.pt"}
    return figures | {key: success(env, mocaptk.load_policy(at)) for key, at in policies.items()}


def peer(name: str, seed: int, seconds: float, demos: list[Episode]) -> dict:
    """Any demonstrations are put in its replay buffer before its clock starts."""
    env = VecNormalize(DummyVecEnv([lambda: make(name)]), norm_reward=False)
    options = {"gamma": 0.95, "learning_rate": 1e-3, "policy_kwargs": {"net_arch": [64, 64]}}
    model = SAC("MultiInputPolicy", env, replay_buffer_class=HerReplayBuffer, seed=seed, **options)
    for demo in demos:
        seen = demo.observations
        for key, values in seen.items():
            env.obs_rms[key].update(values)
        for step, action in enumerate(demo.actions.clip(-1, 1)):
            now, then = ({key: rows[[n]] for key, rows in seen.items()} for n in (step, step + 1))
            reward = env.env_method(
                "compute_reward", then["achieved_goal"], now["desired_goal"], {}
            )
            ends = step + 1 == demo.steps
            infos = [{"TimeLimit.truncated": ends}]
            model.replay_buffer.add(now, then, action[None], reward[0], np.array([ends]), infos)
    start = time.process_time()
    model.learn(10**9, callback=lambda *_: time.process_time() - start < seconds)
    figures = {"samples": model.num_timesteps, "seconds": round(time.process_time() - start, 1)}
    act = partial(model.predict, deterministic=True)
    return figures | {"success": success(name, lambda seen: act(env.normalize_obs(seen))[0])}


def kept(path: Path, measure: Callable[[], dict]) -> dict:
    file = path.with_suffix(".json")
    if not file.exists():
        file.write_text(json.dumps(measure()))
    print(f"{path.name}: {file.read_text()}", flush=True)
    return json.loads(file.read_text())


def compare(stem: Path, env: str, store: Path, count: int) -> None:
    """At default settings and the default budget, from the first `count` demonstrations."""
    options = {"store": store, "clips": f"{DEMOS}@:{count}"} if count else {}
    demos = mocaptk.open_store(store).episodes(DEMOS)[:count]
    for seed in SEEDS:
        run = Path(f"{stem}-{seed}")
        seconds = kept(run, partial(ours, run, env, seed, **options))["seconds"]
        kept(Path(f"{run}-peer"), partial(peer, env, seed, seconds, demos))


def steps(store: Path, folder: Path) -> None:
    """Sixteen episodes of the same random actions, each way."""
    actions = np.random.default_rng(0).uniform(-1, 1, (50, 16, 4)).astype("f4")
    env, batch = make(PICK), FetchBatch(make(PICK), 16)
    start = time.process_time()
    batch.reset(range(16))
    for each in actions:
        batch.step(each)
    middle = time.process_time()
    for seed in range(16):
        env.reset(seed=seed)
        for action in actions[:, seed]:
            env.step(action)
    together, alone = 800 / (middle - start), 800 / (time.process_time() - middle)
    print(f"steps/s: {together:.0f}, {together / alone:.2f} times gymnasium-robotics' {alone:.0f}")


def pick(store: Path, folder: Path) -> None:
    compare(folder / "pick", PICK, store, 100)


def few(store: Path, folder: Path) -> None:
    compare(folder / "few", PICK, store, 10)


def push(store: Path, folder: Path) -> None:
    compare(folder / "push", PUSH, store, 0)


def longer(store: Path, folder: Path) -> None:
    """One seed of `few`, trained for far longer than its budget."""
    run, demos = folder / "longer", {"store": store, "clips": f"{DEMOS}@:10"}
    kept(run, partial(ours, run, PICK, 1, samples=80_000, **demos))


def options(store: Path, folder: Path) -> None:
    """Each is judged by its `checks`."""
    for name, option in OPTIONS.items():
        for seed in SEEDS:
            run = folder / f"relative-{name}-{seed}"
            kept(run, partial(timed, run, PUSH, seed, samples=40_000, settings=RELATIVE | option))


if __name__ == "__main__":
    run_groups(__doc__, prepare, steps, pick, few, push, longer, options)
