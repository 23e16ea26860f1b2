"""The options of hindsight experience replay, which plug into the off-policy runner."""
