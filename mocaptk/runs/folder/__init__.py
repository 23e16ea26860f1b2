"""The files of a run's folder. docs/methods.md lists them."""
