"""The loops that collect samples and update a policy from them."""
