import io

import pytest
from matplotlib.figure import Figure

import salib_kernel as sk
from tests.plots.helpers import X, Y


@pytest.fixture(scope="package")
def result():
    return sk.sobol(X, Y)


@pytest.fixture
def ax():
    """New axes, which are rendered after the test because invalid mathtext fails only then."""
    ax = Figure().add_subplot()
    yield ax
    ax.figure.savefig(io.BytesIO(), format="svg")
