"""A simulator with uniform inputs: its tables of runs, and its reference indices."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from harness import load_or_compute
from scipy.stats import qmc

SCRAMBLE_COUNT = 4
LOG2_REFERENCE_POINT_COUNT = 13  # in each scramble
BLOCK_SIZE = 2048  # runs simulated at a time, so that their state fits in the CPU cache


class Input(NamedTuple):
    """`count` inputs that are uniform on [low, high], or on its integers if both ends are ints."""

    low: float
    high: float
    count: int = 1

    @property
    def is_integer(self):
        return isinstance(self.low, int) and isinstance(self.high, int)


class ReferenceIndices(NamedTuple):
    """S1 and then ST: `values` has shape (2, inputs), and `standard_errors` (2,), as norms."""

    values: np.ndarray
    standard_errors: np.ndarray


@dataclass(frozen=True)
class Simulator:
    """A vectorized `function` of a namespace of `inputs`.

    An input has the shape (runs,), or (count, runs). The namespace also has `rng`, which only a
    stochastic simulator uses.
    """

    function: Callable
    inputs: dict

    @property
    def name(self):
        return self.function.__name__.removeprefix("simulate_")

    @property
    def columns(self):
        """One `Input` for each column of a table."""
        return [input_ for input_ in self.inputs.values() for _ in range(input_.count)]

    @property
    def problem(self):
        """The problem dict that declares the distributions."""
        distributions = []
        for column in self.columns:
            if column.is_integer:
                levels = range(column.low, column.high + 1)
                distributions.append({"levels": dict.fromkeys(levels, 1 / len(levels))})
            else:
                distributions.append("unif")
        bounds = [[column.low, column.high] for column in self.columns]
        return {"bounds": bounds, "dists": distributions}

    def transform_uniform(self, points):
        """Map `points` of the unit cube to the inputs' values, both with shape (runs, inputs)."""
        X = np.empty_like(points)
        for index, column in enumerate(self.columns):
            width = column.high - column.low + column.is_integer
            values = column.low + width * points[:, index]
            X[:, index] = np.floor(values) if column.is_integer else values
        return X

    def run(self, X, rng):
        """Return the output at each row of `X`."""
        stops = np.cumsum([input_.count for input_ in self.inputs.values()])
        outputs = []
        for start in range(0, len(X), BLOCK_SIZE):
            groups = np.split(X[start : start + BLOCK_SIZE].T.copy(), stops[:-1])
            values = [group[0] if len(group) == 1 else group for group in groups]
            namespace = SimpleNamespace(rng=rng, **dict(zip(self.inputs, values, strict=True)))
            outputs.append(self.function(namespace))
        return np.concatenate(outputs)

    def sample_table(self, row_count, replication):
        """Return X and y on a Latin hypercube, which are the same at every call."""
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), row_count, replication])
        points = qmc.LatinHypercube(len(self.columns), rng=rng).random(row_count)
        X = self.transform_uniform(points)
        return X, self.run(X, rng)

    def compute_reference_indices(self):
        """Estimate the indices by pick-freeze on the simulator, over scrambled Sobol' points."""
        estimates = np.array(
            [
                self.run_pick_freeze(self.run, LOG2_REFERENCE_POINT_COUNT, seed)
                for seed in range(SCRAMBLE_COUNT)
            ]
        )
        standard_errors = np.sqrt(estimates.var(axis=0, ddof=1).sum(axis=1) / SCRAMBLE_COUNT)
        return ReferenceIndices(estimates.mean(axis=0), standard_errors)

    def load_reference_indices(self):
        """Return `compute_reference_indices`, which is cached since it takes several seconds."""
        fields = load_or_compute(
            f"simulator-{self.name}",
            lambda: [field.tolist() for field in self.compute_reference_indices()],
        )
        return ReferenceIndices(*map(np.array, fields))

    def run_pick_freeze(self, run, log2_point_count, seed):
        """Return Saltelli's first-order and Jansen's total indices, with shape (2, inputs).

        `run` takes X and a generator. Runs that share a row share their random numbers, so noise
        belongs to no total.
        """
        input_count = len(self.columns)
        points = qmc.Sobol(2 * input_count, rng=seed).random_base2(log2_point_count)
        A, B = map(self.transform_uniform, np.hsplit(points, 2))
        y_a = run(A, np.random.default_rng([seed, 0]))
        y_b = run(B, np.random.default_rng([seed, 1]))
        indices = np.empty((2, input_count))
        for index in range(input_count):
            mixed = A.copy()
            mixed[:, index] = B[:, index]
            changes = run(mixed, np.random.default_rng([seed, 0])) - y_a
            indices[:, index] = np.mean((y_b - y_b.mean()) * changes), np.mean(changes**2) / 2
        return indices / np.var([y_a, y_b])


def define_simulator(**ranges):
    """Return a decorator that makes a `Simulator`. Each of `ranges` is (low, high[, count])."""
    inputs = {name: Input(*arguments) for name, arguments in ranges.items()}
    return lambda function: Simulator(function, inputs)


def integrate_ode(compute_derivative, initial_state, duration, step_count):
    """Return the states after each step of the midpoint method: shape (steps, variables, runs).

    `compute_derivative` takes the time and then each state variable.
    """
    step = duration / step_count
    state = np.array(np.broadcast_arrays(*initial_state), float)
    states = []
    for index in range(step_count):
        time = index * step
        midpoint = state + step / 2 * np.array(compute_derivative(time, *state))
        state = state + step * np.array(compute_derivative(time + step / 2, *midpoint))
        states.append(state)
    return np.array(states)
