"""The update rules: PPO, TRPO, DDPG and behaviour cloning."""
