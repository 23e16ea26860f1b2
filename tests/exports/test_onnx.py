"""onnxruntime gives from each exported file what torch gives from its network."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from runs.support import cheapen
from torch import nn

import mocaptk
from helpers import TINY, tiny_settings
from mocaptk import InputError, MocaptkError
from mocaptk.learn.modules.networks import Recurrent
from mocaptk.learn.onnx import Network, to_onnx
from mocaptk.learn.policy import ActorPolicy
from mocaptk.runs.run import Run
from mocaptk.stages.record import record

ENV = "toys:Taught-v0"


@pytest.fixture(scope="module", autouse=True)
def _short_checks():
    with pytest.MonkeyPatch.context() as patch:
        cheapen(patch)
        yield


class Model:
    def __init__(self, source):
        onnx.checker.check_model(source, full_check=True)
        self.session = onnxruntime.InferenceSession(source)
        properties = self.session.get_modelmeta().custom_metadata_map
        self.metadata = {key: json.loads(value) for key, value in properties.items()}

    def __call__(self, **inputs):
        return self.session.run(None, {k: np.asarray(v, "f4") for k, v in inputs.items()})[0]


def close(actual, expected):
    assert np.ptp(np.asarray(expected), axis=0).max() > 1e-4, "a constant would pass"
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-6)


def prepared_env(run, num_envs):
    env = run.task.make(run.config(num_envs, "evaluation", 0))
    env.prepare(run.policy.networks)
    return env


def check_policy(file, run):
    """On inputs both within and beyond the normaliser's limits."""
    model, opened = Model(file), Run(run)
    env = opened.task.make(opened.config(1, "evaluation", 0))
    assert model.metadata == {"observations": env.observation_layout, "actions": env.action_layout}
    assert [each.name for each in model.session.get_outputs()] == ["actions"]
    noise = np.random.default_rng(0).normal(size=(6, sum(env.observation_layout.values())))
    seen = np.float32(noise * np.logspace(-2, 2, 6)[:, None])
    actions = opened.policy.act(torch.from_numpy(seen)).numpy(force=True)
    if opened.method.is_gym and opened.spec.spaces.ranges:
        actions = opened.spec.spaces.outward(actions)
    close(model(observations=seen), actions)


@pytest.mark.parametrize("method", ["track", "amp", "steer", "matching"])
def test_a_character_s_policy_is_one_file(method, store, tmp_path):
    mocaptk.train(method, tmp_path / "run", store=store, samples=1, settings=tiny_settings(method))
    (file,) = mocaptk.export(tmp_path / "run", tmp_path / "a.onnx")["files"]
    check_policy(file, tmp_path / "run")


@pytest.mark.parametrize(
    ("method", "env", "settings"),
    [
        ("ppo", "Pendulum-v1", TINY),
        ("trpo", "CartPole-v1", {"hidden": [8]}),
        ("gail", ENV, TINY),
        ("bc", ENV, {"hidden": [8]}),
        ("her", ENV, {"hidden": [8], "curriculum.across": "observation[0:1]"}),
        ("her", ENV, {"hidden": [8], "subgoal_steps": 4, "subgoal_reach": 3}),
    ],
)
def test_a_gymnasium_policy_is_one_file(method, env, settings, tmp_path):
    store = tmp_path / "store" if method in ("gail", "bc") else None
    if store:
        mocaptk.ingest(record("expert", tmp_path / "a.hdf5", env=env, episodes=2)["out"], store)
    mocaptk.train(method, tmp_path / "run", env=env, store=store, samples=1, settings=settings)
    (file,) = mocaptk.export(tmp_path / "run", tmp_path / "a.onnx")["files"]
    check_policy(file, tmp_path / "run")


@pytest.fixture(scope="module")
def calm(store, tmp_path_factory):
    run = tmp_path_factory.mktemp("calm")
    mocaptk.train("calm", run, store=store, samples=1, settings=tiny_settings("calm"))
    return run


def test_calm_comes_with_its_encoder_and_the_latents_of_its_styles(calm, tmp_path):
    written = mocaptk.export(calm, tmp_path / "a.onnx")["files"]
    assert written == [str(tmp_path / name) for name in ("a.onnx", "a.encoder.onnx")]
    check_policy(written[0], calm)
    encoder, run, puppet = Model(written[1]), Run(calm), mocaptk.load_puppet(calm)
    windows = run.task.skills.encoded(run.policy.networks["encoder"])
    rows = [rows[shares > 0] for rows, shares in zip(windows.rows, windows.shares, strict=True)]
    close([encoder(frames=windows.frames[each][None])[0] for each in rows], windows.latents)
    assert list(encoder.metadata["styles"]) == puppet.styles
    close(list(encoder.metadata["styles"].values()), [puppet.encode(s) for s in puppet.styles])


def test_the_files_of_direct_chain_into_the_actions_that_it_takes(calm, tmp_path, monkeypatch):
    settings = TINY | {"warm_start": 2}
    mocaptk.train("direct", tmp_path / "run", init=calm, samples=1, settings=settings)
    written = mocaptk.export(tmp_path / "run", tmp_path / "a.onnx")["files"]
    names = "a.onnx", "a.low_level.onnx", "a.encoder.onnx"
    assert written == [str(tmp_path / name) for name in names]
    check_policy(written[0], tmp_path / "run")
    high_level, low_level, _ = map(Model, written)

    run, taken = Run(tmp_path / "run"), []
    env, act = prepared_env(run, 4), ActorPolicy.act
    seen, features = env.observe(), env.proprioception.features.clone()
    offsets = run.policy.act(seen)
    monkeypatch.setattr(ActorPolicy, "act", lambda *both: taken.append(act(*both)) or taken[-1])
    env.step(offsets)
    style = seen[:, -high_level.metadata["observations"]["style"] :].numpy()
    latent = style + high_level(observations=seen)
    latent /= np.linalg.norm(latent, axis=1, keepdims=True)
    close(low_level(observations=np.hstack([features, latent])), taken[0])


def test_a_further_file_replaces_an_earlier_one_but_not_a_user_s(calm, tmp_path):
    policy, encoder = mocaptk.export(calm, tmp_path / "a.onnx")["files"]
    onnx.save(onnx.load(policy), encoder)
    mocaptk.export(calm, policy)
    assert "styles" in Model(encoder).metadata
    (tmp_path / "b.encoder.onnx").write_text("mine")
    with pytest.raises(InputError, match="would replace this file"):
        mocaptk.export(calm, tmp_path / "b.onnx")
    assert (tmp_path / "b.encoder.onnx").read_text() == "mine"
    assert not (tmp_path / "b.onnx").exists()


def test_muscle_comes_with_its_muscle_network(muscle_store, tmp_path):
    mocaptk.train("muscle", tmp_path / "run", store=muscle_store, samples=1, settings=TINY)
    policy, muscles = mocaptk.export(tmp_path / "run", tmp_path / "a.onnx")["files"]
    check_policy(policy, tmp_path / "run")
    run, network = Run(tmp_path / "run"), Model(muscles)
    env = prepared_env(run, 3)
    env.step(run.policy.act(env.observe()))
    demand = env.sim.demands[-1]
    activations = network(muscle_torques=demand.peak_torques, torques=demand.torques)
    close(activations, env.sim.network(demand.peak_torques, demand.torques))
    assert network.metadata["muscles"] == list(run.character.muscle_names)


@pytest.mark.parametrize(
    "layer",
    [
        *(nn.ELU(), nn.Mish(), nn.GELU(), nn.LeakyReLU(), nn.ReLU6(), nn.Sigmoid()),
        *(nn.LayerNorm(4), nn.BatchNorm1d(4), Recurrent([4, 4, 4], torch.Generator())),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_an_unknown_layer_is_refused(layer):
    network = Network(nn.Sequential(nn.Linear(4, 4), layer), {"x": (4,)}, ("y", (4,)))
    with pytest.raises(MocaptkError, match="cannot write as ONNX"):
        to_onnx(network)
