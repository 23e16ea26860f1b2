"""How far the joints of `export --skeleton source` are from the recording's, in the world.

python benchmarks/source_skeleton.py
"""

import tempfile
from pathlib import Path

import numpy as np
from common import DATA

import mocaptk

RIGS = {
    "CMU": "cmu",
    "Mixamo": "bvh/mixamo",
    "LAFAN1": "bvh/lafan1",
    "Bandai Namco": "bvh/bandai_namco",
}


def joint_errors(recording: Path, restored: Path) -> np.ndarray:
    """(frames,) each frame's mean over the joints, in centimetres. Nothing is aligned first."""
    before, after = mocaptk.read_motion(recording), mocaptk.read_motion(restored)
    assert (after.joint_names, after.fps) == (before.joint_names, before.fps)
    gaps = after.positions - before.positions[: after.frames]
    return 100 * np.linalg.norm(gaps, axis=-1).mean(axis=1)


def distances(store: Path, name: str, out: Path) -> np.ndarray:
    mocaptk.export(store, out, clip=name, skeleton="source")
    return joint_errors(mocaptk.open_store(store).source(name).source, out)


def main() -> None:
    for rig, folder in RIGS.items():
        with tempfile.TemporaryDirectory() as scratch:
            store, out = Path(scratch, "store.zarr"), Path(scratch, "out.bvh")
            names = mocaptk.ingest(DATA / folder, store, workers=1)["stored"]
            clips = {name: distances(store, name, out) for name in names}
        frames, worst = np.concatenate([*clips.values()]), max(clips, key=lambda n: clips[n].mean())
        print(
            f"{rig}: {len(clips)} clips, {len(frames):,} frames, mean {frames.mean():.2f} cm, "
            f"worst clip {clips[worst].mean():.2f} cm ({worst})",
            flush=True,
        )


if __name__ == "__main__":
    main()
