"""The G-test of a simulated table against the rows."""

import numpy as np
import pytest
from scipy import stats

from salib_kernel.estimators.moment_independent.contingency import ContingencyTable, count_points
from salib_kernel.estimators.moment_independent.row_evidence import (
    LACK_OF_FIT_SCORES,
    SIMULATION_COUNT,
    _test_lack_of_fit,
)

CELLS = np.arange(300) % 10


def test_lack_of_fit_detects_a_point_mass_that_moves_with_the_input(rng):
    bins = rng.integers(16, size=(1 + SIMULATION_COUNT, CELLS.size))
    sound_score = _test_lack_of_fit(ContingencyTable(count_points(CELLS, bins, 16), "continuous"))
    bins[0] = np.where(rng.random(CELLS.size) < 0.3, CELLS, bins[0])

    score = _test_lack_of_fit(ContingencyTable(count_points(CELLS, bins, 16), "continuous"))

    assert sound_score < LACK_OF_FIT_SCORES[1] < score


def test_lack_of_fit_without_noise_has_the_variance_of_independence(rng):
    bins = rng.integers(16, size=(2, CELLS.size)).repeat([1, SIMULATION_COUNT], axis=0)
    table = ContingencyTable(count_points(CELLS, bins, 16), "continuous")
    observed, simulated = (
        sum(
            stats.chi2_contingency(counts.sum(axis=0)[index], lambda_="log-likelihood").statistic
            for counts in (table.counts, table.halve_resolution().counts)
        )
        for index in (0, 1)
    )

    assert _test_lack_of_fit(table) == pytest.approx((observed - simulated) / 320**0.5, rel=1e-3)
