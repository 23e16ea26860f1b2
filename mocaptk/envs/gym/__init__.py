"""Gymnasium environments as tasks, and our tasks as Gymnasium environments."""
