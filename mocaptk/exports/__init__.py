"""Writes motion and video files, from a store's clips and from a run's episodes."""
