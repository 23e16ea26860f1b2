"""Gymnasium environments as tasks, and the demonstrations that fit them."""
