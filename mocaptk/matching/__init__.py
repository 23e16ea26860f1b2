"""Motion-matching features and their search."""
