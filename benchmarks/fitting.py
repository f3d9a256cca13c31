"""A study in the form that the base models receive, for the scripts that tune their constants."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from case import apply_inverse_cdfs

from salib_kernel.data.standardization import standardize_outputs
from salib_kernel.input_model.table import InputTable
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.output_type import OutputType

TEST_POINT_COUNT = 2000
# A squared error below NEGLIGIBLE_MSE plus this fraction of the noise variance changes no index.
NEGLIGIBLE_NOISE_FRACTION = 0.02
NEGLIGIBLE_MSE = 2e-4


@dataclass(frozen=True)
class RegressionTask:
    """A training set, and a noise-free test set on the same scale.

    Attributes
    ----------
    training
        The inputs and the cross-validation splits.
    y
        Shape (rows, 1). The standardized output.
    output_type
        Whether `y` is continuous, discrete or censored.
    test_columns
        One array of shape (TEST_POINT_COUNT,) for each input of `training`.
    test_y
        Shape (TEST_POINT_COUNT,). The standardized, noise-free output at `test_columns`.
    mse_offset
        Added to each test MSE, so that negligible errors do not dominate a geometric mean.
    """

    training: TrainingData
    y: np.ndarray
    output_type: OutputType
    test_columns: list[np.ndarray]
    test_y: np.ndarray
    mse_offset: float

    @classmethod
    def from_study(cls, study):
        """Prepare the table of `study` as the pipeline does, and draw the test set."""
        case = study.case
        X, raw_y = study.sample_table()
        frame = pd.DataFrame(X, columns=case.problem["names"])
        table = InputTable.from_frame(frame, case.problem, law="auto", independent=True)
        all_rows = np.ones(len(X), dtype=bool)
        design = table.resolve_distribution(all_rows).design.fitting_design
        y = standardize_outputs(raw_y[:, None], design).values
        training = TrainingData.from_design(design, y)
        # Standardization is affine, so a linear fit recovers it exactly.
        slope, intercept = np.polyfit(raw_y, y[:, 0], 1)

        uniform_samples = np.random.default_rng(1).random((TEST_POINT_COUNT, case.input_count))
        test_X = apply_inverse_cdfs(case.marginals, uniform_samples)
        test_columns = [
            surrogate_input.encode_values(test_X[:, j])
            for surrogate_input, j in zip(training.inputs, training.column_order, strict=True)
        ]
        return cls(
            training=training,
            y=y,
            output_type=OutputType(y[:, 0], training.design),
            test_columns=test_columns,
            test_y=slope * case.model(test_X) + intercept,
            mse_offset=NEGLIGIBLE_MSE + NEGLIGIBLE_NOISE_FRACTION * (slope * case.noise_sd) ** 2,
        )
