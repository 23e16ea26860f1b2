import base64
import json
import struct

import numpy as np
import pytest
from formats.support import assert_same_motion, from_y_up, place, refusal, swaying_tree
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation, Slerp

from mocaptk.formats import companions, read_motion
from mocaptk.formats.motion.gltf.writer import write_glb

TIMES = np.arange(61) / 60


class Asset:
    """A two-joint arm, to which a test adds animation."""

    def __init__(self, folder):
        self.path, self.data = folder / "arm.gltf", b""
        self.nodes = [{"name": "hand", "translation": [1, 0, 0]}, {"name": "arm", "children": [0]}]
        self.document = {"asset": {"version": "2.0"}, "nodes": self.nodes}
        self.document |= {"accessors": [], "bufferViews": [], "animations": []}

    def add(self, rows, dtype="<f4"):
        rows = np.array(rows, dtype).reshape(len(rows), -1)
        index = len(self.document["accessors"])
        view = {"buffer": 0, "byteOffset": len(self.data), "byteLength": rows.nbytes}
        kind = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}[rows.shape[1]]
        accessor = {"bufferView": index, "count": len(rows), "type": kind, "componentType": 5126}
        if dtype == "<i2":
            accessor |= {"componentType": 5122, "normalized": True}
        self.document["bufferViews"].append(view)
        self.document["accessors"].append(accessor)
        self.data += rows.tobytes()
        return index

    def animate(self, path="translation", times=(0, 1), values=((0, 0, 0), (0, 1, 0)), **options):
        sampler = {
            "input": self.add(times),
            "output": self.add(values, options.get("dtype", "<f4")),
        }
        self.document["animations"].append(
            {
                "name": options.get("name", "move"),
                "samplers": [sampler | {"interpolation": options.get("curve", "LINEAR")}],
                "channels": [{"sampler": 0, "target": {"node": 1, "path": path}}],
            }
        )
        return self

    def save(self, uri=None):
        uri = uri or "data:application/octet-stream;base64," + base64.b64encode(self.data).decode()
        self.path.write_text(json.dumps(self.document | {"buffers": [{"uri": uri}]}))
        return self.path


@pytest.fixture
def asset(tmp_path):
    return Asset(tmp_path)


def assert_hand(asset, expected):
    hand = place(read_motion(asset.save()), "hand")
    np.testing.assert_allclose(hand, from_y_up(expected), atol=2e-4)


@pytest.mark.parametrize("dtype", ["<f4", "<i2"])
def test_rotations_take_the_short_arc(asset, dtype):
    keys = Rotation.from_rotvec([[0, 0.2, 0], [1, 1, 2]])
    values = keys.as_quat() * [[1], [-1]] * (32767 if dtype == "<i2" else 1)
    asset.animate("rotation", values=values, dtype=dtype)
    assert_hand(asset, Slerp([0, 1], keys)(TIMES).apply([1, 0, 0]))


def test_steps_change_on_their_keys(asset):
    asset.animate(times=[0, 0.1, 0.2], values=np.eye(3), curve="STEP")
    assert_hand(asset, np.eye(3) + np.eye(3)[0])


def test_cubic_splines(asset):
    keys = np.random.default_rng(0).normal(size=(3, 3, 3))
    keys[:, 0] = keys[:, 2]
    asset.animate(times=[0, 0.5, 1], values=keys.reshape(9, 3), curve="CUBICSPLINE")
    curve = CubicHermiteSpline([0, 0.5, 1], keys[:, 1], keys[:, 2])
    assert_hand(asset, curve(TIMES) + np.eye(3)[0])


@pytest.mark.parametrize("scale", [[0.01] * 3, [1, 2, 3], [-1, 1, 1]])
def test_a_matrix_above_the_skeleton(asset, scale):
    linear = Rotation.from_rotvec([1, 2, 3]).as_matrix() * scale
    matrix = np.block([[linear, np.ones((3, 1))], [np.zeros(3), 1]])
    asset.nodes.append({"matrix": matrix.T.ravel().tolist(), "children": [1]})
    asset.nodes[1]["rotation"] = Rotation.from_euler("z", np.pi / 2).as_quat().tolist()
    assert_hand(asset.animate(), (1 + TIMES[:, None]) * linear[:, 1] + 1)
    assert bool(read_motion(asset.path).warnings) == (len(set(scale)) > 1)


def test_a_sparse_accessor(asset):
    asset.animate(values=[[0, 2, 0]])
    place_1 = {"bufferView": asset.add([1], "<u4"), "componentType": 5125}
    sparse = {"count": 1, "indices": place_1, "values": {"bufferView": 1}}
    asset.document["accessors"][1] |= {"count": 2, "sparse": sparse}
    del asset.document["accessors"][1]["bufferView"]
    assert_hand(asset, TIMES[:, None] * [0, 2, 0] + [1, 0, 0])


def test_a_skin_chooses_the_joints(asset):
    asset.nodes.append({"name": "sword", "mesh": 0})
    asset.nodes[0]["children"] = [2]
    asset.document["skins"] = [{"joints": [0, 1]}]
    assert read_motion(asset.animate().save()).joint_names == ["arm", "hand"]


def test_the_longest_animation_is_read(asset):
    motion = read_motion(asset.animate(name="nod").animate(times=(1, 3), name="bow").save(), fps=5)
    assert motion.frames == 11
    assert "'nod' (1.00 s), 'bow' (2.00 s)" in motion.warnings[0]


def test_uneven_keys_are_resampled(asset):
    motion = read_motion(asset.animate(times=[0, 0.37, 1], values=np.eye(3)).save())
    assert (motion.fps, motion.frames) == (60, 61)
    assert "unevenly" in motion.warnings[0]


def test_a_buffer_beside_it(asset, tmp_path):
    path = asset.animate().save("my%20data.bin")
    refusal(path, "missing")
    (tmp_path / "my data.bin").write_bytes(asset.data)
    assert read_motion(path).frames == 61
    assert companions(path) == [tmp_path / "my data.bin"]


@pytest.mark.parametrize("uri", ["../x.bin", "%2e%2e/x.bin", "link.bin", "{}", "file://{}"])
def test_a_buffer_elsewhere_is_not_read(tmp_path, uri):
    (tmp_path / "inner").mkdir()
    asset = Asset(tmp_path / "inner").animate()
    (tmp_path / "x.bin").write_bytes(asset.data)
    (tmp_path / "inner" / "link.bin").symlink_to(tmp_path / "x.bin")
    refusal(asset.save(uri.format(tmp_path / "x.bin")), "outside its folder")
    assert companions(asset.path) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"times": (1, 0)}, "backwards"),
        ({"times": (0, np.nan)}, "nan"),
        ({"times": (0, 1e8)}, "limit"),
        ({"times": (0, 1, 2)}, "2 values for 3 times"),
        ({"path": "weights"}, "no animation"),
        ({"path": "rotation", "values": np.zeros((2, 4))}, "is zero"),
    ],
)
def test_refuses_bad_keys(asset, options, cause):
    refusal(asset.animate(**options).save(), cause)


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("nodes", {"children": [1]}, "cycle"),
        ("nodes", {"children": [-1]}, "does not exist"),
        ("nodes", {"translation": "up"}, "not an array"),
        ("accessors", {"count": 2**40}, "does not fit"),
        ("bufferViews", {"byteOffset": -8}, "does not fit"),
    ],
)
def test_refuses_a_bad_document(asset, kind, change, cause):
    asset.animate().document[kind][0].update(change)
    refusal(asset.save(), cause)


def test_refuses_a_cut_glb(tmp_path):
    (tmp_path / "out.glb").write_bytes(write_glb(swaying_tree())[:-10])
    refusal(tmp_path / "out.glb", "cut short")


@pytest.mark.parametrize("options", [{}, {"frames": 1}, {"fps": 29.97}, {"sliding": True}])
def test_reads_back_what_was_written(tmp_path, options):
    motion = swaying_tree(**options)
    (tmp_path / "out.glb").write_bytes(write_glb(motion))
    assert_same_motion(read_motion(tmp_path / "out.glb"), motion)


def peer_pose(content, animation, key):
    """pygltflib's view of a GLB: it, a reader of accessors, and the world matrices at a key."""
    gltf = pytest.importorskip("pygltflib").GLTF2.load_from_bytes(content)
    assert gltf.materials[gltf.meshes[0].primitives[0].material].pbrMetallicRoughness

    def rows(index):
        accessor = gltf.accessors[index]
        width = {"VEC3": 3, "VEC4": 4, "MAT4": 16}[accessor.type]
        layout = f"<{accessor.count * width}{'f' if accessor.componentType == 5126 else 'H'}"
        start = gltf.bufferViews[accessor.bufferView].byteOffset + accessor.byteOffset
        return np.reshape(struct.unpack_from(layout, gltf.binary_blob(), start), (-1, width))

    for channel in gltf.animations[animation].channels:
        value = rows(gltf.animations[animation].samplers[channel.sampler].output)[key]
        setattr(gltf.nodes[channel.target.node], channel.target.path, list(value))
    world = np.tile(np.eye(4), (len(gltf.nodes), 1, 1))
    for index, node in enumerate(gltf.nodes):  # parents come first in these files
        local = np.eye(4)
        local[:3, :3] = Rotation.from_quat(node.rotation or [0, 0, 0, 1]).as_matrix()
        local[:3, 3] = node.translation or 0
        world[[index, *node.children]] = world[index] @ local
    return gltf, rows, world


def test_a_peer_sees_the_written_mesh_on_the_bones():
    motion = swaying_tree()
    gltf, rows, world = peer_pose(write_glb(motion), animation=0, key=7)
    attributes = gltf.meshes[0].primitives[0].attributes
    unbind = rows(gltf.skins[0].inverseBindMatrices).reshape(-1, 4, 4).swapaxes(1, 2)
    matrices = (world[gltf.skins[0].joints] @ unbind)[rows(attributes.JOINTS_0)[:, 0]]
    corners = np.einsum("vij,vj->vi", matrices, np.insert(rows(attributes.POSITION), 3, 1, axis=1))
    ends = from_y_up(corners[7::6])
    np.testing.assert_allclose(ends, motion.with_tips().positions[7, 1:], atol=1e-5)


def test_the_fox_agrees_with_a_peer(data):
    path = data / "motion_formats" / "gltf" / "Fox.glb"
    gltf, _, world = peer_pose(path.read_bytes(), animation=0, key=40)
    motion = read_motion(path)
    assert motion.fps == 24
    expected = from_y_up(world[gltf.skins[0].joints, :3, 3])
    np.testing.assert_allclose(motion.positions[40], expected, atol=1e-3)


def test_a_vrm_animation_is_read_as_the_glb_that_it_is(tmp_path):
    (tmp_path / "a.vrma").write_bytes(write_glb(swaying_tree()))
    assert_same_motion(read_motion(tmp_path / "a.vrma"), swaying_tree())
