"""The built-in methods and recipes, for code that cannot wait seconds for torch to be imported."""

from importlib import resources
from pathlib import Path

DEFAULT_METHOD = "track"
"""For a recipe that names none."""

FOR_CLIPS, FOR_DEMONSTRATIONS, FOR_MUSCLES = "mimic", "bc", "muscle"
"""The methods that a newcomer is told to try first. The first also has a recipe."""

MYOLEGS = "myolegs"
"""The name of the character that has muscles."""

SMALL_TASKS = {
    "mimic": (128, 0, 200, 12),
    "track": (250, 8, 100, 20),
    "muscle": (125, 8, 100, 14),
    "carry": (250, 8, 100, 20),
    "amp": (128, 8, 50, 20),
    "calm": (128, 8, 50, 20),
    "direct": (125, 8, 30, 4),
    "matching": (250, 8, 10, 2),
    "steer": (250, 8, 100, 20),
    "her": (4, 0, 8, 2),
    "bc": (4, 0, 1, 1),
    "gail": (4, 8, 1, 1),
    "ppo": (4, 8, 1, 1),
    "trpo": (4, 8, 1, 1),
}
"""For each method, lower bounds on its default simulations and rollout steps, and on the sizes of
its observations and actions. A first estimate of a run's memory is made from these."""


def recipes() -> dict[str, Path]:
    paths = Path(str(resources.files("mocaptk.pipelines"))).glob("*.toml")
    return {path.stem: path for path in sorted(paths)}


ROBOT_KEY = "mocaptk_robot"
"""The custom text in a character's MJCF that holds a `Robot`, as JSON. So wherever the character
goes, to a store, a worker or a run, the maker's model goes too."""
