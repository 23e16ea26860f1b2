"""The muscle simulator, beside plain MuJoCo."""

import mujoco
import numpy as np
import torch

import mocaptk
from mocaptk.sim.muscles import MuscleSimulator
from mocaptk.sim.scene import FINE, STRICT, Scene


def test_moment_arms_give_mujoco_s_own_torques_on_the_driven_joints(muscle_store, legs):
    reference, model = mocaptk.open_store(muscle_store).reference("synthetic_walk"), legs.model
    sim, random = MuscleSimulator(Scene(legs, FINE), 12), np.random.default_rng(0)
    qvel = reference.qvel[:36:3] * np.linspace(0, 8, 12)[:, None]
    sim.reset(torch.arange(12), torch.tensor(reference.qpos[:36:3]), torch.tensor(qvel))
    sim.batch.forward()
    at_rest = sim.batch.qpos[:, 7 + legs.driven] + 0.05 * sim.batch.qvel[:, 6 + legs.driven]
    demand, data = sim.demand(at_rest), mujoco.MjData(model)
    for n in range(12):
        data.qpos, data.qvel, data.act = sim.batch.qpos[n], sim.batch.qvel[n], random.random(80)
        mujoco.mj_forward(model, data)
        # By virtual work: the torque is the power at a unit speed of that joint alone.
        speeds = np.eye(model.nv)[6 + legs.driven]
        due = legs.coupled(np.tile(data.qpos, (14, 1)), speeds)[1] @ data.qfrc_actuator
        ours = data.act @ demand.peak_torques[n].numpy() - demand.torques[n].numpy()
        np.testing.assert_allclose(ours, due, atol=1e-2)


def test_activation_lags_alike_at_the_coarse_step_and_at_the_fine_one(legs):
    sims = [MuscleSimulator(Scene(legs, physics), 1) for physics in (FINE, STRICT)]
    generator = torch.Generator()
    for _ in range(5):
        excitations = (2 * torch.rand(1, 80, generator=generator) - 0.5).clamp(0, 1)
        for sim in sims:
            sim.network = lambda peaks, torques, given=excitations: given
            sim.step(torch.zeros(1, 14))
        torch.testing.assert_close(sims[0].activations, sims[1].activations)
        assert (sims[0].activations - excitations).abs().max() > 0.05
