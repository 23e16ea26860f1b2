"""Characters and gait curves that ship with mocaptk."""
