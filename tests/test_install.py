"""Which sources `install-cpu-torch.sh` asks for which build. A script stands in for pip."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "install-cpu-torch.sh"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have only one build")
@pytest.mark.parametrize(
    ("succeeds", "indexes", "warns"),
    [
        ("install", [False], False),
        ("--index-url", [False, True], False),
        ("no", [False, True], True),
    ],
)
def test_the_cpu_build_is_sought_nearby_first(tmp_path, succeeds, indexes, warns):
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\necho "$*" >> log\ncase " $* " in *" {succeeds} "*) ;; *) exit 1; esac'
    )
    python.chmod(0o755)
    environment = os.environ | {"TORCH_INDEX": tmp_path.as_uri()}
    done = subprocess.run(
        ["sh", SCRIPT, python], cwd=tmp_path, env=environment, capture_output=True, check=True
    )
    installs = [line for line in (tmp_path / "log").read_text().splitlines() if " install " in line]
    assert [tmp_path.as_uri() in line for line in installs] == indexes
    assert all(line.endswith("+cpu") for line in installs)
    assert (b"3 GB" in done.stderr) == warns


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have only one build")
@pytest.mark.parametrize(("found", "is_replaced"), [("9.0.0+cu130", False), ("2.0.0+cpu", True)])
def test_a_torch_for_a_gpu_is_kept(tmp_path, found, is_replaced):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho "$*" >> log\necho "Version: {found}"')
    python.chmod(0o755)
    done = subprocess.run(["sh", SCRIPT, python], cwd=tmp_path, capture_output=True, check=True)
    assert (" install " in (tmp_path / "log").read_text()) == is_replaced
    assert found.encode() in done.stderr
