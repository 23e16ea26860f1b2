"""Reads the takes of an FBX file. The parsing is done by ufbx, in a child process."""

import pickle
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.errors import MocaptkError, require_extra
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.checks import finite
from mocaptk.formats.motion.conventions import RawMotion, Take
from mocaptk.formats.motion.keyframes import fps_of_keys, frame_times
from mocaptk.formats.motion.scene import Armature, Node
from mocaptk.formats.text import plain_text

_WORKER = Path(__file__).with_name("worker.py")
_TIMEOUT = 300
"""Seconds. The most poses that a file may have take about a third of this."""
_CURE = "Export it again, as FBX, glTF or BVH."


def read_fbx(path: Path, content: bytes, fps: float | None) -> list[Take]:
    """Keys carry their own times, so `fps` sets how often they are sampled, not their speed."""
    try:
        require_extra("fbx", "ufbx==0.0.5", "ufbx")
    except MocaptkError as error:  # refuse this file alone, so that others are still read
        raise FormatError("it is an FBX file", str(error)) from None
    if not content.startswith(b"Kaydara FBX Binary"):
        content = plain_text(content)
        # ufbx accepts an ASCII file that is cut short near its end.
        syntax = re.sub(rb'"[^"\n]*"|;[^\n]*', b"", content)
        if syntax.count(b"{") != syntax.count(b"}"):
            raise FormatError("it is cut short: its braces do not balance", _CURE)
    scene, takes = _ask(content), []
    for index, take in enumerate(scene["takes"]):
        if take["animated"]:
            keys = _keys_in_span(finite("its key times", take["keys"], None), *take["span"])
            read = partial(_read_take, content, scene, index, keys, fps)
            takes.append(Take(take["name"] or f"take {index}", float(np.ptp(keys)), read))
    return takes


def _keys_in_span(keys: Floats, start: float, end: float) -> Floats:
    """A take may use only part of its curves. But some declare a span that misses their keys."""
    start, end = max(start, keys[0]), min(end, keys[-1])
    return np.unique(keys.clip(start, end)) if start < end else keys


def _read_take(
    content: bytes, scene: dict[str, Any], take: int, keys: Floats, fps: float | None
) -> RawMotion:
    children: list[list[int]] = [[] for _ in scene["nodes"]]
    nodes, bones = [], set()
    for index, (name, parent, kind) in enumerate(scene["nodes"]):
        nodes.append(Node(name or f"node_{index}", children[index], kind in ("EMPTY", "UNKNOWN")))
        if parent:  # node 0 is the scene itself
            children[parent].append(index)
        if kind == "BONE":
            bones.add(index)
    armature = Armature(nodes, [bones], scene["takes"][take]["animated"])
    wanted = [*armature.chain, *armature.tips.values()]
    fps, warnings = (fps, []) if fps else fps_of_keys(keys)
    times = frame_times(keys, fps, len(wanted))
    values = np.frombuffer(_ask(content, take, wanted, times.tolist())).reshape(len(wanted), -1, 10)
    by_node = dict(zip(wanted, finite("its transforms", values, None, None, 10), strict=True))
    motion = armature.bake(lambda node: np.hsplit(by_node[node], [3, 7]), fps, warnings)
    sign, _, axis = scene["up"].partition("_")
    up = "-" * (sign == "NEGATIVE") + axis.lower() or None
    unit = scene["unit"] if 1e-6 <= scene["unit"] <= 1e3 else None
    return RawMotion(motion, unit, up, usual_ups=(up,) if up else ())


def _ask(content: bytes, *request: object) -> Any:
    """The worker's description of the file or, with a request, the transforms that it samples."""
    command, question = [sys.executable, "-P", str(_WORKER)], pickle.dumps((content, request))
    try:
        done = subprocess.run(
            command, input=question, capture_output=True, timeout=_TIMEOUT, check=True
        )
    except subprocess.TimeoutExpired:
        raise FormatError(f"the FBX reader took over {_TIMEOUT} s on it", _CURE) from None
    except subprocess.CalledProcessError as error:
        last = b"".join(error.stderr.splitlines()[-1:]).decode(errors="replace")[:200]
        detail = last or f"exit status {error.returncode}"
        raise FormatError(f"the FBX reader crashed on it ({detail})", _CURE) from None
    answer = pickle.loads(done.stdout)
    if isinstance(answer, str):
        raise FormatError(f"it is not FBX, or is damaged or cut short ({answer[:200]})", _CURE)
    return answer
