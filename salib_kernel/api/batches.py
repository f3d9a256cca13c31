"""The values that the stages of the pipeline pass to each other, for one batch of outputs."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from salib_kernel.api.evidence import NO_EVIDENCE, OutputEvidence
from salib_kernel.estimators.estimand import ResultValues
from salib_kernel.input_model.table import ResolvedInputs


@dataclass(frozen=True, eq=False)
class OutputGroup:
    """Outputs that have the same usable rows, once scattered missing values have been imputed.

    Attributes
    ----------
    output_indices
        Shape (outputs,). Their positions among all the outputs, flattened.
    usable_rows
        Shape (rows,). Whether each row has all inputs and these outputs.
    all_values
        Shape (rows, all outputs, ...). The outputs of the whole subset, which all groups share.
    observed_counts
        Shape (outputs,). The number of usable rows that were not imputed.
    used_counts, dropped_counts
        Shape (outputs,). The rows of the user's table that are used, and the others. They differ
        from `observed_counts` only if several of those rows have been merged into one scenario.
    evidence
        What each of these outputs shows about the inputs.
    """

    output_indices: np.ndarray
    usable_rows: np.ndarray
    all_values: np.ndarray
    observed_counts: np.ndarray
    used_counts: np.ndarray
    dropped_counts: np.ndarray
    evidence: OutputEvidence = NO_EVIDENCE

    def select_outputs(self, positions: np.ndarray, evidence: OutputEvidence) -> Self:
        """Return the outputs at `positions` in this group, which have this `evidence`."""
        return replace(
            self,
            output_indices=self.output_indices[positions],
            observed_counts=self.observed_counts[positions],
            used_counts=self.used_counts[positions],
            dropped_counts=self.dropped_counts[positions],
            evidence=evidence,
        )

    def get_values(self, row_indices: slice | np.ndarray) -> np.ndarray:
        """Return these outputs on the rows `row_indices`, with no copy if that is all of both."""
        if self.output_indices.size == self.all_values.shape[1]:
            return self.all_values[row_indices]
        return self.all_values[:, self.output_indices][row_indices]


class FittedModel(NamedTuple):
    """The `inputs` with their distribution, and the `model` that an estimand takes.

    The model is a `FittedOutputs`, or a `FittedBenefits` for the value of information.
    """

    inputs: ResolvedInputs
    model: Any


@dataclass(frozen=True, eq=False)
class Batch:
    """A `group` of outputs and their fit. `fitted` is None if they have too few usable rows."""

    group: OutputGroup
    fitted: FittedModel | None

    def report_rows(self) -> ResultValues:
        """Return the variables of the result that count and describe the rows."""
        group = self.group
        values: ResultValues = {"n_used": group.used_counts, "n_dropped": group.dropped_counts}
        if self.fitted is None:
            return values
        inputs = self.fitted.inputs
        usable_count = int(group.usable_rows.sum())
        # method="direct" leaves out the rows that a declared distribution excludes.
        outside_count = usable_count - inputs.design.row_count
        effective_counts = (
            inputs.design.effective_sample_size * group.observed_counts / usable_count
        )
        return values | {
            "n_used": group.used_counts - outside_count,
            "n_outside": outside_count,
            "n_effective": effective_counts,
            "inputs_independent": inputs.design.has_independent_groups,
            "failure_depends": bool(inputs.diagnostics.missingness_predictors),
        }
