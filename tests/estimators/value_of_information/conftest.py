from unittest.mock import Mock

import pytest

import salib_kernel as sk
from salib_kernel.surrogates import benefits
from tests.estimators.value_of_information.helpers import BENEFITS, NORMAL_PROBLEM, X


@pytest.fixture(scope="package")
def decision_result():
    """The analysis of `BENEFITS`, with the set "survey" of both inputs that affect the decision."""
    return sk.value_of_information(X, BENEFITS, NORMAL_PROBLEM, sets={"survey": ["a", "b"]})


@pytest.fixture
def fit_spy(monkeypatch):
    """A mock that records each fit of a component's surrogate."""
    spy = Mock(wraps=benefits.fit_surrogate)
    monkeypatch.setattr(benefits, "fit_surrogate", spy)
    return spy
