"""What follows a fall, which ends an episode while the body is still on its way down."""

from collections.abc import Callable, Generator, Iterator
from itertools import count

import mujoco
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.animation import Animation
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.events import Pushes
from mocaptk.evaluation.recovery import RECOVERY_SECONDS, recover
from mocaptk.pretrained.getting_up import get_up_and_rejoin

_COLLAPSE_SECONDS = 2


def collapse(animation: Animation) -> Iterator[Floats]:
    """The scene's qpos at each frame after a simulation's last, with every actuator off."""
    model, fps = mujoco.MjModel.from_xml_string(animation.replay["mjcf"]), animation.character.fps
    data, state = mujoco.MjData(model), animation.replay["state"][animation.real_frames - 1]
    mujoco.mj_setState(model, data, state, mujoco.mjtState.mjSTATE_INTEGRATION)
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION
    data.xfrc_applied = 0
    for _ in range(round(_COLLAPSE_SECONDS * fps)):
        before = data.time
        mujoco.mj_step(model, data, round(1 / fps / model.opt.timestep))
        if data.time <= before:  # it diverged, and was put back to rest
            return
        yield data.qpos.copy()


def get_up(
    env: CharacterEnv, fallen: Tensor, show: Callable[[Floats], None]
) -> Generator[None, None, bool]:
    """Lead a body from the snapshot `fallen` into the clip on which `env` has just been started.

    Each item is a step, after which `show` is given the pose that it aimed for. Returns whether
    the body got there, in which case the episode has been started again from where it is.
    """
    steps = count()

    def drive(pd_targets: Tensor, wanted: Floats) -> bool:
        if env.sim.step(pd_targets) or next(steps) > RECOVERY_SECONDS * env.character.fps:
            return False
        env.part(Pushes).finish(env)
        show(wanted)
        return True

    env.sim.restore(fallen)
    return (yield from recover(env, get_up_and_rejoin, drive)) is not None
