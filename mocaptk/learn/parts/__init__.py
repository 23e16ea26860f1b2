"""The options of goal learning. Each is a part that plugs into the off-policy loop."""
