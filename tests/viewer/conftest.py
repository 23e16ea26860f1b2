import pytest
from released import support


@pytest.fixture(scope="session")
def runs(shared):
    """The folder of a tiny run of every method, by name. Copy one before changing it."""
    with shared("viewed") as path:
        if not path.exists():
            support.unpack(support.METHODS, path)
            support.restore_muscle_model(path / "muscle", path / f"files/{support.WALK}.bvh", path)
    return path
