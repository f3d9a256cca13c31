"""``salib-kernel demo``: analyze a model with mixed inputs and closed-form Sobol' indices."""

import argparse

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.api.sobol import sobol
from salib_kernel.cli.messages import print_message, replace_options_with_flags
from salib_kernel.cli.output import format_command
from salib_kernel.cli.output_paths import validate_output_paths
from salib_kernel.io import open_atomic_path
from salib_kernel.report import tables, write_report
from salib_kernel.report.display import to_text
from salib_kernel.results.ranking import build_input_table

FORMULA = "cost = price[material] * load + 1.5 * sin(angle) + 0.5 * bolts"
PRICES = frozendict(timber=1.0, concrete=2.0, steel=4.5)
MAX_BOLTS = 6
PROBLEM = {
    "names": ["load", "angle", "bolts", "material", "humidity"],
    "bounds": {
        "load": [0, 2],
        "angle": [-np.pi, np.pi],
        "bolts": [1, MAX_BOLTS],
        "humidity": [0, 1],
    },
    "kinds": {"bolts": "discrete"},
}


def run_command(args: argparse.Namespace, argv: list[str]) -> None:
    """Sample and analyze the model, and print the estimates beside the true indices."""
    validate_output_paths(report=args.report, runs=args.runs)
    X = sample_inputs(args.rows, args.seed)
    y = compute_cost(X)
    result = sobol(X, y, PROBLEM)
    if args.runs:
        with open_atomic_path(args.runs) as temporary_path:
            X.assign(cost=y).to_csv(temporary_path, index=False)
        print_message("saved", str(args.runs))
    if args.report:
        record = {"Command": format_command(argv), "Model": FORMULA}
        write_report(result, args.report, X, y, PROBLEM, record=record)
        print_message("saved", str(args.report))

    print(f"{FORMULA}\nEstimated from a table of {args.rows:,} random runs, without the formula.")
    print(f"\n{to_text(_build_comparison_table(result))}\n")
    print(tables.build_legend(result, with_trend=False))
    print("For your own runs: salib-kernel analyze runs.csv --output cost")
    for text in tables.list_caution_texts(result):
        print_message("caution", replace_options_with_flags(text))


def sample_inputs(row_count: int, seed: int) -> pd.DataFrame:
    """Draw `row_count` rows of independent, uniformly distributed inputs."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "load": rng.uniform(0, 2, row_count),
            "angle": rng.uniform(-np.pi, np.pi, row_count),
            "bolts": rng.integers(1, MAX_BOLTS + 1, row_count),
            "material": rng.choice(list(PRICES), row_count),
            "humidity": rng.random(row_count),
        }
    )


def compute_cost(X: pd.DataFrame) -> pd.Series:
    """Evaluate `FORMULA` for each row of `X`."""
    price = X["material"].map(dict(PRICES)).astype(float)
    return (price * X["load"] + 1.5 * np.sin(X["angle"]) + 0.5 * X["bolts"]).rename("cost")


def compute_true_indices() -> pd.DataFrame:
    """Return the exact first-order and total indices, as columns S1 and ST with a row per input.

    `load` has mean 1 and variance 1/3. The only interaction is that of `load` and `material`, with
    variance Var(price) * Var(load).
    """
    prices = np.array(list(PRICES.values()))
    main_variances = pd.Series(
        {
            "load": prices.mean() ** 2 / 3,
            "angle": 1.5**2 / 2,
            "bolts": 0.5**2 * (MAX_BOLTS**2 - 1) / 12,
            "material": prices.var(),
            "humidity": 0.0,
        }
    )
    interaction_variance = prices.var() / 3
    total_effect_variances = main_variances.copy()
    total_effect_variances[["load", "material"]] += interaction_variance
    output_variance = main_variances.sum() + interaction_variance
    return pd.DataFrame({"S1": main_variances, "ST": total_effect_variances}) / output_variance


def _build_comparison_table(result: xr.Dataset) -> tables.TextTable:
    """Tabulate the true value, the estimate and the interval of S1 and ST for each input."""
    true_indices = compute_true_indices()
    rows = []
    for name, estimates in build_input_table(result).iterrows():
        row = [name, estimates["kind"]]
        for measure, true_value in true_indices.loc[name].items():
            estimate, lower, upper = estimates[[measure, f"{measure}_low", f"{measure}_high"]]
            row.append(tables.format_number(true_value))
            row.extend(tables.format_estimate(estimate, lower, upper))
        rows.append(row)
    interval_header = tables.format_interval_header(result)
    headers = ["Input", "Kind", "True S1", "S1", interval_header, "True ST", "ST", interval_header]
    return tables.TextTable(headers, rows, text_column_count=2)
