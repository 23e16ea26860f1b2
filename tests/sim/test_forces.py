"""The forces of an episode, against statics and against the laws that produce them."""

import json

import mujoco
import numpy as np
import pytest
from episodes import simulated
from numpy.testing import assert_allclose
from quadruped import quadruped

from mocaptk import InputError
from mocaptk.character.character import CONTROL_KEY, Character
from mocaptk.sim.forces import replay_forces
from mocaptk.sim.scene import FAST, FINE, STRICT, Box, Scene

G, BASE, LOAD, ARM, HEIGHT = 9.81, 40.0, 2.0, 0.6, 0.5
KP, KV, LIMIT, DAMPING, ARMATURE = 200.0, 6.0, 30.0, 4.0, 0.05
PHYSICS = pytest.mark.parametrize("physics", [FAST, FINE, STRICT], ids=["fast", "fine", "strict"])


def crane(axis="0 -1 0"):
    """A heavy foot that holds a load out along +X, on a hinge that lifts it."""
    control = json.dumps({"contact_bodies": ["base"]})
    mjcf = f"""
    <mujoco>
      <custom><text name="{CONTROL_KEY}" data='{control}'/></custom>
      <worldbody>
        <body name="base" pos="1 2 0.05">
          <freejoint/><geom type="box" size="0.4 0.4 0.05" mass="{BASE}"/>
          <body name="arm" pos="0 0 {HEIGHT}">
            <joint name="lift" axis="{axis}" range="-30 30" damping="{DAMPING}"
                   armature="{ARMATURE}"/>
            <geom pos="{ARM} 0 0" size="0.01" mass="{LOAD}"/>
          </body>
        </body>
      </worldbody>
      <actuator>
        <position joint="lift" kp="{KP}" kv="{KV}" forcerange="-{LIMIT} {LIMIT}"/>
      </actuator>
    </mujoco>"""
    return Character("crane", mjcf)


def forces_of(scene, controls, **options):
    mjcf, states, controls = simulated(scene, controls, **options)
    return replay_forces(scene.character, mjcf, states, controls), states[:, 1:]


@PHYSICS
@pytest.mark.parametrize("target", [0.2, 3.0], ids=["free", "against its stop"])
def test_a_held_load_gives_the_torque_and_centre_of_pressure_of_statics(physics, target):
    forces, qpos = forces_of(Scene(crane(), physics), [[target]] * 45)
    reach = ARM * np.cos(qpos[-1, 7])
    assert_allclose(forces.torques[-1], LOAD * G * reach, rtol=5e-3)
    assert_allclose(forces.ground[-1], [[0, 0, (BASE + LOAD) * G], [0, 0, 0]], atol=1)
    centre = 1 + reach * LOAD / (BASE + LOAD), 2
    assert_allclose(forces.centres_of_pressure[-1], [centre, [np.nan] * 2], atol=2e-3)
    assert_allclose(forces.free_moments[-1], 0, atol=0.1)


def test_a_push_is_met_by_friction_and_moves_the_centre_of_pressure():
    forces, _ = forces_of(Scene(crane(), STRICT), [[0]] * 45, push=(0, 100, 0))
    weight = (BASE + LOAD) * G
    assert_allclose([forces.push[-1], forces.ground[-1, 0]], [(0, 100, 0), (0, -100, weight)], 0, 1)
    x, y = forces.centres_of_pressure[-1, 0]
    assert y - 2 == pytest.approx(100 * 0.05 / weight, abs=3e-3)
    assert forces.free_moments[-1, 0] == pytest.approx(100 * (x - 1), abs=0.05)


@PHYSICS
def test_a_torque_is_the_clipped_servo_s_less_damping_and_the_rotor_s_inertia(physics):
    """MuJoCo's documented step, in which damping acts at the velocity that the step ends with."""
    laws, asked = [], []

    def watch(model, data, velocity):
        step, before, after = model.opt.timestep, velocity[6], data.qvel[6]
        asked.append(KP * (data.ctrl[0] - (data.qpos[7] - step * after)) - KV * before)
        servo = np.clip(asked[-1], -LIMIT, LIMIT) - KV * (after - before)
        if physics.solver == "Newton" and abs(asked[-1]) < LIMIT:
            servo -= KV * (after - before) + KP * step * after
        laws.append(servo - DAMPING * after - ARMATURE * (after - before) / step)

    targets = 0.25 * np.sign(np.sin(np.arange(30) / 2))[:, None]
    forces, _ = forces_of(Scene(crane("0 0 1"), physics), targets, watch=watch)
    assert 0.05 < np.mean(np.abs(asked) > LIMIT) < 0.95
    assert_allclose(forces.torques[:, 0], np.reshape(laws, (30, -1)).mean(axis=1), atol=1e-3)


def test_a_push_on_the_chest_is_no_torque_of_the_waist(character):
    """In the air, as the servos fling every joint towards the middle of its range."""
    laws = []

    def watch(model, data, velocity):
        rate = (data.qvel - velocity) / model.opt.timestep
        passive = model.dof_damping * data.qvel + model.dof_armature * rate
        laws.append(data.qfrc_actuator[6:] - passive[6:])

    options = {"qpos": [0, 0, 5], "push": (60, 30, 0), "watch": watch}
    targets = np.tile(character.limits.mean(axis=1), (3, 1))
    forces, _ = forces_of(Scene(character), targets, **options)
    assert_allclose(forces.torques, np.reshape(laws, (3, 2, 28)).mean(axis=1), atol=1e-6)


def test_a_standing_humanoid_s_ankles_hold_its_centre_of_mass_over_its_feet(character):
    stiff = Character("stiff", character.mjcf.replace('kp="2', 'kp="20').replace('"16"', '"160"'))
    forces, qpos = forces_of(Scene(stiff, STRICT), np.zeros((60, 28)))
    model, data = stiff.model, mujoco.MjData(stiff.model)
    data.qpos = qpos[-1, : model.nq]
    mujoco.mj_forward(model, data)
    half, centres = model.body_mass.sum() * G / 2, forces.centres_of_pressure[-1, :2]
    assert_allclose(forces.ground[-1, :, 2], [half, half, 0], rtol=5e-3)
    assert_allclose(centres.mean(axis=0), data.subtree_com[1, :2], atol=1e-3)
    assert centres[0, 1] > 0.045 > -0.045 > centres[1, 1]  # the left foot comes first

    foot = data.body("left_foot")
    due = half * (centres[0, 0] - foot.xpos[0]) - G * (foot.xipos[0] - foot.xpos[0])
    due += forces.ground[-1, 0, 0] * foot.xpos[2]
    assert forces.torques[-1, stiff.hinge_names.index("left_ankle_swing")] == pytest.approx(
        due, abs=0.02
    )


def test_four_feet_share_a_box_on_the_back_by_the_law_of_the_lever():
    dog = quadruped()
    box = Box("box", np.full(3, 0.1), np.array([0.125, 0, 0.485, 1, 0, 0, 0]), mass=4)
    stiff = Character("stiff", dog.mjcf.replace('kp="40"', 'kp="400"').replace('"2"', '"20"'))
    forces, _ = forces_of(Scene(stiff, STRICT, [box]), np.zeros((40, 8)))
    assert_allclose(forces.objects[-1], [0, 0, -4 * G], atol=0.1)
    loads = G * (dog.model.body_mass.sum() / 4 + np.array([1.5, 1.5, 0.5, 0.5]))
    assert_allclose(forces.ground[-1, :, 2], [*loads, 0], rtol=0.01)
    paws = dog.rest.positions[dog.feet, :2]
    assert_allclose(forces.centres_of_pressure[-1, :4], paws, atol=2e-3)


def test_a_body_on_its_back_is_not_borne_by_its_feet():
    dog = quadruped()
    forces, _ = forces_of(Scene(dog), np.zeros((25, 8)), qpos=[0, 0, 0.05, 0, 1, 0, 0])
    assert not forces.ground[:, :4].any()
    assert forces.ground[-1, 4, 2] == pytest.approx(G * dog.model.body_mass.sum(), rel=0.01)


def test_a_muscle_model_s_torques_do_the_work_of_its_muscles_and_its_toes_are_feet(legs):
    laws, loads, toes = [], [], legs.body_names.index("toes_l") + 1

    def watch(model, data, velocity):
        """The couplings do no work, so only the stops count among the joints' constraints."""
        stops, rate = np.zeros(model.nv), (data.qvel - velocity) / model.opt.timestep
        is_stop = data.efc_type == int(mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT)
        mujoco.mj_mulJacTVec(model, data, stops, data.efc_force * is_stop)
        own = data.qfrc_actuator + stops - model.dof_damping * data.qvel - model.dof_armature * rate
        angles = data.qpos[7:] - model.opt.timestep * data.qvel[6:]
        law = dict(enumerate(own[6:]))
        for n, leader in enumerate(model.eq_obj2id - 1):
            slope = np.polynomial.Polynomial(model.eq_data[n, :5]).deriv()(angles[leader])
            law[leader] += slope * law.pop(model.eq_obj1id[n] - 1)
        laws.append(list(law.values()))
        loads.append(toes in model.geom_bodyid[data.contact.geom])

    excitations = np.random.default_rng(0).uniform(0, 0.3, (6, 80))
    forces, _ = forces_of(Scene(legs, FINE), excitations, watch=watch)
    assert np.abs(forces.torques).max() > 20
    assert_allclose(forces.torques, np.reshape(laws, (6, 4, 14)).mean(axis=1), atol=1e-3)
    assert any(loads)
    assert not forces.ground[:, 2].any()


def test_an_episode_of_another_scene_is_refused():
    character = crane()
    _, states, controls = simulated(Scene(character), [[0.2]] * 3)
    other = Scene(character).mjcf.replace(f'mass="{LOAD}"', 'mass="3"')
    with pytest.raises(InputError, match=r"does not replay at 0\.00 s"):
        replay_forces(character, other, states, controls)
