"""GLB on the recording's own skeleton. pygltflib reads both the asset and the export."""

import base64
from dataclasses import replace

import numpy as np
import pygltflib
import pytest
from released import support
from scipy.spatial.transform import Rotation

import mocaptk
from helpers import rerigged
from mocaptk.formats.motion.conventions import change_axes
from mocaptk.formats.motion.gltf.writer import write_glb


def content(asset, accessor):
    view = asset.bufferViews[asset.accessors[accessor].bufferView]
    return asset.binary_blob()[view.byteOffset :][: view.byteLength]


def joint_positions(asset):
    """(frames, joints, 3) at the keys of the first animation, as the specification defines them."""
    animation, keys = asset.animations[0], {}
    for channel in animation.channels:
        rows = np.frombuffer(content(asset, animation.samplers[channel.sampler].output), "<f4")
        width = 3 + (channel.target.path == "rotation")
        keys[channel.target.node, channel.target.path] = rows.reshape(-1, width).astype(float)
    parents = {child: index for index, node in enumerate(asset.nodes) for child in node.children}

    def world(index):
        node, frames = asset.nodes[index], len(next(iter(keys.values())))
        turn = Rotation.from_quat(keys.get((index, "rotation"), node.rotation or (0, 0, 0, 1)))
        matrix = np.tile(np.eye(4), (frames, 1, 1))
        matrix[:, :3, :3] = turn.as_matrix() * (node.scale or 1)
        matrix[:, :3, 3] = keys.get((index, "translation"), node.translation or 0)
        return world(parents[index]) @ matrix if index in parents else matrix

    return np.stack([world(joint)[:, :3, 3] for joint in asset.skins[0].joints], axis=1)


@pytest.fixture
def file(walk, tmp_path):
    """As from Mixamo: centimetres under a scaled and turned armature. With a texture and a prop."""
    path = tmp_path / "actor.glb"
    path.write_bytes(write_glb(change_axes(rerigged(walk, 1), np.eye(3), 100)))
    asset = pygltflib.GLTF2().load(path)
    turn = Rotation.from_euler("y", 0.7).as_quat().tolist()
    armature = {"translation": [1, 0, 2], "rotation": turn, "scale": [0.01] * 3, "children": [0]}
    asset.nodes.append(pygltflib.Node(name="Armature", **armature))
    asset.scenes[0].nodes[0] = len(asset.nodes) - 1
    first = next(each for each in asset.animations[0].channels if each.target.path == "rotation")
    target = pygltflib.AnimationChannelTarget(node=len(asset.nodes), path="rotation")
    asset.animations[0].channels.append(replace(first, target=target))
    asset.nodes.append(pygltflib.Node(name="prop"))
    asset.images.append(pygltflib.Image(uri="skin.png"))
    (tmp_path / "skin.png").write_bytes(b"pixels")
    asset.save(path)
    return path


def export(file, *options):
    """The export, and what the command said."""
    out = file.with_name("out.glb")
    words = file.with_name("s.zarr"), "--out", out, "--skeleton", "source", *options
    status, _, err = support.command("export", *words)
    assert status == 0, err
    return pygltflib.GLTF2().load(out), err


def test_a_glb_keeps_its_nodes_mesh_and_skin(file):
    mocaptk.ingest(file, file.with_name("s.zarr"))
    before, (after, _) = pygltflib.GLTF2().load(file), export(file)
    assert (after.nodes, after.skins) == (before.nodes, before.skins)
    assert repr(after.meshes) == repr(before.meshes)
    attributes = before.meshes[0].primitives[0].attributes
    for index in attributes.POSITION, attributes.WEIGHTS_0, before.skins[0].inverseBindMatrices:
        assert content(after, index) == content(before, index)
    assert base64.b64decode(after.images[0].uri.partition(",")[2]) == b"pixels"
    assert after.nodes[after.animations[0].channels[-1].target.node].name == "prop"
    errors = np.linalg.norm(joint_positions(after) - joint_positions(before), axis=-1)
    assert 1e-4 < errors.mean() < 0.01

    short = joint_positions(export(file, "--seconds", 1)[0])
    np.testing.assert_allclose(short[:50], joint_positions(after)[:50], atol=1e-3)
    assert len(short) == 59


def test_a_mirror_image_has_plain_bones_and_a_warning(file):
    mocaptk.ingest(file, file.with_name("s.zarr"), mirror=True)
    after, said = export(file, "--clip", "actor_mirror")
    assert "plain bones and no mesh" in said
    due = joint_positions(pygltflib.GLTF2().load(file)) * [-1, 1, 1]
    assert np.linalg.norm(joint_positions(after) - due, axis=-1).mean() < 0.01


def test_a_changed_file_gives_plain_bones_and_a_warning(file):
    mocaptk.ingest(file, file.with_name("s.zarr"))
    before = pygltflib.GLTF2().load(file)
    file.write_bytes(b"something else")
    after, said = export(file)
    assert f"{file} has moved or changed" in said
    assert not after.images
    assert np.linalg.norm(joint_positions(after) - joint_positions(before), axis=-1).mean() < 0.01


@pytest.mark.parametrize("name", ["feet_under_root", "limbs_under_root", "three_animations"])
def test_game_rigs_come_back(data, tmp_path, name):
    file, out = data / "motion_cases" / f"{name}.glb", tmp_path / "out.glb"
    mocaptk.ingest(file, tmp_path / "s.zarr")
    mocaptk.export(tmp_path / "s.zarr", out, skeleton="source")
    before, after = mocaptk.read_motion(file), mocaptk.read_motion(out)
    assert (after.joint_names, after.fps) == (before.joint_names, before.fps)
    assert np.linalg.norm(after.positions - before.positions, axis=-1).mean() < 0.01
