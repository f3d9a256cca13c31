"""A replicate number clusters the noise if, and only if, the output shows common random numbers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel.data.shared_noise import find_shared_noise_columns
from tests.input_model.helpers import resolve_inputs

SETTING_COUNT = 40
REPLICATE_COUNT = 10
ROW_COUNT = SETTING_COUNT * REPLICATE_COUNT


@pytest.fixture
def runs(rng):
    settings = np.repeat(rng.random((SETTING_COUNT, 2)), REPLICATE_COUNT, axis=0)
    frame = pd.DataFrame(settings, columns=["a", "b"])
    return frame.assign(replicate=np.arange(ROW_COUNT) % REPLICATE_COUNT)


def find_columns(runs, Y):
    inputs = resolve_inputs(runs)
    identifiers = inputs.input_model.sample_weights.clusters.replicate_numbers
    return find_shared_noise_columns(inputs.design, identifiers, Y)


@pytest.mark.parametrize("name", ["replicate", "Rep", "run_no", "iteration"])
def test_find_shared_noise_columns_decides_for_each_output(runs, rng, name):
    runs = runs.sample(frac=0.8, random_state=rng)
    stream = rng.normal(size=REPLICATE_COUNT)[runs.replicate]
    noise = rng.normal(size=len(runs))
    shift = runs.a + stream + noise
    slope = (runs.b - runs.b.median()) * stream + 0.1 * noise
    Y = np.c_[shift, slope, runs.a + noise, runs.a]

    columns = find_columns(runs.rename(columns={"replicate": name}), Y)

    assert columns == [(name,), (name,), (), ()]


@pytest.mark.parametrize("noise_type", ["normal", "lognormal", "rare event"])
def test_find_shared_noise_columns_rarely_flags_independent_noise(runs, rng, noise_type):
    noise = rng.normal(size=(ROW_COUNT, 300))
    Y = {"normal": noise, "lognormal": np.exp(2 * noise), "rare event": 1.0 * (noise > 2)}

    columns = find_columns(runs, Y[noise_type] * runs[["a"]].to_numpy())

    assert np.mean(list(map(bool, columns))) < 0.05


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
@pytest.mark.parametrize("has_shared_noise", [True, False])
def test_sobol_clusters_by_replicate_only_if_the_noise_is_shared(runs, rng, has_shared_noise):
    noise = rng.normal(0, 0.3, ROW_COUNT)
    y = 2 * runs.a + (noise[runs.replicate] if has_shared_noise else noise)

    result = sk.sobol(runs, y)

    assert_allclose(result.n_effective, REPLICATE_COUNT if has_shared_noise else SETTING_COUNT)
