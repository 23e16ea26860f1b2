"""An MJCF model, what its bodies mean, and motion on it."""
