"""For `python -m mocaptk` and `torchrun -m mocaptk`."""

from importlib import import_module

if __name__ == "__main__":
    import_module("mocaptk.cli.main").main()
