"""What a run learns from: clips or demonstrations from a store, and its own copy of them."""
