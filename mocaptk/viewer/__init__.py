"""The browser viewer: a module for each of `file`, `store` and `run`, over one shared scene."""
