"""The estimand of `sobol` with `above` or `below`: an event's probability and its indices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from salib_kernel.data.standardization import standardize_outputs
from salib_kernel.errors import InputError
from salib_kernel.estimators.estimand import InputGroups, ResultStream, ResultValues
from salib_kernel.estimators.exceedance.estimator import estimate_event_indices
from salib_kernel.estimators.monte_carlo.quadrature import IndexRequest
from salib_kernel.estimators.sobol.estimand import Sobol
from salib_kernel.estimators.sobol.moments import report_moments
from salib_kernel.estimators.sobol.row_evidence import (
    CheckedIndices,
    KernelFirstOrder,
    check_indices,
)
from salib_kernel.estimators.summaries import (
    ZERO_INTERVAL,
    iter_output_fits,
    name_interval,
    summarize_rows,
)
from salib_kernel.estimators.variables import (
    BOUND_SUFFIXES,
    VariableSpec,
    define_interval_variable,
)
from salib_kernel.inference.intervals import compute_critical_value
from salib_kernel.inference.row_estimates import RowFrequency, RowSample
from salib_kernel.surrogates.outputs import FittedOutputs

MAX_BERNOULLI_VARIANCE = 0.25


class StandardizedThreshold(NamedTuple):
    """The event ``side * (y - value) > 0`` for a standardized output y. `side` is 1 or -1."""

    value: float
    side: float


@dataclass(frozen=True, kw_only=True)
class Exceedance(Sobol):
    """The probability that an output lies `above` or `below` a threshold, and the event's indices.

    The threshold is applied to the surrogate of the continuous output where possible, since the
    output says more than its indicator does. Otherwise the indicator itself is fitted.
    """

    name = "event"
    variables = (
        define_interval_variable("probability", "probability of an output beyond the limit"),
        VariableSpec("limit", "limit on the output", aggregation="none"),
        VariableSpec("n_passed", "rows that passed the limit", aggregation="min", integer_fill=0),
        *Sobol.variables,
    )

    above: Any = None
    below: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.above is None and self.below is None:
            raise InputError("A probability needs a threshold. Give above or below.")
        if self.above is not None and self.below is not None:
            raise InputError(
                "Give above or below, not both. For a band, analyse the output's distance from "
                "its midpoint."
            )

    @property
    def thresholds(self) -> Any:
        """The value of `above` or of `below`."""
        return self.below if self.above is None else self.above

    @property
    def side(self) -> float:
        """1 for `above`, and -1 for `below`."""
        return 1.0 if self.below is None else -1.0

    def compute(
        self, model: FittedOutputs, inputs: InputGroups, thresholds: np.ndarray
    ) -> ResultStream:
        """Estimate the probability and the indices of the event for every output of `model`."""
        request = self._build_request(len(inputs))
        is_event = self.side * model.observed > self.side * thresholds
        row_values = summarize_rows(model, self.conf_level) | {
            "limit": thresholds,
            "n_passed": is_event.sum(axis=0),
            "tail_share": np.nan,
            "supported_order": request.effective_layout.max_order,
        }
        yield np.arange(thresholds.size), row_values

        indicator_values = standardize_outputs(is_event * 1.0, model.training_design)
        kernel_indices = self._estimate_kernel_first_order(model, indicator_values)
        yield np.arange(thresholds.size), kernel_indices.report_variables()

        sample = RowSample.from_design(model.design)
        needs_indicator = np.ones(thresholds.size, bool)
        for output, fit, column in iter_output_fits(model):
            selection = np.array([output])
            values = report_moments(model, output, fit, column, self.conf_level)
            values |= name_interval("variance", ZERO_INTERVAL)  # the event's is reported instead
            threshold = self.standardize_threshold(model, output, thresholds[output])
            if threshold is not None:
                indices = estimate_event_indices(fit, column, *threshold, request)
                checked = check_indices(
                    indices,
                    kernel_indices.select_outputs(selection),
                    fit,
                    sample,
                    is_event[:, selection],
                    has_selection_error=fit.get_conditional_distribution(
                        column
                    ).has_selection_error,
                )
                values |= self._report_event(checked)
                needs_indicator[output] = False
            yield selection, values

        remaining = np.flatnonzero(needs_indicator)
        if remaining.size:
            stream = self._estimate_from_indicators(
                model.fit_indicators(is_event[:, remaining]),
                request,
                kernel_indices.select_outputs(remaining),
            )
            for positions, values in stream:
                yield remaining[positions], values

    def build_attributes(self, input_names: Sequence[str]) -> dict[str, Any]:
        side_name = "above" if self.side > 0 else "below"
        return super().build_attributes(input_names) | {"side": side_name}

    def standardize_threshold(
        self, outputs: FittedOutputs, output: int, threshold: float
    ) -> StandardizedThreshold | None:
        """Return `threshold` on the scale of the fit of `output`.

        None means that the indicator must be fitted: the output is binary, or the threshold lies
        at or beyond a censoring limit.
        """
        adjusted_threshold = outputs.output_types[output].adjust_threshold(threshold, self.side)
        if adjusted_threshold is None:
            return None
        y = outputs.standardized
        value = (adjusted_threshold - y.mean[output]) / y.scale[output] * y.sign[output]
        return StandardizedThreshold(value, self.side * y.sign[output])

    def _report_event(self, checked: CheckedIndices) -> ResultValues:
        """Return the variables of the event that the surrogate plus noise passes its threshold."""
        critical_value = compute_critical_value(checked.indices.design, self.conf_level)
        variance = checked.variance.compute_interval(critical_value).apply_function(
            lambda values: values.clip(max=MAX_BERNOULLI_VARIANCE)
        )
        return {
            **self._report_indices(checked.indices),
            **name_interval("probability", checked.mean.compute_interval(critical_value)),
            **name_interval("variance", variance),
            "kernel_check": checked.score,
        }

    def _estimate_from_indicators(
        self, indicators: FittedOutputs, request: IndexRequest, kernel_indices: KernelFirstOrder
    ) -> ResultStream:
        """Yield the Sobol' decomposition of the `indicators`, whose mean is the probability."""
        # The binomial interval remains for an indicator that is constant.
        frequencies = indicators.observed.mean(axis=0)
        sample_size = indicators.design.effective_sample_size
        if indicators.truncation is not None:
            sample_size *= indicators.truncation.rows.is_inside.mean()
        frequency = RowFrequency(frequencies, sample_size)
        interval = frequency.compute_interval(float(special.ndtri((1 + self.conf_level) / 2)))
        yield np.arange(frequencies.size), name_interval("probability", interval)
        for positions, values in self._decompose_variance(indicators, request, kernel_indices):
            if "output_mean" in values:
                for suffix in BOUND_SUFFIXES:
                    values["probability" + suffix] = values.pop("output_mean" + suffix).clip(0, 1)
            yield positions, values
