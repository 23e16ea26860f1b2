"""CALM on real physics, its director, scripts and the Python puppet."""

import shutil

import numpy as np
import pytest
import torch

import mocaptk
from helpers import TINY, command, saved, standing, tiny_settings
from mocaptk import InputError
from mocaptk.formats.script import Step, read_script
from mocaptk.stages.advice import advice
from mocaptk.stages.run import run_recipe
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
    settings = {"hidden": [64], "warm_start": 100, "aid_samples": 50_000, "noise": 0.1}
    settings |= {"simulations": 125, "minibatch": 250, "plain_reward": 0.1, "noise_free": 0.1}
    mocaptk.train(
        "calm", folder / "run", store=folder / "store", samples=200_000, settings=settings
    )
    return folder / "run"


@pytest.fixture(scope="module")
def director(store, tmp_path_factory):
    """An untrained one, whose CALM run has been deleted."""
    folder = tmp_path_factory.mktemp("director")
    settings = tiny_settings("calm") | {"styles.walk": "*walk"}
    mocaptk.train("calm", folder / "calm", store=store, samples=1, settings=settings)
    mocaptk.train(
        "direct", folder / "run", init=folder / "calm", samples=1, settings=TINY | {"warm_start": 2}
    )
    shutil.rmtree(folder / "calm")
    return folder / "run"


def test_calm_learns_to_take_up_the_style_that_its_latent_asks_for(poser):
    figures = mocaptk.evaluate(poser, episodes=24)
    assert figures["survival"] > 0.8
    assert figures["least_controllability"] > 0.8 > figures["shuffled_controllability"]
    assert figures["classifier_accuracy"] == 1
    assert [sum(row["seen_as"].values()) for row in figures["styles"]] == pytest.approx([1, 1])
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


def test_a_script_plays_its_styles_in_turn(poser, arms, tmp_path):
    script = tmp_path / "script.toml"
    script.write_text(
        "".join(f'[[step]]\nstyle = "{s}"\nseconds = 2\n' for s in ("low", "high", "low"))
    )
    assert not mocaptk.export(poser, tmp_path / "a.npz", script=script)["fell"]
    raised = np.load(tmp_path / "a.npz")["qpos"][:, arms].mean(axis=1)
    assert len(raised) == 181
    assert max(raised[60], raised[180]) < 0.7 < raised[120]  # halfway from low to high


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


def test_a_director_keeps_its_own_frozen_copy_and_resumes(director, tmp_path):
    run = shutil.copytree(director, tmp_path / "run")
    assert mocaptk.train("direct", run, samples=1600)["new_samples"] == 800
    assert (run / "base" / "best.pt").read_bytes() == (director / "base" / "best.pt").read_bytes()
    figures = mocaptk.evaluate(run, episodes=2)
    assert [row["style"] for row in figures["styles"]] == ["walk", "synthetic_run"]
    assert figures["init_samples"] == 160
    (tmp_path / "s.toml").write_text('[[step]]\nstyle = "walk"\nto = [0.7, 0]\n')
    assert mocaptk.export_video(run, tmp_path / "a.png", script=tmp_path / "s.toml")["arrived"]
    assert "recognised" in command("evaluate", run, "--episodes", 2).stdout.splitlines()[0]


def test_polishing_keeps_a_run_s_clips_and_settings_and_drops_its_aids(poser, tmp_path):
    result = mocaptk.train("calm", tmp_path, init=poser, samples=1, settings={"plain_reward": 0})
    assert result["controllability"] > 0.7
    settings = Run(tmp_path).settings
    assert (settings.simulations, settings.aid_samples, settings.plain_reward) == (125, 0, 0)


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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_script_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = '[[step]]\r\nstyle = "é"\r\nto = [1, -2.5]\r\n'
    text += '[[step]]\r\nstyle = "b"\r\nheading = 0\r\nseconds = 2'
    (tmp_path / "s.toml").write_bytes(text.encode(encoding))
    assert read_script(tmp_path / "s.toml") == [Step("é", to=1 - 2.5j), Step("b", 2, heading=0)]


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
def test_a_mistake_in_a_script_is_named_with_its_step(director, tmp_path, body, message):
    (tmp_path / "s.toml").write_text(f'[[step]]\nstyle = "walk"\nseconds = 1\n[[step]]\n{body}')
    with pytest.raises(InputError, match=rf"s\.toml: step 2: .*{message}"):
        mocaptk.export(director, tmp_path / "a.bvh", script=tmp_path / "s.toml")


def test_a_saturated_discriminator_is_reported_with_its_cure(store, tmp_path, monkeypatch):
    monkeypatch.setattr("mocaptk.stages.advice._ITERATIONS", 10)
    settings = TINY | {"warm_start": 0, "gradient_penalty": 0, "discriminator_rate": 0.005}
    settings |= {"loss": "logistic"}
    (warning,) = mocaptk.train("amp", tmp_path, store=store, samples=5000, settings=settings)[
        "warnings"
    ]
    assert "larger gradient_penalty" in warning


def test_standing_still_is_reported_only_where_it_should_move():
    def said(**check):
        return " ".join(advice([{"style_reward": 0.4, "survival": 1, "speed": 0.1} | check] * 2))

    assert "larger task_reward" in said(commanded_speed=1.2)
    assert "larger pace_reward" in said(reference_speed=1.2, controllability=0.2)
    assert not said(reference_speed=0.1)
    assert not said(reference_speed=1.2, survival=0)
    assert not said(reference_speed=1.2, speed=1)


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
    assert result["direct_evaluation"]["init_samples"] == 32 + 64
    assert result["direct_evaluation"]["velocity_error"] > 0
    assert (tmp_path / "out" / "video.mp4").stat().st_size > 1000
