"""Two processes on loopback. They start once, and run this file to make several runs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import mocaptk
from helpers import TINY, tiny_settings
from mocaptk.envs import resets
from mocaptk.learn.modules.networks import Normaliser
from mocaptk.learn.optim import Soap
from mocaptk.parallel.distributed import SINGLE, ProcessGroup
from mocaptk.runs import logger, trainer

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
TORCHRUN += ["--local-addr=127.0.0.1"]
HER = {"simulations": 4, "hidden": [16], "minibatch": 32, "updates": 0.2}
ROWS = torch.randn(10, 3, generator=torch.Generator().manual_seed(0))


def fitted(rows, group=SINGLE):
    """A normaliser's mean and variance, and weights after a step, from these rows."""
    weights, normaliser = torch.ones(3, requires_grad=True), Normaliser(3)
    normaliser.update(rows[: 3 if group.rank else None], group)
    Soap([weights], 0.1, group).minimise((rows @ weights).square().mean())
    return normaliser.mean, normaliser.variance, weights.detach()


def few_checks(run, num_envs, stream, *rest, config=trainer.Run.config):
    return config(run, 2 if stream == "checks" else num_envs, stream, *rest)


def work(store, folder):
    import toys  # noqa: F401

    save = trainer.Trainer._save_latest

    def save_each(self):
        name = f"{self.run.folder.name}-{self.group.rank}.pt"
        torch.save(self.learner.state_dict(), folder / name)
        save(self)

    trainer.Trainer._save_latest, logger.plot_curves = save_each, lambda *_: b""
    trainer.Run.config = few_checks
    resets._UPDATE_SAMPLES = 300
    varied = TINY | {"simulations": 21, "push": 20, "adaptive_sampling": 3, "adaptive_starts": 0.5}
    with pytest.raises(mocaptk.MocaptkError, match="cannot share simulations=1"):
        mocaptk.train("track", folder / "whole", store=store, settings={"simulations": 1})
    group = ProcessGroup.join()
    torch.save(fitted(ROWS[group.rank :: 2], group), folder / f"fitted-{group.rank}.pt")
    for name, budgets in {"whole": [840], "broken": [300, 840]}.items():
        for samples in budgets:
            options = {"store": store, "clips": "*walk", "samples": samples}
            mocaptk.train("track", folder / name, settings=varied, **options)
    mocaptk.train("calm", folder / "calm", store=store, samples=320, settings=tiny_settings("calm"))
    small = {"simulations": 5, "hidden": [16], "horizon": 0.1}
    mocaptk.train("mimic", folder / "mimic", store=store, samples=320, minutes=9, settings=small)
    mocaptk.train("trpo", folder / "trpo", env="CartPole-v1", samples=320, settings=TINY)
    mocaptk.train("her", folder / "her", env="Point-v0", samples=300, settings=HER)
    mocaptk.train("track", folder / "grown", samples=640)


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    path = tmp_path_factory.mktemp("ranks")
    mocaptk.train("track", path / "grown", store=store, clips="*walk", samples=320, settings=TINY)
    command = ["env", f"PYTHONPATH={Path(__file__).parents[1]}", *TORCHRUN, __file__, store, path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr
    return path


def states(folder, name):
    return [torch.load(folder / f"{name}-{rank}.pt") for rank in range(2)]


def test_gradients_and_normalisers_are_those_of_all_the_rows(folder):
    shown = torch.cat([ROWS[::2], ROWS[1::2][:3]])
    for mean, variance, weights in states(folder, "fitted"):
        torch.testing.assert_close((mean, variance), (shown.mean(0), shown.var(0, correction=0)))
        torch.testing.assert_close(weights, fitted(ROWS)[2])


@pytest.mark.parametrize("name", ["whole", "calm", "mimic", "trpo", "her", "grown"])
def test_weights_stay_identical_across_ranks_whose_experience_differs(folder, name):
    first, second = states(folder, name)
    for key in ("samples", "networks", "optimisers"):
        torch.testing.assert_close(first[key], second[key], rtol=0, atol=0)
    own = "replay" if name in ("her", "mimic") else "env"
    with pytest.raises((AssertionError, TypeError)):
        torch.testing.assert_close(first[own], second[own])
    assert first["samples"] == {"whole": 840, "her": 300, "grown": 640}.get(name, 320)


def test_where_episodes_fail_is_shared(folder):
    first, second = (state["env"]["resets"]["counts"] for state in states(folder, "whole"))
    assert torch.equal(first, second)
    assert first[0].sum() > 500


def test_a_resumed_run_matches_an_unbroken_one(folder):
    torch.testing.assert_close(states(folder, "broken"), states(folder, "whole"), rtol=0, atol=0)


def test_a_run_resumes_on_another_number_of_processes(folder):
    import toys  # noqa: F401

    assert mocaptk.train("track", folder / "whole", samples=1008)["new_samples"] == 168
    assert mocaptk.train("her", folder / "her", samples=360)["new_samples"] == 60
    assert mocaptk.train("mimic", folder / "mimic", samples=400)["new_samples"] == 80
    replay = torch.load(folder / "her" / "checkpoint.pt")["learner"]["replay"]
    assert len(replay["columns"]["odds"]) == 360 // 15 * 16


@pytest.mark.slow
def test_the_command_learns_a_walk_in_as_many_samples_and_reports_once(store, tmp_path):
    words = ["train", "track", "--store", store, "--clips", "*walk"]
    words += ["--samples", "300000", "--json"]
    command = [*TORCHRUN, "-m", "--", "mocaptk", *words, "--run", tmp_path / "run"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=True)
    metrics = json.loads(result.stdout)
    assert (metrics["samples"], metrics["learned"]) == (300_000, True)


if __name__ == "__main__":
    work(*map(Path, sys.argv[1:]))
