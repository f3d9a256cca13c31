import pytest

import salib_kernel as sk
from tests.report.helpers import PROBLEM, X, Y


@pytest.fixture(scope="package")
def result():
    return sk.sobol(X, Y, PROBLEM)


@pytest.fixture
def render_page(tmp_path):
    """A function that calls `write_report` and returns the HTML."""

    def render(result, *runs, **options):
        path = sk.write_report(result, tmp_path / "audit.html", *runs, **options)
        return path.read_text("utf-8")

    return render
