"""Draws one picture of a scene on the CPU: cameras, meshes and the rasteriser."""
