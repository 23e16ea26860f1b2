"""Draws one picture of a scene on the CPU: cameras, the ray caster and the rasteriser."""
