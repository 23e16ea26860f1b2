"""Motion matching: features, nearest-neighbour search, the controller and its commands."""
