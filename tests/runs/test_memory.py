"""Settings that cannot fit in memory, and TOML that is nested too deeply."""

import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

import mocaptk
from mocaptk import InputError
from mocaptk.methods import METHODS
from mocaptk.runs import memory
from mocaptk.settings import parse_toml

WIDE = "4096," * 7 + "4096"
TOO_MUCH = [
    {"simulations": 16384, "steps": 4096},
    {"replay": 100_000_000},
    {"hidden": WIDE},
    {"discriminator_hidden": WIDE},
    {"minibatch": 65536, "hidden": "512," * 29 + "512", "simulations": 1024, "steps": 64},
    {"history": 1000, "simulations": 512, "steps": 512, "discriminator_hidden": "64,64"},
]


@pytest.fixture
def four_gigabytes(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 4 * 10**9)


@pytest.mark.usefixtures("four_gigabytes")
@pytest.mark.parametrize("method", METHODS)
def test_settings_that_cannot_fit_are_refused_by_name(method, tmp_path):
    defaults = asdict(METHODS[method].defaults)
    cases = [case for case in TOO_MUCH if case.keys() <= defaults.keys()]
    assert cases
    for case in cases:
        key, value = next(iter(case.items()))
        with pytest.raises(InputError, match=rf"{key}={value}.* GiB"):
            mocaptk.train(method, tmp_path / "run", settings=case)
    assert not (tmp_path / "run").exists()


@pytest.mark.usefixtures("four_gigabytes")
@pytest.mark.parametrize("method", METHODS)
def test_the_sizes_of_published_work_fit(method):
    large = {"simulations": 4096, "steps": 32, "minibatch": 32768, "hidden": (1024, 1024, 512)}
    large |= {"discriminator_hidden": (1024, 512), "replay": 2_000_000}
    settings = {
        key: large.get(key, value) for key, value in asdict(METHODS[method].defaults).items()
    }
    assert memory.check_fits(settings, 100, 30, "cpu") is None


@pytest.mark.usefixtures("four_gigabytes")
def test_the_task_s_own_sizes_count_too(store, tmp_path):
    settings = {"steps": 4096, "simulations": 400}
    memory.check_given("track", settings, "cpu")
    with pytest.raises(InputError, match="simulations=400, steps=4096"):
        mocaptk.train("track", tmp_path / "run", store=store, settings=settings)
    assert not (tmp_path / "run").exists()


def test_the_command_refuses_within_ulimit_and_before_it_imports_torch(tmp_path):
    code = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
sys.modules["torch"] = None
from mocaptk.cli.main import main
main()"""
    words = ["train", "her", "--run", tmp_path / "run", "--set", "replay=1e8"]
    result = subprocess.run(
        [sys.executable, "-c", code, *words], capture_output=True, text=True, check=False
    )
    assert (result.returncode, "replay=100000000 needs" in result.stderr) == (1, True), (
        result.stderr
    )


@pytest.mark.parametrize(
    "nested",
    [
        lambda depth: "a = " + "[" * depth + "]" * depth,
        lambda depth: "a = " + "{a = " * depth + "1" + "}" * depth,
        lambda depth: "a" + ".a" * depth + " = 1",
        lambda depth: "[a" + " . 'a'.\"b\"" * (depth // 2) + "]",
    ],
)
def test_deeply_nested_toml_is_refused(nested):
    assert "a" in parse_toml(Path("deep.toml"), nested(90).encode())
    for depth in (110, 100_000):
        with pytest.raises(InputError, match=r"deep\.toml: nested deeper than the limit of 100"):
            parse_toml(Path("deep.toml"), nested(depth).encode())
