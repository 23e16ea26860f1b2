"""CALM's high-level controller."""

import shutil
import tracemalloc

import numpy as np
import pytest
import torch
from characters import (
    dataset_of,
    learn_on_a_cart,
)

import mocaptk
from helpers import (
    TINY,
    command,
    replay_error,
    tiny_settings,
)
from mocaptk import InputError
from mocaptk.learn.policy import ActorPolicy
from mocaptk.methods import METHODS
from mocaptk.methods.base import FrozenRun
from mocaptk.stages.run import run_recipe


@pytest.fixture(scope="module")
def high_level(store, tmp_path_factory):
    """An untrained run of `direct`, whose CALM run has been deleted."""
    folder = tmp_path_factory.mktemp("high_level")
    settings = tiny_settings("calm") | {"styles.walk": "*walk"}
    mocaptk.train("calm", folder / "calm", store=store, samples=1, settings=settings)
    mocaptk.train(
        "direct", folder / "run", init=folder / "calm", samples=1, settings=TINY | {"warm_start": 2}
    )
    shutil.rmtree(folder / "calm")
    return folder / "run"


@pytest.mark.parametrize(
    ("settings", "iterations"),
    [
        ({"warm_start": 100}, 0),
        ({"warm_start": 0, "minibatch": 128, "noise": 0.08, "kl": 0.05}, 20),
    ],
)
def test_it_learns_to_steer_a_cart_to_places_through_the_latent(store, settings, iterations):
    calm = METHODS["calm"].task(dataset_of(store, "*walk"), METHODS["calm"].defaults)
    latents = torch.zeros(len(calm.skills.style), 16)
    latents[:, 0], latents[:, -1] = calm.skills.turning / 3.5, 1

    def turn(observations):
        return observations[:, -16:-15].expand(-1, 28) - calm.skills.prior.mean_pose

    layouts = calm.observation_layout, calm.action_layout
    low_level = ActorPolicy(turn, *layouts, {"encoder": lambda windows: latents})
    before, after = learn_on_a_cart("direct", FrozenRun(calm, low_level), 64, settings, iterations)
    assert after["success"] > 0.8 > 0.3 > before["success"]


@pytest.mark.slow
def test_it_learns_to_steer_the_simulated_humanoid(store, tmp_path):
    calm = {"hidden": [128, 64], "simulations": 64, "steps": 16, "cloning_samples": 50_000}
    base, run = tmp_path / "calm", tmp_path / "direct"
    mocaptk.train("calm", base, store=store, clips="*walk", samples=55_000, settings=calm)
    direct = {"task": "heading", "hidden": [32], "warm_start": 0, "style_reward": 0, "noise": 0.2}
    direct |= {"kl": 0.05}
    before = mocaptk.train("direct", run, init=base, samples=1, settings=direct)
    # It learns to turn first, and then to stay up. How soon varies with the processor's rounding.
    for samples in (100_000, 200_000, 300_000):
        if (after := mocaptk.train("direct", run, samples=samples))["survival"] > 0.8:
            break
    assert after["survival"] > 0.8
    # It is 0.6 to 0.7 when it learns, and else 1 or more.
    assert after["velocity_error"] < 0.86 * before["velocity_error"]


def test_it_keeps_its_own_frozen_copy_and_resumes(high_level, tmp_path):
    run = shutil.copytree(high_level, tmp_path / "run")
    assert mocaptk.train("direct", run, samples=1600)["new_samples"] == 800
    assert (run / "base" / "best.pt").read_bytes() == (high_level / "base" / "best.pt").read_bytes()
    metrics = mocaptk.evaluate(run, episodes=2)
    assert [row["style"] for row in metrics["styles"]] == ["walk", "synthetic_run"]
    assert metrics["init_samples"] == 160
    (tmp_path / "s.toml").write_text('[[step]]\nstyle = "walk"\nto = [0.7, 0]\n')
    assert mocaptk.export_video(run, tmp_path / "a.png", script=tmp_path / "s.toml")["arrived"]
    assert "recognised" in command("evaluate", run, "--episodes", 2).stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("seconds = 1", "needs a style"),
        ('style = "walk"', "never end"),
        ('style = "walk"\nsecond = 1', "Did you mean seconds"),
        ('style = "wlak"\nseconds = 1', "Did you mean walk"),
        ('style = "walk"\nseconds = nan', "seconds must be"),
        ('style = "walk"\nto = [1, true]', r"to must be \[x, y\]"),
        ('style = "walk"\nheading = 90\nseconds = 1', "radians"),
        ('style = "walk"\nheading = 1\nto = [1, 1]', "both"),
    ],
)
def test_a_mistake_in_a_script_is_named_with_its_step(high_level, tmp_path, body, message):
    (tmp_path / "s.toml").write_text(f'[[step]]\nstyle = "walk"\nseconds = 1\n[[step]]\n{body}')
    with pytest.raises(InputError, match=rf"s\.toml: step 2: .*{message}"):
        mocaptk.export(high_level, tmp_path / "a.bvh", script=tmp_path / "s.toml")


def test_a_recipe_polishes_directs_and_films_a_script(tmp_path):
    (tmp_path / "s.toml").write_text(
        '[[step]]\nstyle = "synthetic_run"\nheading = 1\nseconds = 0.2'
    )
    small = "samples = 1\nsettings = { simulations = 4, hidden = [8], warm_start = 2%s }\n"
    (tmp_path / "r.toml").write_text(
        "[ingest]\nsample = ['walk', 'run']\n[train]\nmethod = 'calm'\n"
        + small % ""
        + "[polish]\nsamples = 1\n[direct]\n"
        + small % ", task = 'heading'"
        + "[video]\nscript = 's.toml'"
    )
    result = run_recipe(tmp_path / "r.toml", tmp_path / "out")
    assert len(result["evaluation"]["pictures"]) == 2
    direct = result["direct_evaluation"]
    assert direct["init_samples"] == 2 * 4 * 32
    assert "success" not in direct  # a heading has no target to reach
    speed, commanded = direct["speed"], direct["commanded_speed"]
    assert abs(commanded - speed) < direct["velocity_error"] < commanded + speed
    assert (tmp_path / "out" / "video.mp4").stat().st_size > 1000


def test_a_puppet_keeps_only_the_states_and_controls_that_saving_needs(high_level, tmp_path):
    puppet = mocaptk.load_puppet(high_level)
    latent = puppet.encode("walk")
    puppet.step(latent, heading=0)
    puppet.reset()
    tracemalloc.start()
    for _ in range(200):
        puppet.step(latent, heading=0)
    kept = tracemalloc.get_traced_memory()[0] / 200
    tracemalloc.stop()
    puppet.save(tmp_path / "a.npz")
    saved = np.load(tmp_path / "a.npz")
    needed = saved["state"][0].nbytes + saved["ctrl"][0].nbytes
    assert needed < kept < 1.4 * needed < 5000
    assert replay_error(saved) < 1e-6
