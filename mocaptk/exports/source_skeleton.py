"""Writes a character's poses on the skeleton of their recording, and as its file was laid out."""

from contextlib import suppress
from pathlib import Path

from mocaptk import progress
from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.errors import InputError, UsageError
from mocaptk.exports.motion import WRITERS, write_files
from mocaptk.files import read_bytes
from mocaptk.formats import READERS, content_hash, decode_take, list_takes, longest_take
from mocaptk.formats.errors import errors_naming
from mocaptk.formats.motion.bvh.writer import write_bvh
from mocaptk.formats.motion.conventions import ReadOptions, axes_of
from mocaptk.formats.motion.conventions import Take as FileTake
from mocaptk.formats.motion.gltf.reader import read_gltf
from mocaptk.formats.motion.gltf.rewriter import rewrite_glb
from mocaptk.formats.motion.gltf.writer import write_glb
from mocaptk.formats.motion.layout import FileLayout
from mocaptk.motion.anatomy import SAMPLE_FRAMES, Anatomy, find_anatomy
from mocaptk.motion.motion import Motion
from mocaptk.retarget.restore import WHOLE, Timing, restore
from mocaptk.store.segments import Origin, Take

SKELETONS = ("source", "character")
SOURCE_SUFFIXES = (".bvh", ".glb")


def check_skeleton(skeleton: str, out: Path) -> None:
    if skeleton not in SKELETONS:
        raise UsageError(f"--skeleton must be {' or '.join(SKELETONS)}, not {skeleton!r}.")
    if skeleton == "source" and out.suffix.lower() not in SOURCE_SUFFIXES:
        raise UsageError(f"--skeleton source is for .bvh and .glb. Leave it out for {out.name}.")


def write_on_source(
    take: Take, character: Character, qpos: Floats, out: Path, timing: Timing = WHOLE
) -> list[str]:
    """Write a .bvh or .glb of poses that play a take's reference on `character`.

    The take need not come from a store, and the poses may stop early. Returns the files written.
    """
    if take.origin.in_joint_angles:
        motion = character.motion(qpos, character.fps)
        return write_files({out: WRITERS[out.suffix.lower()](motion)})
    reference = take.references[character.name]
    restored = restore(take.motion, _anatomy(take), character, reference, qpos, timing)
    return write_as_source(take, restored, out, timing)


def write_as_source(take: Take, motion: Motion, out: Path, timing: Timing = WHOLE) -> list[str]:
    """Write a motion that is on a take's skeleton already."""
    origin, path = take.origin, Path(take.origin.source)
    layout = take.layout or _layout_of_file(origin)
    in_step = timing == WHOLE and motion.frames == take.motion.frames
    if timing.follows and not (timing.first or timing.cycle):
        motion = layout.with_rest_frame(motion)
    if out.suffix.lower() == ".bvh":
        return write_files({out: write_bvh(motion, layout)})
    if READERS.get(path.suffix.lower()) is not read_gltf:
        return write_files({out: write_glb(motion)})

    if origin.mirrored:
        content = write_glb(motion)
        warnings = [f"The clip is a mirror image of {path}, so it has plain bones and no mesh."]
    elif asset := _unchanged(origin):
        number, _ = _find_take(origin, asset)
        with errors_naming(path):
            content, warnings = rewrite_glb(path, asset, number, motion, layout, in_step)
    else:
        content = write_glb(motion)
        warnings = [
            f"{path} has moved or changed since it was ingested, so the export has plain bones "
            "and not its mesh. To get the mesh, put the file back as it was."
        ]
    for warning in warnings:
        progress.say(f"warning: {warning}")
    return write_files({out: content})


def _anatomy(take: Take) -> Anatomy:
    """The one that the take was retargeted with. A rig file names the joints before mirroring."""
    sample, parts = take.motion.sample(SAMPLE_FRAMES), take.origin.settings.get("parts")
    if take.origin.mirrored:
        return find_anatomy(sample.mirrored().with_tips(), parts).mirrored()
    return find_anatomy(sample.with_tips(), parts)


def _layout_of_file(origin: Origin) -> FileLayout:
    """For a clip that an earlier release stored without its layout."""
    path = Path(origin.source)
    if content := _unchanged(origin):
        layout = decode_take(path, _find_take(origin, content)[1], _options(origin))[1].layout
        return layout.mirrored() if origin.mirrored else layout
    progress.say(
        f"warning: {path} has moved or changed, and an earlier release stored the clip. So the "
        "export has the usual channels, and no rest pose as its first frame. To get those, "
        "ingest the file into a new store."
    )
    faces_x = path.suffix.lower() in (".npy", ".npz", ".pkl")
    return FileLayout(origin.unit, axes_of(origin.up, faces_x))


def _unchanged(origin: Origin) -> bytes | None:
    """The content of the file that a clip was read from, if it is still there as it was."""
    path = Path(origin.source)
    with suppress(InputError):
        if path.is_file() and content_hash(path, content := read_bytes(path)) == origin.sha256:
            return content
    return None


def _find_take(origin: Origin, content: bytes) -> tuple[int, FileTake]:
    """Which of its file's animations a clip is."""
    takes = list_takes(Path(origin.source), content, _options(origin))
    name = origin.settings.get("take") or longest_take(takes).name
    return next((number, take) for number, take in enumerate(takes) if take.name == name)


def _options(origin: Origin) -> ReadOptions:
    return ReadOptions(**{key: value for key, value in origin.settings.items() if key != "take"})
