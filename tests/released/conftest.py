import json

import pytest
from released import support


@pytest.fixture(scope="session")
def released_runs(tmp_path_factory):
    """The folder of the released runs, by name. Copy one before changing it."""
    return support.unpack(support.METHODS, tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def expected(released_runs):
    return json.loads((released_runs / "expected.json").read_text())
