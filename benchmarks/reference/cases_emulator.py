"""Every member of `Emulator`."""

import pickle

import numpy as np
import pandas as pd
from cases_estimands import make_benefits, make_outputs
from cases_sobol import (
    draw_noise,
    evaluate_polynomial,
    make_correlated_inputs,
    make_inputs,
    make_mixed_inputs,
    make_problem,
)

import salib_kernel as sk


def query_emulator(emulator, threshold, pair=("x1", "x2")):
    """Return the attributes, samples, predictions and effect curves of `emulator`."""
    X = emulator.sample(20, seed=0)
    return {
        "attributes": [emulator.names, emulator.mean, emulator.error, emulator.surrogate],
        "repr": repr(emulator),
        "sample": X,
        "predict": emulator.predict(X),
        "predict_interval": emulator.predict_interval(X, conf_level=0.9),
        "main_effect": [emulator.main_effect(name) for name in pair],
        "pair_effect": emulator.pair_effect(*pair),
        "probability": emulator.probability(pair[0], above=threshold),
    }


def run_polynomial():
    X = make_inputs(100)
    emulator = sk.emulate(X, evaluate_polynomial(X), make_problem())
    restored = pickle.loads(pickle.dumps(emulator))
    return [query_emulator(emulator, 2), restored.predict(2 * X - 0.5), emulator.next_runs(runs=4)]


def run_gaussian_process():
    X = make_inputs(40)
    emulator = sk.emulate(X, np.sin(4 * X.x1 * X.x2) + X.x3, make_problem())
    return [query_emulator(emulator, 1), emulator.sobol(above=1.2), emulator.distribution()]


def run_heteroscedastic_noise():
    X = make_inputs(600)
    y = evaluate_polynomial(X) + (0.1 + X.x2) * draw_noise(600, 0.4)
    emulator = sk.emulate(X, y)
    return [query_emulator(emulator, 2), emulator.sobol(above=3.5), emulator.distribution()]


def run_censored_output():
    X = make_inputs(450)
    emulator = sk.emulate(X, np.maximum(evaluate_polynomial(X) - 1.5, 0), make_problem())
    return [query_emulator(emulator, 0), emulator.sobol(above=0), emulator.distribution()]


def run_binary_output():
    X = make_inputs(450)
    emulator = sk.emulate(X, X.x1 + X.x2 > 1.2, make_problem())
    return [query_emulator(emulator, 0.5), emulator.sobol(below=0.5), emulator.distribution()]


def run_integer_output():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (150, 3)), columns=["x1", "x2", "x3"])
    emulator = sk.emulate(X, evaluate_polynomial(X))
    return [query_emulator(emulator, 5), emulator.sobol(above=5), emulator.distribution()]


def run_dependent_inputs():
    tables = [make_correlated_inputs(200), make_inputs(400).query("x1 + x2 < 1")]
    return [query_emulator(sk.emulate(X, evaluate_polynomial(X)), 1) for X in tables]


def run_column_types():
    rng = np.random.default_rng(5)
    X = make_mixed_inputs(200).assign(
        fixed=2.0,
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 200), "D"),
        moment=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**7, 200), "s"),
        delay=pd.to_timedelta(rng.integers(0, 10**5, 200), "s"),
        grade=pd.Categorical(rng.choice([*"cba"], 200), [*"cba"], ordered=True),
    )
    emulator = sk.emulate(X, evaluate_polynomial(X) + (X.fuel == "gas"))
    effects = [emulator.main_effect(name) for name in ("fixed", "day", "grade")]
    return [query_emulator(emulator, 3, ("fuel", "x3")), effects]


def run_several_outputs():
    X = make_inputs(100)
    emulator = sk.emulate(X, make_outputs(X).assign(constant=1.0), make_problem())
    return [query_emulator(emulator, 1.5), emulator.sample(30, 0, where={"score": (1.5, None)})]


def run_other_distribution():
    X = make_inputs(200)
    emulator = sk.emulate(X, make_benefits(X), make_problem())
    narrower = emulator.under({"bounds": {"x2": [0.25, 0.75]}})
    correlated = narrower.under({"corr": {("x1", "x3"): 0.5}})
    return [
        emulator.value_of_information(),
        narrower.sobol(),
        narrower.value_of_information(),
        correlated.sobol(max_order=1),
        correlated.sample(10, 0),
    ]


def run_other_distribution_dependent():
    X = make_correlated_inputs(450)
    emulator = sk.emulate(X, np.abs(X.x1 - X.x3) + X.x2)
    return emulator.under({"bounds": {"x3": [-1, 1]}, "dists": {"x3": "unif"}}).sobol()


def run_other_level_probabilities():
    X = make_mixed_inputs(150)
    emulator = sk.emulate(X, evaluate_polynomial(X) + (X.fuel == "gas"))
    restored = pickle.loads(pickle.dumps(emulator))
    levels = {"levels": {"coal": 0.2, "gas": 0.5, "wind": 0.3}}
    other = restored.under({"dists": {"fuel": levels}})
    return [other.sobol(), other.sobol(by="fuel", max_order=1)]


def run_other_distribution_constrained():
    X = make_inputs(500).query("x1 + x2 < 1.2")
    emulator = sk.emulate(X, evaluate_polynomial(X))
    result = emulator.sobol()
    return [result, pickle.loads(pickle.dumps(emulator)).under({"bounds": {"x3": [0, 0.5]}}).mean]


def run_sparse_output():
    X = make_inputs(100)
    Y = make_outputs(X).assign(sparse=X.x1.where(X.index < 5))
    result = sk.sobol(X, Y, make_problem(), where={"score": (1, None)}, nan_policy="omit")
    return [result, sk.emulate(X, Y.cost).predict(X.head().astype(str))]
