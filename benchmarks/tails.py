"""Coverage of the intervals that an undeclared input's posterior gives, by its kind of tail.

The output is the input plus known normal noise, so every estimand is a one-dimensional integral and
no surrogate is involved. The table has two more undeclared columns, a uniform and a normal one.

    python benchmarks/tails.py
"""

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.input_model.table import InputTable
from salib_kernel.surrogates.target_distribution import DISTRIBUTION_REPLICATE_COUNT

DISTRIBUTIONS = frozendict(
    heavy=[
        stats.lomax(3.5),
        stats.genpareto(0.15, 2),
        stats.t(5),
        stats.fisk(4),
        stats.invgamma(8),
    ],
    light=[stats.norm(), stats.lognorm(0.6), stats.weibull_min(2), stats.gamma(4), stats.uniform()],
)
ROW_COUNTS = (150, 600)
TABLE_COUNT = 20
EVENT_PROBABILITY = 0.01
ESTIMAND_NAMES = ("S1", "S1 of the event", "probability")


def compute_estimands(marginal, threshold, noise_std):
    """Return the estimands, on the scales on which their intervals are symmetric."""
    variance = np.cov(marginal.nodes, aweights=marginal.mass, ddof=0)
    conditional = special.ndtr((marginal.nodes - threshold) / noise_std)
    probability = marginal.mass @ conditional + 1e-14
    event_variance = marginal.mass @ (conditional - probability) ** 2
    indices = [
        variance / (variance + noise_std**2),
        event_variance / probability / (1 - probability),
    ]
    return np.r_[np.arcsin(np.sqrt(indices)), probability**0.25]


def iter_trials(distribution, sign, rng):
    """Yield the errors and the half-widths, for tables with the input times `sign`."""
    unsigned = DiscretizedDistribution.from_distribution(distribution)
    noise_std = (distribution.ppf(0.84) - distribution.ppf(0.16)) / 2
    threshold = optimize.brentq(
        lambda value: compute_estimands(unsigned, value, noise_std)[2] ** 4 - EVENT_PROBABILITY,
        distribution.median(),
        distribution.isf(1e-5) + 5 * noise_std,
    )
    expected = compute_estimands(unsigned, threshold, noise_std)

    def evaluate_marginal(marginal):
        restored = DiscretizedDistribution.from_masses(sign * marginal.nodes, marginal.mass)
        return compute_estimands(restored, threshold, noise_std)

    for row_count in np.repeat(ROW_COUNTS, TABLE_COUNT // len(ROW_COUNTS)):
        values = sign * distribution.rvs(row_count, random_state=rng)
        X = pd.DataFrame({"a": values, "b": rng.random(row_count), "c": rng.normal(size=row_count)})
        table = InputTable.from_frame(X, None, "auto", True)
        column = table.resolve_distribution(table.complete_rows).design.columns[0]
        estimate = evaluate_marginal(column.distribution)
        draws = column.posterior(rng, None)[:DISTRIBUTION_REPLICATE_COUNT]
        deviations = np.array([evaluate_marginal(draw) for draw in draws]) - estimate
        yield expected - estimate, 1.97 * np.sqrt(np.mean(deviations**2, axis=0))


def main():
    rng = np.random.default_rng(2027)
    for kind, distributions in DISTRIBUTIONS.items():
        for sign in (1, -1):
            trials = [*iter_trials(distribution, sign, rng) for distribution in distributions]
            errors, half_widths = np.swapaxes(trials, 0, 1)
            summary = {
                "coverage": np.mean(np.abs(errors) <= half_widths, axis=0),
                "error": np.abs(errors).mean(axis=0),
                "half-width": half_widths.mean(axis=0),
            }
            print(f"{kind} tail, input times {sign}, {len(trials)} tables")
            print(pd.DataFrame(summary, index=ESTIMAND_NAMES).round(3))


if __name__ == "__main__":
    main()
