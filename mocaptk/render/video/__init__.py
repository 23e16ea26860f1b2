"""Sources of video frames, overlays on them, and the file writers."""
