"""CALM on real physics, its scripts, and directing it from Python."""

import numpy as np
import pytest
import torch

import mocaptk
from helpers import saved, standing, tiny_settings
from mocaptk import InputError
from mocaptk.runs.run import Run


@pytest.fixture(scope="module")
def arms(character):
    return [7 + character.hinge_names.index(f"{side}_shoulder_swing") for side in ("left", "right")]


@pytest.fixture(scope="module")
def poser(character, arms, tmp_path_factory):
    """A CALM run of two styles: standing with the arms low, and with them high."""
    folder = tmp_path_factory.mktemp("poser")
    for name, angle in (("low", 0.0), ("high", 1.4)):
        qpos, times = standing(character, 45)
        qpos[:, arms] = angle + 0.05 * np.sin(4 * times)[:, None]
        saved(character.motion(qpos, 30), folder / "files" / f"{name}.bvh")
    mocaptk.ingest(folder / "files", folder / "store")
    mocaptk.build_index(folder / "store")
    settings = {"hidden": [64], "warm_start": 100, "aid_samples": 120_000, "noise": 0.1}
    settings |= {"simulations": 125, "minibatch": 250, "plain_reward": 0.1, "noise_free": 0.1}
    settings |= {"cloning_samples": 0, "physics": "fast"}  # so it learns from discriminators alone
    mocaptk.train(
        "calm", folder / "run", store=folder / "store", samples=200_000, settings=settings
    )
    return folder / "run"


@pytest.mark.slow
def test_calm_learns_to_take_up_the_style_that_its_latent_asks_for(poser):
    metrics = mocaptk.evaluate(poser, episodes=24)
    assert metrics["survival"] > 0.8
    assert metrics["least_controllability"] > 0.8 > metrics["shuffled_controllability"]
    assert metrics["classifier_accuracy"] == 1
    assert [sum(row["seen_as"].values()) for row in metrics["styles"]] == pytest.approx([1, 1])
    for name in ("confusion.png", "latents.png"):
        assert (poser / name).read_bytes().startswith(b"\x89PNG")
    assert list(mocaptk.load_policy(poser).observation_layout)[-2:] == [
        "joint_velocities",
        "latent",
    ]


def test_the_encoder_learns_through_the_policy_and_never_from_a_discriminator(store, tmp_path):
    def encoder(name, **changes):
        settings = tiny_settings("calm") | {"latent_penalty": 0, "style_reward": 0} | changes
        mocaptk.train("calm", tmp_path / name, store=store, samples=1, settings=settings)
        return Run(tmp_path / name).chosen["networks"]["encoder.together.0.weight"]

    learned = encoder("learned")
    assert not torch.equal(learned, encoder("frozen", encoder_rate=0))
    assert torch.equal(learned, encoder("other", discriminator_rate=0.1))


@pytest.mark.slow
def test_a_script_plays_its_styles_in_turn(poser, arms, tmp_path):
    script = tmp_path / "script.toml"
    script.write_text(
        "".join(f'[[step]]\nstyle = "{s}"\nseconds = 2\n' for s in ("low", "high", "low"))
    )
    assert not mocaptk.export(poser, tmp_path / "a.npz", script=script)["fell"]
    raised = np.load(tmp_path / "a.npz")["qpos"][:, arms].mean(axis=1)
    assert len(raised) == 181
    assert max(raised[60], raised[180]) < 0.7 < raised[120]  # halfway from low to high


@pytest.mark.slow
def test_a_puppet_encodes_blends_and_steps(poser, arms, tmp_path):
    puppet = mocaptk.load_puppet(poser)
    low, high = puppet.encode("low"), puppet.encode("high")
    assert puppet.encode("high", store=poser.parent / "store") == pytest.approx(high, abs=1e-4)
    quarter, angle = puppet.blend(low, high, 0.25), np.arccos(low @ high)
    assert np.arccos([quarter @ low, quarter @ high]) == pytest.approx(
        [angle / 4, 0.75 * angle], abs=1e-3
    )
    puppet.reset("low")
    poses = [puppet.step(high) for _ in range(60)]
    assert poses[-1][arms].mean() > 0.7
    puppet.save(tmp_path / "a.bvh")
    assert mocaptk.read_motion(tmp_path / "a.bvh").frames == 61
    with pytest.raises(InputError, match="16 finite numbers"):
        puppet.step([1, 2])
    with pytest.raises(InputError, match="mocaptk train direct"):
        puppet.step(low, to=(1, 2))
    with pytest.raises(InputError, match="Did you mean high"):
        puppet.encode("hihg")


@pytest.mark.slow
def test_polishing_keeps_a_run_s_clips_and_settings_and_drops_its_aids(poser, tmp_path):
    result = mocaptk.train("calm", tmp_path, init=poser, samples=1, settings={"plain_reward": 0})
    assert result["controllability"] > 0.7
    settings = Run(tmp_path).settings
    assert (settings.simulations, settings.aid_samples, settings.plain_reward) == (125, 0, 0)


@pytest.mark.slow
def test_direct_says_what_it_needs(poser, walker, tmp_path):
    for init, message in (
        (None, "Name it with --init"),
        (walker, "one of `calm`"),
        (poser, "travels"),
    ):
        with pytest.raises(InputError, match=message):
            mocaptk.train("direct", tmp_path / "run", init=init)
    assert not (tmp_path / "run").exists()
    with pytest.raises(InputError, match="Train `calm`"):
        mocaptk.load_puppet(walker)
