import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],  # shrinking a failed analysis takes many minutes
)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Mark doctests as slow, and start the coverage tests first, so that no worker ends alone."""
    items.sort(key=lambda item: item.path.name != "test_coverage.py")
    for item in items:
        if isinstance(item, pytest.DoctestItem):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X():
    return np.random.default_rng(1).uniform(-1, 1, (1000, 3))


@pytest.fixture
def uniform_problem():
    """The problem that `X` follows."""
    return {"num_vars": 3, "names": ["a", "b", "c"], "bounds": [[-1, 1]] * 3}
