import mujoco
import numpy as np
import pytest
import torch

from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import FAST, STRICT, Scene


@pytest.mark.parametrize("physics", [FAST, STRICT])
def test_a_batch_steps_like_plain_mujoco(character, physics):
    scene = Scene(character, physics)
    sim, model = CpuSimulator(scene, 3), mujoco.MjModel.from_xml_string(scene.mjcf)
    data, generator = mujoco.MjData(model), torch.Generator().manual_seed(0)
    for _ in range(20):
        targets = 0.2 * torch.randn(3, model.nu, generator=generator)
        assert not sim.step(targets).any()
        data.ctrl = targets[2]
        mujoco.mj_step(model, data, scene.substeps)
    assert data.time == pytest.approx(20 / 30)
    np.testing.assert_allclose(sim.state().qpos[2], data.qpos, atol=1e-6)


@pytest.mark.parametrize("poison", [np.nan, 1e4, 1e12])
def test_divergence_is_reported_once_and_quietly(character, poison, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    sim, still = CpuSimulator(Scene(character), 3), torch.zeros(3, 28)
    sim.batch.qvel[1, 4] = poison
    assert sim.step(still).tolist() == [False, True, False]
    assert sim.state().qvel.isfinite().all()
    assert not sim.step(still).any()
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_only_strict_physics_has_self_collision(character):
    for physics, collides in ((FAST, False), (STRICT, True)):
        model = mujoco.MjModel.from_xml_string(Scene(character, physics).mjcf)
        data = mujoco.MjData(model)
        data.qpos[2], data.joint("left_hip_lift").qpos = 2, -0.25
        mujoco.mj_forward(model, data)
        assert bool(data.ncon) == collides
