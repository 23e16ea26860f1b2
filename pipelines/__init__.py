"""Recipes: the inputs and settings of a whole run, as TOML."""
