"""Pictures without a display: cameras, a ray caster, and video and plot writers."""
