"""What follows a fall, which ends an episode while the body is still on its way down."""

from collections.abc import Callable, Generator, Iterator
from itertools import count

import mujoco
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.animation import Animation
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.events import Pushes
from mocaptk.motion.rotations import heading
from mocaptk.pretrained.getting_up import get_up_and_rejoin

_COLLAPSE_SECONDS, _MOST_SECONDS = 2, 20
_LEAD_SECONDS = 5
"""How much of a clip a character that has stood up is given to rejoin."""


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
    motions, sim, fps = env.motions, env.sim, env.character.fps
    number = int(motions.clip[env.row])
    clip, first_row = motions.clips[number], int(motions.first[number])
    first, near, lead = 0, int(env.row) - first_row, clip.reference
    if clip.loop:
        first, near, lead = near, 0, clip.play(near, _LEAD_SECONDS * fps)
    sim.restore(fallen)
    recovery = get_up_and_rejoin(sim, lead, near)
    for step in count():
        try:
            pd_targets, wanted = next(recovery)
        except StopIteration as end:
            row = first_row + (first + end.value) % clip.frames
            break
        if sim.step(pd_targets) or step > _MOST_SECONDS * fps:
            return False
        env.part(Pushes).finish(env)
        show(wanted)
        yield
    snapshot, place = sim.snapshot(), (complex(*wanted[:2]), float(heading(wanted[3:7])))
    env.start_at(torch.arange(1), torch.tensor([row]), place)
    sim.restore(snapshot)
    return True
