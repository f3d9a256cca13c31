"""Each type of column gets the right kind, and its Sobol' index is estimated correctly."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk

ROW_COUNT = 1000
CATEGORICAL_COLUMNS = {
    "text": lambda rng: rng.choice(["oak", "ash", "elm"], ROW_COUNT),
    "boolean": lambda rng: rng.random(ROW_COUNT) < 0.3,
    "nullable boolean": lambda rng: pd.array(rng.random(ROW_COUNT) < 0.3, "boolean"),
    "category": lambda rng: pd.Categorical(rng.integers(4, size=ROW_COUNT), range(9)),
    "mixed objects": lambda rng: np.array([1, "two", 3.5], object)[rng.integers(3, size=ROW_COUNT)],
    "rare levels": lambda rng: [*rng.choice(["p", "q"], ROW_COUNT - 5), "r", "r", "s", "t", "u"],
}
DISCRETE_COLUMNS = {
    "ordered": lambda rng: pd.Categorical(
        rng.choice(list("lmh"), ROW_COUNT), list("lmh"), ordered=True
    ),
    "nullable integer": lambda rng: pd.array(rng.integers(5, size=ROW_COUNT), "Int64"),
    "uneven levels": lambda rng: rng.choice([0.1, 0.25, 7.0, 300.0], ROW_COUNT),
    "many counts": lambda rng: rng.integers(60, size=ROW_COUNT),
}
CONTINUOUS_COLUMNS = {
    "single precision": lambda rng: rng.random(ROW_COUNT, np.float32),
    "mostly zero": lambda rng: rng.random(ROW_COUNT) * (rng.random(ROW_COUNT) < 0.08),
    "rounded": lambda rng: rng.lognormal(0, 1, ROW_COUNT).round(2),
    "dates": lambda rng: pd.to_datetime(rng.random(ROW_COUNT) * 1e18, utc=True),
    "durations": lambda rng: pd.to_timedelta(rng.random(ROW_COUNT), "h"),
}
COLUMN_CASES = [
    pytest.param(generate_column, kind, id=name)
    for kind, generators in [
        ("categorical", CATEGORICAL_COLUMNS),
        ("discrete", DISCRETE_COLUMNS),
        ("continuous", CONTINUOUS_COLUMNS),
    ]
    for name, generate_column in generators.items()
]


@pytest.mark.filterwarnings("ignore:The listed terms leave")
@pytest.mark.parametrize(
    ("method", "tolerance"), [pytest.param("auto", 0.01, marks=pytest.mark.slow), ("direct", 0.07)]
)
@pytest.mark.parametrize(("generate_column", "expected_kind"), COLUMN_CASES)
def test_sobol_infers_the_kind_of_each_column_type(
    rng, generate_column, expected_kind, method, tolerance
):
    inputs = pd.DataFrame({"x": generate_column(rng), "u": rng.random(ROW_COUNT)})
    if expected_kind == "categorical":
        effect = pd.factorize(inputs.x)[0] % 2
    else:
        effect = inputs.x.rank().to_numpy(float)
    y = effect / effect.std() + inputs.u / inputs.u.std()

    result = sk.sobol(inputs, y, method=method, law="sample")

    assert list(result.kind) == [expected_kind, "continuous"]
    assert_allclose(result.ST, 0.5, atol=tolerance)
    assert result.n_effective == ROW_COUNT


def test_sobol_prefers_a_declared_kind_to_the_inferred_one(X, rng):
    X[:, 0] = rng.integers(4, size=len(X))

    result = sk.sobol(X, X[:, 0] % 2, {"kinds": {"x1": "categorical"}})

    assert result.kind[0] == "categorical"
    assert result.kernel[0] == "nominal"


@pytest.mark.parametrize("method", ["auto", "direct"])
def test_sobol_gives_a_constant_input_zero_indices(X, method):
    X[:, 1] = 7

    result = sk.sobol(X, X[:, 0], method=method)

    assert result.kind[1] == "constant"
    assert result.ST[1] == 0
    assert result.S[1] == 0
