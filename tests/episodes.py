"""Simulates an episode in plain MuJoCo, with no policy."""

import mujoco
import numpy as np

STATE = mujoco.mjtState.mjSTATE_INTEGRATION


def simulated(scene, controls, qpos=(), push=0.0, watch=lambda model, data, velocity: None):
    """The scene's MJCF, the states, and the controls of each substep, from (steps, actuators).

    `watch` is called after each physics step, with the velocity from before it.
    """
    model = scene.compile()
    data, states = mujoco.MjData(model), []
    data.qpos[: len(qpos)], data.xfrc_applied[1 + scene.character.trunk, :3] = qpos, push
    controls = np.repeat(np.asarray(controls, float)[:, None], scene.substeps, axis=1)
    for substeps in [*controls, []]:
        states.append(np.zeros(mujoco.mj_stateSize(model, STATE)))
        mujoco.mj_getState(model, data, states[-1], STATE)
        for data.ctrl in substeps:
            velocity = data.qvel.copy()
            mujoco.mj_step(model, data)
            watch(model, data, velocity)
    return scene.mjcf, np.array(states), controls
