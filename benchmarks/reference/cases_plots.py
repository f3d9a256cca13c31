"""The functions of `salib_kernel.plots`, compared by their pixels and texts."""

import numpy as np
import pandas as pd
from interface_support import (
    DIRECT,
    UNIT_BOUNDS,
    call_each,
    hash_bytes,
    make_benefits,
    make_inputs,
    make_mixed_runs,
    make_runs,
    make_series,
)
from matplotlib import pyplot
from matplotlib.text import Text

import salib_kernel as sk


def render_axes(axes):
    """Return the pixel hash and the texts of the figure that holds `axes`, and close it."""
    figure = np.ravel(axes)[0].figure
    figure.canvas.draw()
    pixels = hash_bytes(bytes(figure.canvas.buffer_rgba()))
    texts = [text.get_text() for text in figure.findobj(Text) if text.get_text()]
    pyplot.close(figure)
    return {"pixels": pixels, "texts": texts}


def run_indices():
    X, y = make_runs(100)
    names = [
        "_cost in $",
        *(
            f"a very long name that many inputs have in common, {k}, and a common ending too"
            for k in "xy"
        ),
    ]
    product = sk.sobol(X.set_axis(names, axis=1), y + 4 * X["a"] * X["b"], max_order=3)
    dependent = sk.sobol(X, y, UNIT_BOUNDS | {"corr": {("a", "b"): 0.2}})
    constant = sk.sobol(X, 0 * y)
    event = sk.sobol(X, y, above=2)
    distribution = sk.distribution(X, y)
    return [
        render_axes(sk.plots.indices(product)),
        render_axes(sk.plots.indices(dependent, top=2)),
        render_axes(sk.plots.indices(constant)),
        render_axes(sk.plots.indices(event)),
        render_axes(sk.plots.indices(distribution, ax=pyplot.subplots()[1])),
        render_axes(sk.plots.interactions(product)),
        render_axes(sk.plots.interactions(dependent, top=None)),
        render_axes(sk.plots.interactions(constant)),
        render_axes(sk.plots.histogram(event, y)),
        render_axes(sk.plots.histogram(distribution, y.round().to_numpy())),
    ]


def run_curves():
    X, y = make_runs(70)
    steps = {
        "dates": pd.date_range("2024-01-01", periods=14),
        "durations": pd.to_timedelta([1, 2, 3], unit="h"),
        "names": ["north", "south", "east"],
    }
    results = {name: sk.sobol(X, make_series(X, values)) for name, values in steps.items()}
    outcomes = {name: render_axes(sk.plots.over_time(result)) for name, result in results.items()}
    direct = sk.sobol(X[:30], make_series(X[:30], [1, 2, 3]), **DIRECT)
    wide = direct.assign(S_low=direct["S"] * 0, S_high=direct["S"] * 0 + 1)
    outcomes["wide_intervals"] = render_axes(sk.plots.over_time(wide, "time", measure="S1"))
    outcomes["undefined"] = render_axes(sk.plots.over_time(direct, measure="ST"))
    outcomes["convergence"] = render_axes(sk.plots.convergence(X, y, top=2))
    return outcomes


def run_effects():
    X, y = make_mixed_runs()
    days = np.random.default_rng(2).integers(0, 300, len(X))
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D")
    model = sk.emulate(X, y)
    sites = make_inputs(240, "a").assign(site=np.resize([f"s{k}" for k in range(30)], 240))
    site_model = sk.emulate(sites, sites["a"] + np.resize(np.arange(30) / 30, 240))
    return [
        render_axes(sk.plots.main_effects(model, X, y)),
        render_axes(sk.plots.main_effect(site_model, "site")),
        render_axes(sk.plots.pair_effect(model, "a", "policy")),
        render_axes(sk.plots.pair_effect(model, "count", "b")),
        render_axes(sk.plots.probability(model, "a", X, y, above=5)),
        render_axes(sk.plots.probability(model, "policy", X, y, below=1.2)),
    ]


def run_decisions():
    X = make_inputs()
    single = sk.value_of_information(X, make_benefits(X), sets={"survey": ["a", "b"]})
    priced = sk.value_of_information(X, make_benefits(X, [0.0, 0.2, 0.4]))
    return [
        render_axes(sk.plots.evppi(single, top=3)),
        render_axes(sk.plots.acceptability(priced)),
        render_axes(sk.plots.value_curves(priced, top=2)),
    ]


def run_errors():
    X, y = make_runs()
    outputs = pd.DataFrame({"y": y, "z": X["a"] - X["c"]})
    single = sk.sobol(X, y, **DIRECT)
    several = sk.sobol(X, outputs, **DIRECT)
    choice = sk.value_of_information(X, make_benefits(X, [0.0, 0.2]))
    model = sk.emulate(X, y)
    plots = sk.plots
    outcomes = call_each(
        {
            "top": lambda: plots.indices(single, top=0),
            "several_outputs": lambda: plots.indices(several),
            "indices_of_choice": lambda: plots.indices(choice),
            "no_pairs": lambda: plots.interactions(single),
            "no_dimension": lambda: plots.over_time(single),
            "unknown_dimension": lambda: plots.over_time(several, "time"),
            "unknown_measure": lambda: plots.over_time(several, measure="delta"),
            "curves_of_choice": lambda: plots.over_time(choice),
            "not_a_choice": lambda: plots.evppi(single),
            "one_option": lambda: plots.evppi(choice.isel(option=0)),
            "no_finite_output": lambda: plots.histogram(single, y * np.nan),
            "inputs_only": lambda: plots.main_effect(model, "a", X),
            "several_columns": lambda: plots.main_effect(model, "a", X, outputs),
            "too_few_axes": lambda: plots.main_effects(model, names=["a"], axes=[]),
            "several_fits": lambda: plots.probability(sk.emulate(X, outputs), "a", above=1),
        }
    )
    pyplot.close("all")
    return outcomes
