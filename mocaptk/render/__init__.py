"""Pictures without a display: cameras, a ray caster, a rasteriser, overlays and file writers."""
