"""Emulators that together use every feature that a pickle must preserve.

The module uses only the public interface, so that an earlier release can run it. From the
repository root, this writes the pickles of the installed release, with their expected values:

    python -P -c "import sys; sys.path.append('.'); from tests.api import emulator_cases; \
emulator_cases.save_cases('tests/saved', '0.3.0')"

Those of 0.3.0 were written with Python 3.11, NumPy 2.0, pandas 2.2, SciPy 1.13 and xarray 2024.7.
Those named "format1" were written with an empty `fits` entry, which other code never reads.
"""

import json
import lzma
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

import salib_kernel as sk

ROW_COUNT = 60


class RampDistribution(stats.rv_continuous):
    """A user-defined distribution, with density 2x on [0, 1]."""

    def _pdf(self, x):
        return 2 * x

    def _cdf(self, x):
        return x**2

    def _ppf(self, q):
        return np.sqrt(q)


def build_incomplete_case():
    """Failure codes, structurally missing values, text, dates and a column of weights."""
    rng = np.random.default_rng(0)
    day = np.arange(ROW_COUNT) % 3
    X = pd.DataFrame(
        {
            "load": rng.random(ROW_COUNT),
            "fuel": rng.permutation(np.resize(["coal", "wind"], ROW_COUNT)),
            "filter": rng.integers(1, 4, ROW_COUNT).astype(float),
            "start": pd.Timestamp("2020-01-01", tz="Europe/Paris") + pd.to_timedelta(day, "D"),
            "weight": rng.uniform(1, 2, ROW_COUNT),
        }
    )
    y = (2 * X["load"] + (X["fuel"] == "coal") + 0.5 * day).rename("cost")
    X.loc[X["fuel"] == "wind", "filter"] = np.nan
    X.loc[7, "load"] = -9999
    y[[3, 11]] = -9999
    problem = {
        "bounds": {"load": [0, 1]},
        "dists": {"fuel": {"levels": {"coal": 0.5, "wind": 0.5}}},
    }
    emulator = sk.emulate(X, y, problem, nan_policy="omit", weights="weight")
    return emulator


def build_overridden_case():
    """Two calls of `under`, groups, correlations, and SciPy and user-defined distributions."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.random((ROW_COUNT, 3)), columns=["a", "b", "c"])
    problem = {
        "bounds": {"a": (0, 1)},
        "dists": {"b": stats.uniform(0, 1), "c": stats.uniform(0, 1)},
        "groups": {"a": "a", "b": "a"},
    }
    emulator = sk.emulate(X, X["a"] + 2 * X["b"] + X["c"], problem, law="declared")
    emulator = emulator.under({"dists": {"b": stats.beta(2, 2)}, "rank_corr": {("a", "b"): 0.3}})
    return emulator.under(
        {"bounds": {"a": [0.1, 0.9]}, "dists": {"c": RampDistribution(a=0, b=1)()}}
    )


def build_labeled_case():
    """Several xarray outputs with titles, an ordered category and an array of weights."""
    rng = np.random.default_rng(2)
    price = rng.integers(0, 3, ROW_COUNT)
    size_codes = np.arange(ROW_COUNT) % 3
    size = pd.Categorical.from_codes(size_codes, ["small", "medium", "large"], ordered=True)
    benefits = xr.DataArray(
        np.column_stack([price + size_codes, 2.5 * price]),
        coords={"option": ["build", "wait"]},
        dims=("run", "option"),
        name="benefit",
        attrs={"long_name": "Net benefit", "units": "EUR"},
    )
    emulator = sk.emulate(
        pd.DataFrame({"price": price, "size": size}),
        benefits,
        {"dists": {"price": stats.rv_discrete(values=([0, 1, 2], [0.25, 0.5, 0.25]))}},
        independent=True,
        failure_codes=[-1],
        weights=pd.Series(rng.uniform(1, 2, ROW_COUNT), name="importance"),
    )
    emulator.sobol(by="size")
    emulator.value_of_information()
    return emulator


CASES = {
    "incomplete": build_incomplete_case,
    "overridden": build_overridden_case,
    "labeled": build_labeled_case,
}
# The attributes of a result that describe the table, the problem and the options.
PROVENANCE_ATTRIBUTES = (
    "settings",
    "problem",
    "fitted_under",
    "outputs",
    "titles",
    "input_types",
    "input_digests",
    "weights_digest",
)


def summarize_emulator(emulator):
    """Return the JSON-compatible `numbers` and `metadata` of the results of `emulator`."""
    result = emulator.sobol()
    numbers = {name: result[name] for name in ("S", "ST", "n_used", "failure_code")}
    numbers["mean"] = emulator.mean
    numbers["predictions"] = emulator.predict(emulator.sample(5, seed=0))
    metadata = {name: result.attrs.get(name) for name in PROVENANCE_ATTRIBUTES}
    metadata["cautions"] = [entry["code"] for entry in json.loads(result.attrs["cautions"])]
    return {
        "numbers": {name: np.asarray(values).tolist() for name, values in numbers.items()},
        "metadata": metadata,
    }


def save_cases(output_directory, version):
    """Write the compressed pickle and the summary of each case."""
    warnings.simplefilter("ignore", sk.SensitivityWarning)
    for name, build_case in CASES.items():
        emulator = build_case()
        stem = f"emulator-{version}-{name}"
        data = lzma.compress(pickle.dumps(emulator), preset=9 | lzma.PRESET_EXTREME)
        Path(output_directory, f"{stem}.pkl.xz").write_bytes(data)
        summary = summarize_emulator(emulator)
        Path(output_directory, f"{stem}.json").write_text(json.dumps(summary, indent=1) + "\n")
