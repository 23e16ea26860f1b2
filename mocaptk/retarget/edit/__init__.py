"""Edits of references: splicing, varying and bending them, and adding a box to carry."""
