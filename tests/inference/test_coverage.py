"""The confidence intervals cover the true values over repeated tables."""

import numpy as np
import pytest
from scipy import stats

from salib_kernel.estimators.anova import indices as anova_indices
from salib_kernel.estimators.value_of_information import components as evppi_components
from salib_kernel.inference import extrapolation
from salib_kernel.surrogates.fit import SurrogateFit
from tests.inference import coverage_scenarios as scenarios

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]

# The number of tables of each scenario, which is larger for those that are cheap to fit.
TABLE_COUNTS = frozendict(
    {
        scenarios.simulate_small_sample: 5,
        scenarios.simulate_adaptive_sample: 5,
        scenarios.simulate_network_surrogate: 5,
        scenarios.simulate_undeclared_marginals: 5,
        scenarios.simulate_undeclared_latin_hypercube: 5,
        scenarios.simulate_nearly_parametric_marginals: 14,
        scenarios.simulate_heavy_tails: 14,
        scenarios.simulate_declared_copula: 14,
        scenarios.simulate_fitted_copula: 5,
        scenarios.simulate_compositional_inputs: 14,
        scenarios.simulate_exceedance: 5,
        scenarios.simulate_noisy_quantile_index: 5,
        scenarios.simulate_many_outputs: 2,
        scenarios.simulate_exponential_output: 5,
        scenarios.simulate_median_of_lognormal_product: 5,
        scenarios.simulate_rare_mixture_component: 14,
        scenarios.simulate_poisson_output: 14,
    }
)
# The limits on the coverage of 95% intervals: over all scenarios, and in a scenario that needs one
# particular adjustment.
MIN_POOLED_COVERAGE = 0.905
MIN_COVERAGE = 0.8
# The significance level at which the coverage of one scenario alone is too low.
SCENARIO_ALPHA = 0.008
# Intervals of this relative width cover 85% of the true values of those scenarios.
NARROWED_WIDTH = 0.68
TOLERANCE = 3e-4  # an interval that comes this close to the true value covers it


def simulate_trials(simulate, table_count):
    """Return the trials of `table_count` tables, of which each gives one or a list of them."""
    results = [simulate(np.random.default_rng(seed)) for seed in range(table_count)]
    return [*(result if isinstance(result, list) else [result]) for result in results]


def compute_coverage(trials, *, relative_width=1.0, tolerance=TOLERANCE):
    """Return the mean over `trials` of the fraction of their intervals that cover.

    Each interval is first scaled by `relative_width` about its estimate.
    """
    fractions = []
    for estimate, lower, upper, expected in trials:
        scaled_lower = estimate + relative_width * (lower - estimate) - tolerance
        scaled_upper = estimate + relative_width * (upper - estimate) + tolerance
        fractions.append(np.mean((scaled_lower <= expected) & (expected <= scaled_upper)))
    return np.mean(fractions)


def test_intervals_cover_true_values(subtests):
    """The pooled coverage tells 85% from 95%.

    The intervals of one output count as one trial, since they may miss together. If they always do,
    the count is binomial: a coverage of 95% passes with probability 0.99, and one of 85% with 0.02.
    Intervals that miss separately make the test sharper.
    """
    pooled_trials = []
    for simulate, table_count in TABLE_COUNTS.items():
        with subtests.test(simulate.__name__):
            trials = simulate_trials(simulate, table_count)
            pooled_trials += trials

            min_covered_count = stats.binom.ppf(SCENARIO_ALPHA, len(trials), 0.95)
            assert np.mean([np.median(trial.upper - trial.lower) for trial in trials]) <= 0.7
            assert compute_coverage(trials) >= min_covered_count / len(trials) - 1e-9

    assert compute_coverage(pooled_trials) >= MIN_POOLED_COVERAGE
    assert compute_coverage(pooled_trials, relative_width=NARROWED_WIDTH) < MIN_POOLED_COVERAGE
    max_failing_count = np.ceil(MIN_POOLED_COVERAGE * len(pooled_trials)) - 1
    assert stats.binom.sf(max_failing_count, len(pooled_trials), 0.95) > 0.985
    assert stats.binom.sf(max_failing_count, len(pooled_trials), 0.85) < 0.025


@pytest.mark.parametrize(
    ("simulate", "target", "attribute", "disabling_value"),
    [
        (scenarios.simulate_small_value_of_information, evppi_components, "DETECTION_LIMIT", 0),
        (scenarios.simulate_weak_interactions, anova_indices, "DETECTION_LIMIT", 0),
        (scenarios.simulate_effect_in_tail, extrapolation, "TAIL_MULTIPLIER", 0),
        (scenarios.simulate_unobserved_interaction, extrapolation, "GAP_MULTIPLIER", 0),
        (
            scenarios.simulate_unresolved_oscillation,
            SurrogateFit,
            "unresolved_variance",
            np.zeros(1),
        ),
    ],
)
def test_intervals_undercover_without_adjustment(
    simulate, target, attribute, disabling_value, monkeypatch
):
    assert compute_coverage(simulate_trials(simulate, 6)) >= MIN_COVERAGE

    monkeypatch.setattr(target, attribute, disabling_value)

    assert compute_coverage(simulate_trials(simulate, 6)) < MIN_COVERAGE


def test_50_percent_intervals_cover_about_half_of_true_values():
    trials = simulate_trials(scenarios.simulate_half_confidence_level, 25)

    assert 0.35 < compute_coverage(trials, tolerance=0) < 0.7
