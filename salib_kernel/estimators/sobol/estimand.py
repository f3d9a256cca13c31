"""The estimand of `sobol`: the decomposition of an output's variance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from salib_kernel.data.standardization import StandardizedOutputs
from salib_kernel.errors import Caution, InputError
from salib_kernel.estimators.anova.indices import SobolIndices
from salib_kernel.estimators.anova.layout import IndexLayout
from salib_kernel.estimators.estimand import Estimand, InputGroups, ResultStream, ResultValues
from salib_kernel.estimators.kernel_anova import independent
from salib_kernel.estimators.kernel_anova.estimator import (
    estimate_kernel_indices,
)
from salib_kernel.estimators.kernel_anova.options import (
    format_kernel_option,
    parse_smoothing_options,
)
from salib_kernel.estimators.monte_carlo.directions import compute_effect_directions
from salib_kernel.estimators.monte_carlo.quadrature import IndexRequest
from salib_kernel.estimators.sobol.estimator import estimate_sobol_indices
from salib_kernel.estimators.sobol.labels import build_term_coordinates, sum_indices_by_order
from salib_kernel.estimators.sobol.row_evidence import (
    CheckedIndices,
    KernelFirstOrder,
    check_indices,
)
from salib_kernel.estimators.summaries import (
    name_interval,
    report_fit,
    report_mean,
    report_variance,
    summarize_rows,
)
from salib_kernel.estimators.validation import validate_positive_int
from salib_kernel.estimators.variables import (
    COMMON_VARIABLES,
    VariableSpec,
    define_index_variable,
    define_interval_variable,
)
from salib_kernel.inference.intervals import compute_critical_value
from salib_kernel.inference.row_estimates import RowSample
from salib_kernel.input_model.options import validate_choice
from salib_kernel.runtime import iter_in_parallel, track_progress
from salib_kernel.surrogates.multi_output import OutputFit
from salib_kernel.surrogates.outputs import FittedOutputs

# With more inputs, only first-order terms are listed by default.
MAX_INPUTS_FOR_PAIRS = 200
# Limits on the listed terms, and on the pairs of a term and a subset of it, which bound the memory.
MAX_TERM_COUNT = 100_000
MAX_SUBTERM_COUNT = 2_000_000
# Outputs are integrated in blocks of at most this many indices and this many outputs, each with
# all its replicates.
MAX_BLOCK_INDICES = 1 << 15
MAX_BLOCK_OUTPUTS = 64
# Added to the standard error of `variance_gap`, since a smaller relative gap does not matter.
MIN_VARIANCE_GAP_SE = 0.01


@dataclass(frozen=True, kw_only=True)
class Sobol(Estimand[FittedOutputs]):
    """Sobol' indices and Shapley effects. The fields are keywords of `salib_kernel.sobol`."""

    name = "sobol"
    function_name = "sobol"
    ranking_variables = ("S1", "ST", "shapley")
    variables: ClassVar[tuple[VariableSpec, ...]] = (
        define_index_variable("S", "Sobol' index", "term"),
        define_index_variable("S1", "first-order Sobol' index", "input"),
        define_index_variable(
            "S1_kernel", "first-order Sobol' index by kernel ANOVA, with no surrogate", "input"
        ),
        define_index_variable("S_closed", "closed Sobol' index", "term"),
        define_index_variable("ST", "total Sobol' index", "input"),
        define_index_variable("shapley", "Shapley effect", "input"),
        define_index_variable("unexplained", "share of the variance that is noise or not resolved"),
        define_interval_variable(
            "ST_cumulative", "joint total with all inputs of no larger total", "input"
        ),
        VariableSpec("width", "widest first-order or total interval now"),
        VariableSpec("width_twice", "widest first-order or total interval with twice the runs"),
        VariableSpec(
            "width_fourfold", "widest first-order or total interval with four times the runs"
        ),
        VariableSpec(
            "width_replicated", "widest first-order or total interval with every run repeated once"
        ),
        VariableSpec("bandwidth", "bandwidth of the input's kernel smoother", dim="input"),
        VariableSpec(
            "variance_gap", "standard errors by which the variance exceeds that of the rows"
        ),
        VariableSpec(
            "supported_order",
            "highest order that the rows support",
            aggregation="min",
            integer_fill=0,
        ),
        *COMMON_VARIABLES,
    )

    max_order: int | None = None
    shapley: bool | None = None
    method: str = "auto"
    kernel: Any = None
    bandwidth: float | str | Mapping[str, float | str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_validated(shapley=validate_choice("shapley", self.shapley, (None, True, False)))
        self._set_validated(kernel=format_kernel_option(self.kernel))
        if self.max_order is not None:
            self._set_validated(max_order=validate_positive_int("max_order", self.max_order))
        if self.method != "direct" and (self.kernel is not None or self.bandwidth is not None):
            raise InputError(
                'kernel and bandwidth apply only to the direct estimator. Add method="direct", or '
                "leave them out."
            )

    def compute(
        self, model: FittedOutputs, inputs: InputGroups, thresholds: np.ndarray
    ) -> ResultStream:
        """Estimate the indices of every output of `model`."""
        yield np.arange(thresholds.size), summarize_rows(model, self.conf_level)
        kernel_indices = self._estimate_kernel_first_order(model, model.standardized)
        yield np.arange(thresholds.size), kernel_indices.report_variables()
        request = self._build_request(len(inputs))
        yield from self._decompose_variance(model, request, kernel_indices)

    def build_coordinates(self, input_names: Sequence[str]) -> dict[str, Any]:
        return build_term_coordinates(self._get_layout(len(input_names)), input_names)

    def build_attributes(self, input_names: Sequence[str]) -> dict[str, Any]:
        max_order = self._get_layout(len(input_names)).max_order
        return super().build_attributes(input_names) | {"max_order": max_order}

    def derive_variables(
        self, variables: Mapping[str, Any], input_names: Sequence[str]
    ) -> dict[str, Any]:
        layout = self._get_layout(len(input_names))
        return {"S_by_order": sum_indices_by_order(variables["S"], layout)}

    def list_cautions(self, input_names: Sequence[str]) -> list[Caution]:
        if self.max_order is not None or len(input_names) <= MAX_INPUTS_FOR_PAIRS:
            return []
        finding = (
            f"With more than {MAX_INPUTS_FOR_PAIRS} inputs, only first-order terms are listed."
        )
        return [Caution("pairs_not_listed", finding, "Pass max_order=2 to list the pairs.")]

    def get_requested_kernels(self, kinds: Mapping[str, str]) -> dict[str, str | None]:
        options = parse_smoothing_options(self.kernel, self.bandwidth, kinds, strict=True)
        return {name: option.kernel for name, option in options.items()}

    def _decompose_variance(
        self, outputs: FittedOutputs, request: IndexRequest, kernel_indices: KernelFirstOrder
    ) -> ResultStream:
        """Yield the indices of the outputs that vary, by the estimator that `method` selects."""
        layout = request.effective_layout
        y = outputs.standardized
        varying_outputs = np.flatnonzero(y.scale > 0)
        yield np.arange(y.scale.size), {"supported_order": layout.max_order}
        if not outputs.design.columns:
            indices = independent.build_null_indices(outputs.design, layout)
            yield (
                varying_outputs,
                self._report_decomposition(
                    outputs, varying_outputs, CheckedIndices.from_rows(indices)
                ),
            )
        elif self.method == "direct":
            yield from self._estimate_by_kernel_anova(outputs, varying_outputs, layout)
        else:
            for output_fit in outputs.iter_fits():
                yield from self._estimate_from_surrogate(
                    outputs, output_fit, request, kernel_indices
                )

    def _estimate_from_surrogate(
        self,
        outputs: FittedOutputs,
        output_fit: OutputFit,
        request: IndexRequest,
        kernel_indices: KernelFirstOrder,
    ) -> ResultStream:
        """Yield the indices of the outputs of one fit, in blocks of its columns."""
        fit = output_fit.fit
        sample = RowSample.from_design(outputs.design)
        block_size = max(
            min(MAX_BLOCK_INDICES // request.effective_layout.size, MAX_BLOCK_OUTPUTS), 1
        )

        def estimate_block(start: int) -> tuple[np.ndarray, ResultValues]:
            columns = slice(start, start + block_size)
            indices = estimate_sobol_indices(fit, columns, request)
            directions = compute_effect_directions(fit, columns, indices.find_significant_effects())
            indices = replace(indices, details=indices.details | {"direction": directions})

            # Outputs that differ only in their units share a column of the fit.
            is_in_block = output_fit.fit_columns // block_size == start // block_size
            output_indices = output_fit.output_indices[is_in_block]
            indices = indices.select_outputs(output_fit.fit_columns[is_in_block] - start)
            y = outputs.standardized.values[:, output_indices]
            checked = check_indices(
                indices, kernel_indices.select_outputs(output_indices), fit, sample, y
            )
            values = self._report_decomposition(outputs, output_indices, checked)
            values["direction"] = values["direction"] * outputs.standardized.sign[output_indices]
            return output_indices, values | report_fit(fit, values["held_out_error"])

        block_starts = range(0, fit.ensemble.y.shape[1], block_size)
        yield from iter_in_parallel(estimate_block, block_starts, "Indices")

    def _estimate_by_kernel_anova(
        self, outputs: FittedOutputs, output_indices: np.ndarray, layout: IndexLayout
    ) -> ResultStream:
        """Yield the indices of each of `output_indices` by `method="direct"`."""
        design = outputs.design
        kinds = {column.name: column.kind for column in design.columns}
        options = parse_smoothing_options(self.kernel, self.bandwidth, kinds, strict=False)
        for output in track_progress(output_indices.tolist(), "Outputs"):
            y = outputs.standardized.values[:, output]
            indices = estimate_kernel_indices(design, y, layout, options)
            selection = np.array([output])
            yield (
                selection,
                self._report_decomposition(outputs, selection, CheckedIndices.from_rows(indices)),
            )

    def _estimate_kernel_first_order(
        self, model: FittedOutputs, y: StandardizedOutputs
    ) -> KernelFirstOrder:
        """Return the kernel ANOVA of the outputs `y`, to set beside the surrogate's indices."""
        design = model.design
        if model.truncation is not None:
            design, y = model.truncation.select_sample(y)
        is_needed = self.method != "direct" and bool(design.columns)
        output_indices = np.flatnonzero((y.scale > 0) & is_needed)
        return KernelFirstOrder.estimate(design, y, output_indices, self.conf_level)

    def _report_decomposition(
        self, outputs: FittedOutputs, output_indices: np.ndarray, checked: CheckedIndices
    ) -> ResultValues:
        """Return the indices, the mean and the variance as variables of the result."""
        indices = checked.indices
        values = {
            **self._report_indices(indices),
            **report_mean(outputs, output_indices, checked.mean, self.conf_level),
            **report_variance(outputs, output_indices, checked.variance, self.conf_level),
            "kernel_check": checked.score,
        }
        if outputs.design.is_random_sample:
            # A z-score of the log ratio of the variance to the sample variance, which is 1.
            variance = indices.variance
            kurtosis = outputs.standardized.kurtosis[output_indices]
            sample_se = np.sqrt(np.maximum(kurtosis - 1, 0) / outputs.design.effective_sample_size)
            estimate_se = np.hypot(variance.surrogate_se, variance.distribution_se)
            standard_error = sample_se + estimate_se + MIN_VARIANCE_GAP_SE
            values["variance_gap"] = np.log(variance.value) / standard_error
        return values

    def _report_indices(self, indices: SobolIndices) -> ResultValues:
        """Return the intervals of `indices`, and the forecast of their widths, as variables."""
        critical_value = compute_critical_value(indices.design, self.conf_level)
        intervals = indices.compute_intervals(critical_value)
        if self.shapley is False:
            del intervals["shapley"]
        if self.method == "direct" or not indices.design.columns:
            intervals["S1_kernel"] = intervals["S1"]
        values = dict(indices.details)
        for name, interval in intervals.items():
            values |= name_interval(name, interval)
        return values | indices.forecast_widths(critical_value)

    def _build_request(self, input_count: int) -> IndexRequest:
        return IndexRequest(self._get_layout(input_count), self.shapley is not False)

    def _get_layout(self, input_count: int) -> IndexLayout:
        default_order = 2 if input_count <= MAX_INPUTS_FOR_PAIRS else 1
        return _build_layout(input_count, min(self.max_order or default_order, input_count))


@lru_cache(maxsize=4)
def _build_layout(input_count: int, max_order: int) -> IndexLayout:
    """Return the layout of all terms up to `max_order`, or raise `InputError` if too many."""
    term_count = 0
    subterm_count = 0
    for order in range(1, max_order + 1):
        term_count += math.comb(input_count, order)
        subterm_count += math.comb(input_count, order) * 2**order
        if term_count > MAX_TERM_COUNT or subterm_count > MAX_SUBTERM_COUNT:
            raise InputError(
                f"max_order={max_order} on {input_count} inputs lists too many terms: "
                f"{term_count:,} up to order {order} alone. Use max_order={order - 1}, or join "
                "inputs in problem['groups']. ST includes every order whatever max_order is."
            )
    return IndexLayout(input_count, max_order)
