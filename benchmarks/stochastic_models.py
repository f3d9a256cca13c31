"""Stochastic simulators, and deterministic models with heavy-tailed inputs.

Each maps uniform ranks U, of shape (rows, 4), and a random generator to the output. The fourth
input of most has no effect.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

INPUT_COUNT = 4


class Simulator(NamedTuple):
    """A model, and the input distributions to hide from the estimator, if they are not uniform."""

    simulate: Callable
    undeclared_marginals: tuple = ()

    def sample_table(self, row_count, rng):
        """Return the inputs X and the output y of `row_count` independent runs."""
        X = rng.random((row_count, INPUT_COUNT))
        for index, marginal in enumerate(self.undeclared_marginals):
            X[:, index] = marginal.ppf(X[:, index])
        return X, self.simulate(X.T, rng) * 1.0

    @property
    def problem(self):
        """The SALib problem, or None if the distributions are undeclared."""
        if self.undeclared_marginals:
            return None
        return {"bounds": [[0, 1]] * INPUT_COUNT, "dists": ["unif"] * INPUT_COUNT}


def simulate_chain_binomial(x, rng):
    """Return the final size of a Reed-Frost epidemic, which either dies out or spreads."""
    population = 300
    susceptible = np.round(population * (1 - 0.3 * x[1])).astype(int)
    infected = 1 + (2 * x[2]).astype(int)
    total = infected.copy()
    for _ in range(40):
        infection_probability = -np.expm1(-(1.3 + 1.7 * x[0]) * infected / population)
        infected = rng.binomial(susceptible, infection_probability)
        susceptible -= infected
        total += infected
    return total


def simulate_branching_process(x, rng):
    """Return the total progeny of an overdispersed branching process, over six generations."""
    generation = 1 + (4 * x[1]).astype(int)
    total = generation.copy()
    for _ in range(6):
        rate = rng.gamma(generation * (0.3 + x[2]), (0.6 + 0.9 * x[0]) / (0.3 + x[2]))
        generation = rng.poisson(rate)
        total += generation
    return total


def simulate_waiting_time(x, rng):
    """Return the waiting time of the 30th customer of a single server, which is often 0."""
    waiting_time = np.zeros(x.shape[1])
    shape = 1 + 3 * x[2]
    for _ in range(30):
        service_time = rng.gamma(shape, (0.5 + 0.6 * x[0]) / shape)
        waiting_time = np.maximum(waiting_time + service_time - rng.exponential(0.9 + x[1]), 0)
    return waiting_time


def simulate_mean_delay(x, rng):
    """Return the mean time in the system of the first 30 customers of a single server."""
    waiting_time = np.zeros(x.shape[1])
    total = np.zeros(x.shape[1])
    for _ in range(30):
        service_time = rng.exponential(0.4 + 0.8 * x[0]) + 0.3 * x[2]
        total += waiting_time + service_time
        waiting_time = np.maximum(waiting_time + service_time - rng.exponential(1 + x[1]), 0)
    return total / 30


def simulate_poisson_count(x, rng):
    """Return a Poisson count with a log-linear rate."""
    return rng.poisson(np.exp(2 * x[0] + x[1] * x[2]))


def simulate_overdispersed_count(x, rng):
    """Return a negative binomial count."""
    return rng.poisson(rng.gamma(3, (1 + 9 * x[0] ** 2 + 4 * x[1]) / 3))


def simulate_binomial_count(x, rng):
    """Return the number of failures among 20 parts."""
    return rng.binomial(20, special.expit(4 * x[0] + 2 * x[1] - x[2] - 3))


def simulate_rare_loss(x, rng):
    """Return a running cost plus a rare, large loss."""
    has_loss = rng.random(x.shape[1]) < 0.02 + 0.15 * x[0] ** 2
    loss = rng.lognormal(2 + x[1], 0.5)
    return 2 * x[2] + x[1] + rng.normal(0, 0.3, x.shape[1]) + has_loss * loss


def simulate_insurance_claims(x, rng):
    """Return a compound Poisson sum of gamma claims, which is mostly 0."""
    claim_count = rng.poisson(0.1 + 0.9 * x[0])
    return rng.gamma(2 * claim_count, 1 + 3 * x[1]) * (1 + 0.5 * x[2])


def simulate_double_well(x, rng):
    """Return the final position of a diffusion in a tilted double-well potential."""
    position = x[0] - 0.5
    for _ in range(30):
        drift = (1 + 2 * x[1]) * position - position**3 + 0.4 * (x[2] - 0.5)
        position = position + 0.1 * drift + rng.normal(0, 0.13, x.shape[1])
    return position


def simulate_regime_switch(x, rng):
    """Return one of three responses, with probabilities that depend on the inputs."""
    regime = rng.binomial(2, 0.1 + 0.8 * x[0] * np.sqrt(x[2]))
    responses = [2 * x[1], 6 - x[1], 10 + 3 * x[2]]
    return np.choose(regime, responses) + rng.normal(0, 0.4, x.shape[1])


def simulate_additive_noise(x, rng):
    """Return a smooth response with normal noise."""
    return np.sin(3 * x[0]) + 2 * x[1] * x[2] + rng.normal(0, 0.35, x.shape[1])


def simulate_proportional_noise(x, rng):
    """Return a product with lognormal noise."""
    return (0.3 + 2 * x[0]) * (1 + x[1]) * np.exp(0.5 * x[2] + rng.normal(0, 0.4, x.shape[1]))


def simulate_variance_input(x, rng):
    """Return a response whose noise depends on an input that does not move the mean."""
    return 2 * x[0] + x[2] + (0.1 + x[1]) * rng.standard_t(6, x.shape[1])


def compute_total_load(x, rng):
    """Return a weighted sum of the inputs."""
    return 2 * x[0] + x[1] + 1.5 * x[2]


def compute_load_ratio(x, rng):
    """Return a load over a resistance."""
    return (1 + x[0]) * np.sqrt(x[1]) / (1 + x[2])


TUNING_SIMULATORS = frozendict(
    {
        "epidemic": Simulator(simulate_chain_binomial),
        "waiting time": Simulator(simulate_waiting_time),
        "Poisson count": Simulator(simulate_poisson_count),
        "rare loss": Simulator(simulate_rare_loss),
        "regime switch": Simulator(simulate_regime_switch),
        "additive noise": Simulator(simulate_additive_noise),
        "variance input": Simulator(simulate_variance_input),
        "Pareto load": Simulator(compute_total_load, (stats.lomax(5), stats.expon())),
    }
)
HELD_OUT_SIMULATORS = frozendict(
    {
        "branching process": Simulator(simulate_branching_process),
        "mean delay": Simulator(simulate_mean_delay),
        "overdispersed count": Simulator(simulate_overdispersed_count),
        "binomial count": Simulator(simulate_binomial_count),
        "insurance claims": Simulator(simulate_insurance_claims),
        "double well": Simulator(simulate_double_well),
        "proportional noise": Simulator(simulate_proportional_noise),
        "log-logistic load": Simulator(compute_load_ratio, (stats.fisk(4), stats.lognorm(0.6))),
    }
)
