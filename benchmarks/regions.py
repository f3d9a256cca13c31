"""Compare `find_regions` with PRIM on the rows, and count how often its intervals hold the truth.

Usage: python benchmarks/regions.py [--tables 6] [--rows 200] [--seed 0] [MODEL ...]

The true density and coverage of each box come from 200,000 new runs. "F1" is the harmonic mean of
those two for the union of the boxes, and "overstated" is the reported density less the true one.
"""

import argparse
import json
import warnings

import numpy as np
import pandas as pd
from scipy import special

import salib_kernel as sk

TEST_ROW_COUNT = 200_000
MIN_DENSITY = 0.8
MAX_BOX_COUNT = 3
# PRIM's customary peeling fraction and minimum support.
PEELING_FRACTION = 0.05
MIN_SUPPORT = 0.05


def sample_uniform(rng, row_count):
    return pd.DataFrame(rng.random((row_count, 5)), columns=list("abcde"))


def simulate_two_boxes(rng, row_count):
    X = sample_uniform(rng, row_count)
    return X, np.maximum(np.minimum(0.4 - X.a, X.e - 0.65), np.minimum(X.b - 0.55, X.c - 0.75))


def simulate_product(rng, row_count):
    X = sample_uniform(rng, row_count)
    return X, X.a * np.exp(X.b) + 0.3 * np.sin(6 * X.c) - 1.5


def simulate_noisy(rng, row_count):
    X = sample_uniform(rng, row_count)
    return X, 2 * X.a + X.b**2 - 1.9 + rng.normal(0, 0.25, row_count)


def simulate_dependent(rng, row_count):
    scores = rng.normal(size=(row_count, 5))
    scores[:, 1] = 0.7 * scores[:, 0] + 0.51**0.5 * scores[:, 1]
    X = pd.DataFrame(scores, columns=list("abcde"))
    return X, X.a + 0.5 * X.b * special.ndtr(X.c) + 0.4 * X.c - 1.3


def simulate_mixed(rng, row_count):
    X = sample_uniform(rng, row_count).assign(
        d=rng.integers(1, 7, row_count), e=rng.choice(["north", "south", "east", "west"], row_count)
    )
    return X, X.a + 0.1 * X.d * X.e.isin(["east", "west"]) - 1 + rng.normal(0, 0.05, row_count)


def simulate_binary(rng, row_count):
    X = sample_uniform(rng, row_count)
    return X, ((X.a > 0.55) & (X.b + 0.3 * X.c < 0.6)) - 0.5


def simulate_shares(rng, row_count):
    X = sample_uniform(rng, row_count)
    X[["a", "b", "c"]] = rng.dirichlet([2, 1, 3], row_count)
    return X, X.a + 0.6 * X.b + 0.1 * X.d - 0.65


def simulate_ring(rng, row_count):
    X = sample_uniform(rng, row_count)
    X = X.assign(
        a=(1 + X.b / 2) * np.cos(2 * np.pi * X.a), b=(1 + X.b / 2) * np.sin(2 * np.pi * X.a)
    )
    return X, X.a + 0.5 * X.b + 0.5 * X.c - 1.2


# Each returns the inputs, and an output that is positive in the event.
MODELS = {
    "two_boxes": simulate_two_boxes,
    "product": simulate_product,
    "noisy": simulate_noisy,
    "dependent": simulate_dependent,
    "mixed": simulate_mixed,
    "binary": simulate_binary,
    "shares": simulate_shares,
    "ring": simulate_ring,
}


def list_peels(column):
    """List each way to peel `column`, as a function that tests whether values are kept."""
    if column.dtype.kind not in "if":
        return [lambda values, level=level: values != level for level in column.unique()]
    lower, upper = column.quantile([PEELING_FRACTION, 1 - PEELING_FRACTION])
    return [lambda values: values > lower, lambda values: values < upper]


def peel_box(X, is_event, min_row_count):
    """Peel until the density is `MIN_DENSITY`. Return the box and that density, or None."""
    box = []
    while is_event.mean() < MIN_DENSITY:
        candidates = [
            ((is_event[is_kept].mean() - is_event.mean()) / (~is_kept).sum(), name, keeps, is_kept)
            for name in X
            for keeps in list_peels(X[name])
            if min_row_count <= (is_kept := keeps(X[name]).to_numpy()).sum() < len(X)
        ]
        if not candidates:
            return None
        _, name, keeps, is_kept = max(candidates, key=lambda candidate: candidate[0])
        box.append((name, keeps))
        X = X[is_kept]
        is_event = is_event[is_kept]
    return box, is_event.mean()


def run_prim(X, is_event, X_test):
    """Return the test rows in each box of PRIM, with its reported density and its input count."""

    def find_rows(box, frame):
        return np.all([keeps(frame[name]) for name, keeps in box], axis=0)

    boxes = []
    min_row_count = MIN_SUPPORT * len(X)
    while len(boxes) < MAX_BOX_COUNT and (peeled := peel_box(X, is_event, min_row_count)):
        box, density = peeled
        boxes.append((find_rows(box, X_test), density, len(dict(box))))
        is_outside = ~find_rows(box, X)
        X = X[is_outside]
        is_event = is_event[is_outside]
    return boxes


def find_rows_in_region(region, X):
    """Return the rows of `X` in one `region`, with its reported density and its input count."""
    masks = []
    for name in X:
        restriction = region.sel(input=name)
        lower, upper = float(restriction.lower), float(restriction.upper)
        if restriction.levels.item():
            masks.append(X[name].isin(json.loads(restriction.levels.item())))
        elif np.isfinite([lower, upper]).any():
            masks.append(X[name].between(lower, upper))
    return np.all(masks, axis=0), float(region.density), len(masks)


def score_boxes(boxes, is_event):
    if not boxes:
        return {"F1": 0.0, "boxes": 0}
    masks, densities, input_counts = zip(*boxes, strict=True)
    is_covered = np.any(masks, axis=0)
    return {
        "F1": 2 * np.sum(is_covered & is_event) / (is_covered.sum() + is_event.sum()),
        "density": is_event[is_covered].mean(),
        "coverage": is_covered[is_event].mean(),
        "overstated": np.mean(densities) - np.mean([is_event[mask].mean() for mask in masks]),
        "boxes": len(boxes),
        "inputs": np.mean(input_counts),
    }


def iter_interval_checks(region, is_inside, is_event):
    """Yield whether each interval holds the truth, within three of the truth's standard errors."""
    for name, trials in {"density": is_event[is_inside], "coverage": is_inside[is_event]}.items():
        tolerance = 3 * trials.std() / trials.size**0.5
        lower, upper = float(region[f"{name}_low"]), float(region[f"{name}_high"])
        holds = lower - tolerance <= trials.mean() <= upper + tolerance
        yield {"measure": name, "holds": holds, "width": upper - lower}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", choices=MODELS)
    parser.add_argument("--tables", type=int, default=6)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sk.SensitivityWarning)

    scores = []
    checks = []
    for model in arguments.models or MODELS:
        X_test, y_test = MODELS[model](np.random.default_rng(10**6), TEST_ROW_COUNT)
        is_event = np.asarray(y_test > 0)
        for seed in range(arguments.seed, arguments.seed + arguments.tables):
            X, y = MODELS[model](np.random.default_rng(seed), arguments.rows)
            result = sk.find_regions(X, y, above=0)
            regions = [result.isel(region=index) for index in range(result.sizes["region"])]
            boxes = [find_rows_in_region(region, X_test) for region in regions]
            prim_boxes = run_prim(X, np.asarray(y > 0), X_test)
            scores.append({"model": model, "method": "surrogate"} | score_boxes(boxes, is_event))
            scores.append({"model": model, "method": "PRIM"} | score_boxes(prim_boxes, is_event))
            for region, (is_inside, *_) in zip(regions, boxes, strict=True):
                for check in iter_interval_checks(region, is_inside, is_event):
                    checks.append({"model": model} | check)

    for records, key in [(scores, "method"), (checks, "measure")]:
        table = pd.DataFrame(records)
        print(table.groupby(["model", key]).mean().round(3), end="\n\n")
        print(table.drop(columns="model").groupby(key).mean().round(3), end="\n\n")
    print(f"{len(checks)} intervals")


if __name__ == "__main__":
    main()
