"""Recorded motion, and maths that needs no character."""
