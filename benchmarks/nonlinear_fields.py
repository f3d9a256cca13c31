"""Accuracy, coverage and CPU time of `sobol` on fields that no shared expansion resolves.

    python benchmarks/nonlinear_fields.py [--rows 200] [--cells 48] [--separate 3] [FIELD ...]

Each field maps eight uniform inputs, of shape (8, rows, 1), and positions t in [0, 1] to outputs of
shape (rows, cells). The true indices are pick-freeze estimates. `--separate` also analyzes that
many cells one at a time, which is the accuracy that a shared fit should keep.
"""

import argparse
import time
import warnings

import numpy as np
from scipy import special, stats

import salib_kernel as sk

INPUT_COUNT = 8
PROBLEM = {"names": list("abcdefgh"), "bounds": [[0, 1]] * INPUT_COUNT}
REFERENCE_POINT_COUNT = 1 << 17
# The error of the pick-freeze estimates, which an interval may miss by.
REFERENCE_TOLERANCE = 1e-3
TIME_STEP_COUNT = 120


def integrate_ode(compute_rates, state, duration, t):
    """Return the first state variable at the times ``duration * t``, by the midpoint rule."""
    step = duration / TIME_STEP_COUNT
    state = np.array(np.broadcast_arrays(*state))
    history = [state[0]]
    for index in range(TIME_STEP_COUNT):
        midpoint = state + step / 2 * np.array(compute_rates(index * step, *state))
        state = state + step * np.array(compute_rates((index + 0.5) * step, *midpoint))
        history.append(state[0])
    return np.hstack(history)[:, np.round(t * TIME_STEP_COUNT).astype(int)]


def simulate_threshold(x, t):
    return np.maximum(x[0] * x[1] + 0.5 * x[2] ** 2 - 0.1 - 0.6 * t, 0) + 0.15 * x[3]


def simulate_front(x, t):
    position = 0.9 * np.sqrt((0.1 + x[0]) * (0.2 + x[1]) / (1 + x[2]))
    return (1 + 0.5 * x[3]) * special.expit((position - 0.25 - 0.5 * t) / (0.02 + 0.02 * x[4]))


def simulate_flood(x, t):
    level = ((0.5 + 2 * x[0]) / (1 + x[1])) ** 0.6 + 0.4 * (x[2] - 0.5) * t + 0.1 * x[3]
    return np.maximum(level - 0.8 - 0.4 * t - 0.15 * np.sin(9 * t), 0)


def simulate_saturation(x, t):
    return np.minimum((0.5 + x[0] + x[1] * x[2]) * (0.3 + 1.2 * t), 1 + 0.6 * x[3]) - 0.1 * x[4] * t


def simulate_epidemic(x, t):
    def compute_rates(_, infectious, exposed, susceptible):
        infections = (0.35 + 0.4 * x[0]) * (1 - 0.3 * x[4]) * susceptible * infectious
        onsets = (0.2 + 0.3 * x[1]) * exposed
        return onsets - (0.1 + 0.1 * x[2]) * infectious, infections - onsets, -infections

    state = (10 ** (x[3] - 3.5), 0, 1 - 0.15 * x[5])
    return integrate_ode(compute_rates, state, 100, 0.1 + 0.9 * t)


def simulate_plume(x, t):
    spread = (0.1 + 0.15 * x[1]) * (1 + 0.5 * x[2])
    center = 0.2 + 0.6 * x[0] * (1 - 0.4 * x[3])
    return np.exp(x[4] - 0.5 * x[5] * t - ((t - center) / spread) ** 2) / spread


def simulate_extent(x, t):
    return 1.0 * (x[0] + 0.7 * x[1] * x[2] + 0.3 * x[3] > 0.45 + 0.8 * t)


def simulate_oscillator(x, t):
    frequency = np.sqrt((1 + 2 * x[0]) / (1 + x[1]))
    return (1 + x[2]) * np.exp(-2 * x[3] * t) * np.cos((2 + 8 * t) * frequency + x[4])


def simulate_reservoir(x, t):
    def compute_rates(day, storage):
        inflow = (0.5 + x[0]) * (1 + x[1] * np.sin(day + x[2]))
        spill = (2 + 3 * x[3]) * np.maximum(storage - 1.5 - x[4], 0)
        return [inflow - spill - (0.3 + 0.6 * x[5]) * np.minimum(3 * storage, 1)]

    return integrate_ode(compute_rates, [0.5 + x[6]], 10, 0.1 + 0.9 * t)


def simulate_predation(x, t):
    def compute_rates(_, prey, predators):
        captures = (0.8 + 0.4 * x[1]) * prey * predators
        growth = (0.8 + 0.5 * x[0]) * prey * (1 - 0.1 * x[5] * prey)
        return growth - captures, (0.5 + 0.3 * x[2]) * captures - (0.6 + 0.4 * x[3]) * predators

    return integrate_ode(compute_rates, (2 + x[4], 0.5), 10, 0.1 + 0.9 * t)


def simulate_snowpack(x, t):
    melt = (1 + 2 * x[2]) * np.maximum(t + 0.4 * x[3] - 0.4, 0)
    return np.maximum((0.5 + x[0]) * (1 + 0.5 * x[1]) - melt - 0.1 * x[4], 0)


def simulate_breakthrough(x, t):
    distance = (0.5 + x[0]) * (0.6 + t) / (1 + x[1] * x[2])
    return special.erfc((0.9 - distance) / np.sqrt((0.01 + 0.05 * x[3]) * distance)) * (1 + x[4])


TUNING_FIELDS = {
    "threshold": simulate_threshold,
    "front": simulate_front,
    "flood": simulate_flood,
    "saturation": simulate_saturation,
    "epidemic": simulate_epidemic,
    "plume": simulate_plume,
    "extent": simulate_extent,
    "oscillator": simulate_oscillator,
}
HELD_OUT_FIELDS = {
    "reservoir": simulate_reservoir,
    "predation": simulate_predation,
    "snowpack": simulate_snowpack,
    "breakthrough": simulate_breakthrough,
}
FIELDS = TUNING_FIELDS | HELD_OUT_FIELDS


def evaluate_field(name, X, cell_count):
    """Return the field at the rows `X`, with shape (rows, cells)."""
    return FIELDS[name](X.T[..., None], np.linspace(0, 1, cell_count))


def compute_true_indices(name, cell_count):
    """Return the first-order and the total indices, with shape (2, inputs, cells)."""
    points = stats.qmc.Sobol(2 * INPUT_COUNT, rng=0).random(REFERENCE_POINT_COUNT)
    sample_a, sample_b = np.hsplit(points, 2)
    y_a = evaluate_field(name, sample_a, cell_count)
    y_b = evaluate_field(name, sample_b, cell_count)
    variances = []
    for is_replaced in np.eye(INPUT_COUNT, dtype=bool):
        changes = evaluate_field(name, np.where(is_replaced, sample_b, sample_a), cell_count) - y_a
        variances.append(np.mean([(y_b - y_b.mean(axis=0)) * changes, changes**2 / 2], axis=1))
    return np.swapaxes(variances, 0, 1) / y_a.var(axis=0)


def analyze_cells(X, Y):
    """Return the estimates and their bounds, with shape (3, 2, inputs, cells)."""
    with warnings.catch_warnings(action="ignore"):
        result = sk.sobol(X, Y, PROBLEM).transpose("input", ...)
    suffixes = ("", "_low", "_high")
    return np.array([[result[name + suffix] for name in ("S1", "ST")] for suffix in suffixes])


def format_scores(intervals, expected):
    """Return the RMSE of the indices, and the coverage and half-width of those above 0.01."""
    estimate, lower, upper = intervals
    is_covered = (lower - REFERENCE_TOLERANCE < expected) & (expected < upper + REFERENCE_TOLERANCE)
    is_active = expected > 0.01
    return (
        f"RMSE {np.sqrt(np.mean((estimate - expected) ** 2)):.4f}, "
        f"coverage {is_covered[is_active].mean():.0%}, "
        f"half-width {np.mean((upper - lower)[is_active]) / 2:.4f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fields", nargs="*", default=list(FIELDS))
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--cells", type=int, default=48)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--separate", type=int, default=0)
    args = parser.parse_args()

    X = np.random.default_rng(args.seed).random((args.rows, INPUT_COUNT))
    for name in args.fields:
        Y = evaluate_field(name, X, args.cells)
        expected = compute_true_indices(name, args.cells)
        start_time = time.process_time()
        intervals = analyze_cells(X, Y)
        seconds = time.process_time() - start_time
        print(f"{name}: {seconds:.1f} s, {format_scores(intervals, expected)}", flush=True)
        if args.separate:
            cells = ((np.arange(args.separate) + 0.5) * args.cells / args.separate).astype(int)
            separate = np.concatenate([analyze_cells(X, Y[:, [cell]]) for cell in cells], axis=-1)
            print(f"  shared:   {format_scores(intervals[..., cells], expected[..., cells])}")
            print(f"  separate: {format_scores(separate, expected[..., cells])}")


if __name__ == "__main__":
    main()
