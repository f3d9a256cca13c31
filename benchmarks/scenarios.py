"""Usage scenarios. Each turns a case into tables, a problem and a joint input distribution."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import truth
from case import Case
from scipy import stats

DEFAULT_ROW_COUNT = 300
MAX_INPUTS = 10
QUANTILE_LEVEL = 0.9
EVENT_PROBABILITY = 0.05
MIN_DISTINCT_OUTPUT_FRACTION = 0.9  # an output with fewer distinct values is not continuous
# Among the three continuous inputs with the largest total indices and the one with the smallest.
BLOCK_CORRELATION = np.array(
    [
        [1, 0.5, -0.4, 0],
        [0.5, 1, 0, 0.6],
        [-0.4, 0, 1, 0],
        [0, 0.6, 0, 1],
    ]
)


@dataclass(frozen=True)
class Scenario:
    """How a table is sampled, what is declared about it, and what is estimated.

    Attributes
    ----------
    analysis
        "sobol" for the indices, "next_runs" for the indices after an adaptive second batch, "event"
        for those of a threshold exceedance, and "distribution" for moment-independent indices.
    is_declared
        Whether the problem declares the input distribution.
    is_latin_hypercube
        Whether the table is a Latin hypercube rather than an i.i.d. sample.
    rows_per_input
        If None, the table has `DEFAULT_ROW_COUNT` rows.
    is_correlated
        Whether four inputs have the correlation `BLOCK_CORRELATION`.
    distortion_exponent
        See `truth.CopulaDistribution`.
    """

    analysis: Literal["sobol", "next_runs", "event", "distribution"] = "sobol"
    is_declared: bool = True
    is_latin_hypercube: bool = False
    rows_per_input: int | None = None
    is_correlated: bool = False
    distortion_exponent: float = 1.0


# A scenario's position is part of the names of its cache files.
SCENARIOS = frozendict(
    {
        "5 runs per input": Scenario(is_latin_hypercube=True, rows_per_input=5),
        "10 runs per input": Scenario(is_latin_hypercube=True, rows_per_input=10),
        "5 per input, and as many by next_runs": Scenario(
            "next_runs", is_latin_hypercube=True, rows_per_input=5
        ),
        "undeclared marginals": Scenario(is_declared=False),
        "undeclared marginals, Latin hypercube": Scenario(
            is_declared=False, is_latin_hypercube=True
        ),
        "undeclared marginals, in no parametric family": Scenario(
            is_declared=False, distortion_exponent=0.85
        ),
        "correlation declared": Scenario(is_correlated=True),
        "correlated, nothing declared": Scenario(is_declared=False, is_correlated=True),
        "a 5% event": Scenario("event"),
        "delta, PAWN and quantile index": Scenario("distribution"),
    }
)


@dataclass(frozen=True)
class Experiment:
    """One `case` under one `scenario`."""

    case: Case
    scenario: Scenario

    @cached_property
    def continuous_indices(self):
        """The indices of the continuous inputs."""
        marginals = self.case.marginals
        return [j for j, marginal in enumerate(marginals) if marginal.kind == "continuous"]

    @cached_property
    def is_applicable(self):
        """Whether the case has the inputs and the output that the scenario needs."""
        analysis = self.scenario.analysis
        continuous_count = len(self.continuous_indices)
        if self.case.input_count > MAX_INPUTS:
            return False
        if self.scenario.is_correlated and continuous_count < len(BLOCK_CORRELATION):
            return False
        if analysis == "distribution" and continuous_count < self.case.input_count:
            return False
        if analysis in ("event", "distribution"):
            _, y = self.sample_table(replication=0)
            return np.unique(y).size > MIN_DISTINCT_OUTPUT_FRACTION * y.size
        return True

    @cached_property
    def distribution(self):
        """The true joint distribution of the inputs."""
        marginals = [marginal.to_scipy() for marginal in self.case.marginals]
        correlation = np.eye(self.case.input_count)
        if self.scenario.is_correlated:
            independent = truth.CopulaDistribution(marginals, np.eye(self.case.input_count))
            total_indices = truth.compute_sobol_indices(
                self.case.model, independent, noise_sd=0, log2_point_count=14
            )["ST"]
            ranking = sorted(self.continuous_indices, key=lambda j: -round(total_indices[j], 3))
            block = [*ranking[:3], ranking[-1]]
            correlation[np.ix_(block, block)] = BLOCK_CORRELATION
        return truth.CopulaDistribution(marginals, correlation, self.scenario.distortion_exponent)

    @property
    def problem(self):
        """The problem that the estimator receives. It always marks the categorical inputs."""
        problem = self.case.problem
        if not self.scenario.is_declared:
            kinds = zip(problem["names"], problem["kinds"], strict=True)
            return {"kinds": {name: kind for name, kind in kinds if kind == "categorical"}}
        if self.scenario.is_correlated:
            return problem | {"corr": self.distribution.correlation}
        return problem

    @cached_property
    def threshold(self):
        """The value that the output exceeds with `EVENT_PROBABILITY`, or None without an event."""
        if self.scenario.analysis != "event":
            return None
        uniform_samples = stats.qmc.Sobol(self.case.input_count, seed=0).random_base2(16)
        X = self.distribution.transform_uniform(uniform_samples)
        y = self.case.simulate_output(X, np.random.default_rng(0))
        return float(np.quantile(y, 1 - EVENT_PROBABILITY))

    def sample_table(self, replication):
        """Return the inputs X and the output y of one `replication`."""
        row_count = DEFAULT_ROW_COUNT
        if self.scenario.rows_per_input is not None:
            row_count = self.scenario.rows_per_input * max(self.case.input_count, 4)
        rng = self.case.create_rng(row_count, replication)
        uniform_samples = rng.random((row_count, self.case.input_count))
        if self.scenario.is_latin_hypercube:
            strata = np.argsort(uniform_samples, axis=0)
            uniform_samples = (strata + rng.random(strata.shape)) / row_count
        X = self.distribution.transform_uniform(uniform_samples)
        return X, self.case.simulate_output(X, rng)

    def sample_extended_table(self, replication, new_X=None):
        """Return the table with runs at `new_X` appended, by default an independent design."""
        X, y = self.sample_table(replication)
        if new_X is None:
            new_X, _ = self.sample_table(replication + 100)
        new_y = self.case.simulate_output(new_X, np.random.default_rng(replication))
        return np.vstack([X, new_X]), np.concatenate([y, new_y])

    def compute_measures(self, model, distribution, log2_point_count):
        """Return the scenario's measures of any `model` and `distribution`, as arrays by name."""
        arguments = (model, distribution, self.case.noise_sd, log2_point_count)
        if self.scenario.analysis == "distribution":
            measures = truth.compute_moment_independent_indices(*arguments, QUANTILE_LEVEL)
        else:
            measures = truth.compute_sobol_indices(*arguments, self.threshold)
        return {name: np.array(values) for name, values in measures.items()}
