"""What the commands call: one module per stage."""
