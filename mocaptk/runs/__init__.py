"""A run: creating, resuming and training it, and opening its policy."""
