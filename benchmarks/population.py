"""A population of studies. Each seed draws a model, its marginals, a sample size and a noise level.

The estimator is tuned on `TUNING_FAMILIES` only, and evaluated on `HELD_OUT_FAMILIES`.
"""

from dataclasses import dataclass
from functools import partial
from itertools import count

import models
import numpy as np
import random_models
from case import Case, Marginal, apply_inverse_cdfs
from scipy import stats

PILOT_ROW_COUNT = 4096  # estimates the inputs' medians and the output's moments
MIN_OUTPUT_SD = 1e-6  # a constant output has no indices
MAX_EXCESS_KURTOSIS = 40  # with heavier tails, pick-freeze cannot determine the true indices
NOISY_STUDY_FRACTION = 0.25
MIN_ROWS = 30
MIN_ROWS_PER_INPUT = 3
MAX_ROWS = 1000

# A family is a generator of random models, or a list of fixed cases. Its name and its position seed
# the studies, so changing either changes the published figures.
TUNING_FAMILIES = frozendict(
    {
        "smooth formulas": partial(
            random_models.draw_expression_tree, operators=random_models.SMOOTH_OPERATORS
        ),
        "rough formulas": partial(
            random_models.draw_expression_tree, operators=random_models.NONSMOOTH_OPERATORS
        ),
        "sums of products": random_models.draw_sum_of_products,
        "maxima": random_models.draw_maximum,
        "waves": random_models.draw_sinusoid,
        "sums of shapes": random_models.draw_sum_of_separable_terms,
        "awkward models": models.TUNING_CASES,
    }
)
HELD_OUT_FAMILIES = frozendict(
    {
        "power laws": random_models.draw_power_law,
        "ratios": random_models.draw_ratio,
        "thresholds": random_models.draw_threshold_model,
        "dynamics": random_models.draw_epidemic_model,
        "published and applied models": models.HELD_OUT_CASES,
    }
)


@dataclass(frozen=True)
class Study:
    """A `case` from the named `family`, and the `row_count` of its table."""

    family: str
    case: Case
    row_count: int

    def sample_table(self):
        """Return the study's inputs X and output y, which are the same at every call."""
        return self.case.sample_table(self.row_count, replication=0)


def iter_studies(families):
    """Yield the studies of the seeds 0, 1, ..., without end."""
    for seed in count():
        yield draw_study(families, seed)


def draw_study(families, seed):
    """Return the study of `seed`. Consecutive seeds cycle through the `families`."""
    rng = np.random.default_rng([seed, len(families)])
    cycle_index, family_index = divmod(seed, len(families))
    family = list(families)[family_index]
    source = families[family]
    if isinstance(source, list):
        case = source[cycle_index % len(source)]
    else:
        case = _draw_case(rng, source, name=f"{family} {seed}")
    min_row_count = max(MIN_ROWS, MIN_ROWS_PER_INPUT * case.input_count)
    log_row_count = rng.uniform(np.log(min_row_count), np.log(MAX_ROWS))
    return Study(family, case, int(np.exp(log_row_count)))


def _draw_case(rng, draw_model, name):
    """Draw marginals and a model, and repeat until the true indices can be computed."""
    is_low_dimensional = rng.random() < 0.87
    input_count = int(rng.integers(3, 13) if is_low_dimensional else rng.integers(15, 40))
    while True:
        marginals = [_draw_marginal(rng) for _ in range(input_count)]
        pilot_X = apply_inverse_cdfs(marginals, rng.random((PILOT_ROW_COUNT, input_count)))
        model = _normalize_inputs(draw_model(rng, input_count), np.median(pilot_X, axis=0))
        pilot_y = model(pilot_X)
        if pilot_y.std() > MIN_OUTPUT_SD and stats.kurtosis(pilot_y) < MAX_EXCESS_KURTOSIS:
            break
    noise_sd = pilot_y.std() * rng.uniform(0.1, 0.8)
    is_noisy = rng.random() < NOISY_STUDY_FRACTION
    return Case(name, marginals, model, noise_sd if is_noisy else 0.0)


def _draw_marginal(rng):
    """Draw the distribution of a positive input. The continuous ones are located near 1."""
    spread = rng.uniform(0.15, 0.9)
    relative_mode = rng.uniform(0.15, 0.85)
    max_integer = int(rng.integers(3, 12))
    weighted_marginals = [
        (8, Marginal("unif", [1 - spread, 1 + spread])),
        (1, Marginal("unif", [0.0, 2.0])),
        (4, Marginal("norm", [1, spread / 5])),
        (3, Marginal("lognorm", [0, 0.7 * spread])),
        (1, Marginal("logunif", [np.exp(-1.5 * spread), np.exp(1.5 * spread)])),
        (2, Marginal("triang", [1 - spread, 1 + 1.5 * spread, relative_mode])),
        (1, Marginal("weibull", [1.5 / spread, 1])),
        (2, Marginal("int", [1, max_integer])),
    ]
    weights, marginals = zip(*weighted_marginals, strict=True)
    return marginals[rng.choice(len(marginals), p=np.array(weights) / sum(weights))]


def _normalize_inputs(model, medians):
    """Wrap `model` so that it receives positive inputs with median 1."""
    return lambda X: model(np.maximum(X / medians, 1e-3))
