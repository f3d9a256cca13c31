"""`Emulator.sample` returns each column in the type that it came in."""

import pickle
from decimal import Decimal

import cftime
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal
from scipy import stats

import salib_kernel as sk


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
def test_sample_keeps_the_column_types_of_a_pickled_emulator(rng):
    values = rng.random((6, 40))
    variable = stats.truncate(stats.make_distribution(stats.gamma)(a=2), ub=3)
    X = pd.DataFrame(
        {
            "single": variable.icdf(values[0]).astype(np.float32),
            "byte": (255 * values[1]).astype(np.uint8),
            "price": [Decimal(f"{value:.2f}") for value in values[2]],
            "day": cftime.num2date((999 * values[3]).round(), "days since 2000-01-01", "noleap"),
            "time": np.datetime64("2300-01-01", "us") + (4e5 * values[4]).astype("m8[us]"),
            "flag": pd.array(values[5] > 0.5, pd.ArrowDtype(pa.bool_())),
        }
    )
    emulator = sk.emulate(X, X.single + values[4], {"dists": {"single": variable}})
    emulator = pickle.loads(pickle.dumps(emulator))

    sample = emulator.sample(50, seed=0)

    assert_series_equal(sample.dtypes, X.dtypes)
    assert list(map(type, sample.iloc[0])) == list(map(type, X.iloc[0]))
    seconds = (sample.time - np.datetime64("2300-01-01", "us")).dt.total_seconds()
    assert seconds.nunique() > 40
    assert_allclose(emulator.predict(sample), sample.single + seconds / 0.4, atol=0.02)
