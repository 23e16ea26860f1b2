"""Evaluators measure a policy over many episodes, and open single episodes to show."""
