"""The simulator protocol and its engines."""
