"""The estimand of `distribution`: indices of the output's whole distribution, and of a quantile."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from salib_kernel.chunking import iter_row_slices
from salib_kernel.estimators.estimand import Estimand, InputGroups, ResultStream, ResultValues
from salib_kernel.estimators.moment_independent.estimator import iter_distribution_indices
from salib_kernel.estimators.moment_independent.row_evidence import check_distribution_indices
from salib_kernel.estimators.monte_carlo.directions import compute_effect_directions
from salib_kernel.estimators.monte_carlo.importance import MIN_PLAIN_SAMPLING_PROBABILITY
from salib_kernel.estimators.sobol.moments import report_moments
from salib_kernel.estimators.summaries import name_interval, summarize_rows
from salib_kernel.estimators.validation import validate_probability
from salib_kernel.estimators.variables import (
    COMMON_VARIABLES,
    define_index_variable,
    define_interval_variable,
)
from salib_kernel.inference.intervals import Estimate, compute_critical_value
from salib_kernel.runtime import raise_if_cancelled
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.outputs import FittedOutputs

# Outputs that are simulated together. Each holds a few megabytes.
MAX_BLOCK_OUTPUTS = 50


@dataclass(frozen=True, kw_only=True)
class MomentIndependent(Estimand[FittedOutputs]):
    """Borgonovo's delta, PAWN, and the quantile-oriented index at the level `quantile`."""

    name = "distribution"
    function_name = "distribution"
    ranking_variables = ("delta", "pawn", "quantile_index")
    variables = (
        define_index_variable("delta", "Borgonovo's delta", "input"),
        define_index_variable("pawn", "PAWN index: the median over slices", "input"),
        define_index_variable(
            "quantile_index", "share of the pinball loss that the input removes", "input"
        ),
        define_interval_variable("output_quantile", "quantile of the output"),
        *COMMON_VARIABLES,
    )

    quantile: float = 0.95

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_validated(quantile=validate_probability("quantile", self.quantile))

    def compute(
        self, model: FittedOutputs, inputs: InputGroups, thresholds: np.ndarray
    ) -> ResultStream:
        """Estimate the indices of every output of `model`."""
        yield np.arange(thresholds.size), summarize_rows(model, self.conf_level)
        # An importance sampler for a rare tail suits only the output that it was fitted to.
        is_tail_rare = min(self.quantile, 1 - self.quantile) < MIN_PLAIN_SAMPLING_PROBABILITY
        for output_indices, fit_columns, fit in model.iter_fits():
            order = np.argsort(fit_columns)
            for block in iter_row_slices(order.size, 1 if is_tail_rare else MAX_BLOCK_OUTPUTS):
                outputs = output_indices[order[block]]
                columns = fit_columns[order[block]]
                signs = model.standardized.sign[outputs]
                stream = iter_distribution_indices(fit, columns, signs, self.quantile)
                for output, column, estimates in zip(
                    outputs.tolist(), columns.tolist(), stream, strict=True
                ):
                    raise_if_cancelled()
                    yield (
                        np.array([output]),
                        self._report_output(model, output, fit, column, estimates),
                    )

    def build_attributes(self, input_names: Sequence[str]) -> dict[str, Any]:
        return super().build_attributes(input_names) | {"quantile": self.quantile}

    def _report_output(
        self,
        outputs: FittedOutputs,
        output: int,
        fit: SurrogateFit,
        column: int,
        surrogate_estimates: dict[str, Estimate],
    ) -> ResultValues:
        """Check the estimates of `output`, this `column` of `fit`, and return its variables."""
        y = outputs.standardized
        critical_value = compute_critical_value(outputs.design, self.conf_level)
        estimates, score = check_distribution_indices(
            surrogate_estimates, fit, column, y.sign[output], self.quantile
        )
        values = report_moments(outputs, output, fit, column, self.conf_level)
        values["kernel_check"] = np.fmax(values["kernel_check"], score)
        for name in self.ranking_variables:
            values |= name_interval(name, estimates[name].compute_interval(critical_value))
        output_quantile = estimates["quantile"].compute_interval(critical_value)
        values |= name_interval(
            "output_quantile",
            output_quantile.apply_function(lambda value: y.mean[output] + y.scale[output] * value),
        )
        is_significant = values["quantile_index_low"] + values["pawn_low"] > 0
        directions = compute_effect_directions(fit, slice(column, column + 1), is_significant)
        values["direction"] = directions * y.sign[output]
        return values
