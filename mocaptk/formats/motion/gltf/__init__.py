"""glTF 2 (.gltf and .glb)."""
