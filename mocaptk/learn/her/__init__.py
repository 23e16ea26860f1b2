"""The options of hindsight batch replay, which plug into the off-policy runner."""
