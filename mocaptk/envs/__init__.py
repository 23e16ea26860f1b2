"""Batched tasks: observations, rewards and resets."""
