"""Biovision Hierarchy (.bvh)."""
