"""The estimated masses of a discrete or categorical column."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from salib_kernel.distributions.departures import Departure, compute_departure_probabilities
from salib_kernel.distributions.levels import DiscretePosterior
from salib_kernel.distributions.marginal import DiscretizedDistribution
from tests.input_model.helpers import resolve_inputs


def build_posterior(counts, is_ordered):
    empirical = DiscretizedDistribution.from_masses(np.arange(counts.size), counts)
    return DiscretePosterior(empirical, counts.sum(), is_ordered)


@st.composite
def draw_counts(draw):
    """Draw multinomial counts whose masses have a trend, noise and an excess at one level."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    level_count = draw(st.integers(2, 256))
    slope = draw(st.sampled_from([0, 0.2, 1, 10]))
    noise_sd = draw(st.sampled_from([0, 0.1, 1]))
    mass = special.softmax(rng.normal(np.linspace(0, -slope, level_count), noise_sd))
    mass[rng.choice([0, level_count // 2])] += draw(st.sampled_from([0, 0.03, 0.1, 2]))
    row_count = draw(st.sampled_from([50, 500, 5000, 50_000]))
    return 1 + rng.multinomial(row_count, mass / mass.sum())


@pytest.mark.slow
@settings(max_examples=200)
@given(counts=draw_counts(), is_ordered=st.booleans())
def test_estimated_masses_are_within_sampling_error_of_the_frequencies(counts, is_ordered):
    posterior = build_posterior(counts, is_ordered)
    (probabilities,) = compute_departure_probabilities([posterior.log_evidence])

    mass = posterior.estimate_distribution(probabilities).mass

    row_count = counts.sum()
    # The square root of a count has a standard error of at most 1/2.
    assert np.abs(np.sqrt(row_count * mass) - np.sqrt(counts)).max() < 3
    if is_ordered:
        assert np.abs(np.cumsum(row_count * mass - counts)).max() < 2.5 * np.sqrt(row_count)


def test_weak_tilt_evidence_is_below_the_maximum_likelihood_ratio():
    counts = np.r_[3000, np.full(40, 50)]

    log_evidence = build_posterior(counts, is_ordered=True).log_evidence

    assert log_evidence[Departure.WEAK_TILT] < counts @ np.log(counts / counts.mean())


@pytest.mark.parametrize("level_count", [2, 12, 100])
def test_equal_masses_are_identified(rng, level_count):
    families = []
    for counts in rng.multinomial(2000, np.full(level_count, 1 / level_count), 40):
        posterior = build_posterior(counts, is_ordered=True)
        (probabilities,) = compute_departure_probabilities([posterior.log_evidence])
        families.append(posterior.select_family(probabilities))

    assert families.count("equal levels") >= 35


def test_rounded_zero_inflated_column_keeps_its_fraction_of_zeros(rng):
    rainfall = ((rng.random(5000) < 0.4) * rng.exponential(size=5000)).round(1)

    (column,) = resolve_inputs(rainfall).design.columns

    assert column.distribution.mass[0] == pytest.approx(np.mean(rainfall == 0))
