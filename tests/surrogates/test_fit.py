"""A fitted ensemble under other target distributions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import salib_kernel as sk
from salib_kernel.api.emulator import list_output_predictors
from salib_kernel.surrogates import fit as fit_module


@pytest.mark.slow
def test_projection_tolerance_does_not_depend_on_first_target(rng, monkeypatch):
    X = rng.random((24, 2))
    emulator = sk.emulate(X, np.abs(X[:, 0] - X[:, 1]), {"bounds": [[0, 1]] * 2})
    (predictor,) = list_output_predictors(emulator.under({"bounds": {"x1": [0, 0.4]}}))
    narrowed_fit = predictor.fit
    fresh_fit = fit_module.SurrogateFit.from_ensemble(narrowed_fit.ensemble)
    functions = narrowed_fit.ensemble.get_mean_functions(slice(None))
    tolerances = []
    project = fit_module.project_black_boxes

    def record_tolerance(black_boxes, terms, distribution, tolerance):
        tolerances.append(tolerance)
        return project(black_boxes, terms, distribution, tolerance)

    monkeypatch.setattr(fit_module, "project_black_boxes", record_tolerance)

    narrowed_fit.project_on_expansion(functions)
    fresh_fit.project_on_expansion(functions)

    assert narrowed_fit.cv_mse != fresh_fit.cv_mse
    assert len(tolerances) == 2
    assert_array_equal(tolerances[0], tolerances[1])
