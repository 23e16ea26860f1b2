"""The sample clips, as BVH files."""

import sys
from pathlib import Path

from mocaptk import files
from mocaptk.character.character import default_character
from mocaptk.formats.motion.bvh.writer import write_bvh
from mocaptk.retarget.synthetic import gaits, synthesise
from mocaptk.settings import refuse_unknown


def write_samples(folder: Path, wanted: str) -> Path:
    """Write those that the folder lacks, and return the path of one: "walk" or "run"."""
    paths = {name: folder / f"synthetic_{name}.bvh" for name in gaits()}
    refuse_unknown([wanted], paths, "sample")
    for name, path in paths.items():
        if not path.exists():
            files.write(path, write_bvh(synthesise(default_character(), gaits()[name])))
    return paths[wanted]


if __name__ == "__main__":  # for `make demo`
    print(write_samples(Path(sys.argv[1]), "walk"))
