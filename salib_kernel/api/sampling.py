"""`Emulator.sample`: rows of inputs drawn from the distribution of a fit."""

from typing import Any

import numpy as np
import pandas as pd

from salib_kernel.api.encoding import decode_points
from salib_kernel.api.predictor import OutputPredictor
from salib_kernel.errors import InputError
from salib_kernel.estimators.monte_carlo.rejection_sampling import ConditionedRegion
from salib_kernel.estimators.validation import validate_positive_int

MAX_SAMPLE_ROWS = 100_000_000


def sample_inputs(
    predictor: OutputPredictor, rows: int, seed: Any, region: ConditionedRegion | None = None
) -> pd.DataFrame:
    """Draw `rows` points from the distribution of `predictor`, or from a `region` of it.

    Constant columns keep their value, and identifier columns are left out.
    """
    assert predictor.fit is not None
    row_count = validate_positive_int("rows", rows, MAX_SAMPLE_ROWS)
    try:
        rng = np.random.default_rng(seed)
    except TypeError, ValueError:
        raise InputError(f"seed={seed!r} must be a non-negative integer or a Generator.") from None
    if region is None:
        distribution = predictor.fit.distribution
        uniform_samples = rng.random((len(distribution.input_indices), row_count))
        columns = distribution.transform_uniform(uniform_samples).columns
    else:
        columns = list(region.sample_inputs(row_count, rng))
    frame = predictor.frame
    sampled_names = {encoder.name for encoder in predictor.encoders}
    names = [name for name in frame if name in sampled_names or frame[name].nunique() == 1]
    return decode_points(predictor.encoders, columns, frame)[names]
