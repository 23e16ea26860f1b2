import pytest
from formats.support import refusal


@pytest.mark.parametrize("name", ["clip.fbx", "clip.bvh"])
@pytest.mark.parametrize("start", [b"Kaydara FBX Binary  \0", b"; FBX 7.4.0 project file"])
def test_fbx_is_refused_with_a_way_to_convert_it(tmp_path, name, start):
    (tmp_path / name).write_bytes(start)
    refusal(tmp_path / name, "FBX file. Export it as BVH or glTF")
