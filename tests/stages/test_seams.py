"""Shared code learns of methods and metrics from their declarations, and names none."""

import ast
import re
from pathlib import Path

from typer.testing import CliRunner

from mocaptk.built_in import SMALL_TASKS, recipes
from mocaptk.cli.main import app
from mocaptk.methods import METHODS

ROOT = Path(__file__).parents[2]
SHARED = [
    path
    for folder in ("cli", "mocaptk/stages", "mocaptk/runs")
    for path in sorted((ROOT / folder).rglob("*.py"))
]
PLAIN_WORDS = {"track", "muscle", "carry", "direct", "matching", "steer"}
NOT_METRICS = {
    "record.py": {"dropped", "return", "success"},  # of the demonstrations that it wrote
}


def nodes(path):
    return list(ast.walk(ast.parse(path.read_text())))


def texts(path):
    constants = (node.value for node in nodes(path) if isinstance(node, ast.Constant))
    return {value for value in constants if isinstance(value, str)}


def test_shared_code_names_no_method():
    names, jargon = "|".join(METHODS), "|".join(METHODS.keys() - PLAIN_WORDS)
    named = re.compile(rf"^({names})$|`({names})`|\b({jargon})\b|^mocaptk\.methods\.(?!base$)")
    found = [
        (path.name, text)
        for path in SHARED
        for text in texts(path) | {getattr(node, "module", "") or "" for node in nodes(path)}
        if named.search(text)
    ]
    assert len(SHARED) > 30
    assert not found


def test_shared_code_names_no_metric():
    sources = (path.read_text() for path in (ROOT / "mocaptk").rglob("*.py"))
    metrics = {name for text in sources for name in re.findall(r'Metric\(\s*"(\w+)"', text)}
    assert {"pose_error_mm", "learned", "success"} <= metrics
    found = {
        path.name: named
        for path in SHARED
        if (named := texts(path) & metrics - NOT_METRICS.get(path.name, set()))
    }
    assert not found


def test_the_help_lists_every_method_and_recipe():
    for command, names in (("train", METHODS), ("run", recipes())):
        shown = CliRunner().invoke(app, [command, "--help"]).stdout
        assert set(names) <= set(re.findall(r"\w+", shown)), "add it to mocaptk/built_in.py"


def test_the_first_estimate_of_memory_assumes_no_more_than_the_defaults():
    for name, (simulations, steps, _, _) in SMALL_TASKS.items():
        defaults = vars(METHODS[name].defaults)
        assert simulations * steps <= defaults.get("simulations", 0) * defaults.get("steps", 0)
