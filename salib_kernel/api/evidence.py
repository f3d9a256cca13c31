"""What an output shows about the inputs, which the inputs alone cannot.

Each output is analyzed under the input distribution that its own evidence implies, so that neither
the order nor the presence of other outputs decides it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from salib_kernel.data.design import Column
from salib_kernel.data.shared_noise import find_shared_noise_columns
from salib_kernel.data.standardization import sort_outputs, standardize_outputs
from salib_kernel.data.variables import Variable
from salib_kernel.distributions.declared import build_discrete_distribution
from salib_kernel.input_model.sample_weights import compute_replicate_weights
from salib_kernel.input_model.table import InputTable, ResolvedInputs
from salib_kernel.surrogates.basis import MAX_NOMINAL_LEVELS
from salib_kernel.surrogates.multi_output import MAX_SEPARATE_OUTPUTS
from salib_kernel.surrogates.nominal_effects import find_nominal_columns, list_nominal_candidates


class OutputEvidence(NamedTuple):
    """The findings on one output.

    Attributes
    ----------
    has_noisy_replicates
        Whether it varies among replicates of unequal number, which then count as one draw each.
    nominal_columns
        The numeric columns whose levels have effects that are unrelated to their order.
    selection_dependent_columns
        The columns that are dependent because the rows were selected by their output.
    shared_noise_columns
        The identifiers, such as a replicate number, that index its common random numbers.
    """

    has_noisy_replicates: bool = False
    nominal_columns: tuple[str, ...] = ()
    selection_dependent_columns: tuple[str, ...] = ()
    shared_noise_columns: tuple[str, ...] = ()


NO_EVIDENCE = OutputEvidence()


def find_output_evidence(
    inputs: ResolvedInputs, Y: np.ndarray, uses_surrogate: bool
) -> list[OutputEvidence]:
    """Return the evidence of each output that needs no full fit.

    Parameters
    ----------
    inputs
        The inputs, resolved without evidence.
    Y
        Shape (rows, outputs). The outputs on the rows of `inputs`.
    uses_surrogate
        Whether the estimator fits a surrogate. If not, no nominal effect is sought.
    """
    design = inputs.design
    output_count = Y.shape[1]
    nominal_columns: list[tuple[str, ...]] = [()] * output_count
    if uses_surrogate and list_nominal_candidates(design):
        y = standardize_outputs(Y, design).values
        if output_count > MAX_SEPARATE_OUTPUTS:
            order = sort_outputs(y)
            sorted_columns = find_nominal_columns(design, y[:, order])
            nominal_columns = [sorted_columns[position] for position in np.argsort(order)]
        else:
            nominal_columns = [find_nominal_columns(design, column[:, None])[0] for column in y.T]
    clusters = inputs.input_model.sample_weights.clusters
    shared_noise_columns = find_shared_noise_columns(design, clusters.replicate_numbers, Y)
    return [
        OutputEvidence(
            has_noisy_replicates=compute_replicate_weights(clusters, output) is not None,
            nominal_columns=nominal_columns[index],
            shared_noise_columns=shared_noise_columns[index],
        )
        for index, output in enumerate(Y.T)
    ]


def merge_evidence(evidence_by_output: Sequence[OutputEvidence]) -> OutputEvidence:
    """Return the union of the results of `find_output_evidence`, for outputs that share a fit."""
    names = {name for evidence in evidence_by_output for name in evidence.nominal_columns}
    is_noisy = any(evidence.has_noisy_replicates for evidence in evidence_by_output)
    identifiers = {*evidence.shared_noise_columns for evidence in evidence_by_output}
    return OutputEvidence(
        is_noisy, tuple(sorted(names)), shared_noise_columns=tuple(sorted(identifiers))
    )


def apply_evidence(
    table: InputTable, evidence: OutputEvidence, usable_rows: np.ndarray
) -> InputTable:
    """Return `table` with its nominal columns discrete, and the noise of its replicates marked."""
    override = table.override
    if override is not None:
        override = override._replace(
            base_table=apply_evidence(override.base_table, evidence, usable_rows)
        )
    columns = {
        column.name: column for column in table.resolve_distribution(usable_rows).design.columns
    }
    variables = [
        _convert_to_discrete(variable, columns[variable.name])
        if variable.name in evidence.nominal_columns
        else replace(variable, has_shared_noise=variable.name in evidence.shared_noise_columns)
        for variable in table.variables
    ]
    # The row numbers stand for any output that differs among replicates.
    output = np.arange(table.row_count) if evidence.has_noisy_replicates else None
    return replace(table, variables=variables, output=output, override=override)


def mark_nominal_columns(inputs: ResolvedInputs, evidence: OutputEvidence) -> ResolvedInputs:
    """Record the nominal columns of `evidence` in the design, if they have few enough levels."""
    names = tuple(
        column.name
        for column in inputs.design.fitting_design.columns
        if column.name in evidence.nominal_columns
        and column.kind == "discrete"
        and column.distribution.nodes.size <= MAX_NOMINAL_LEVELS
    )
    if not names:
        return inputs
    return replace(inputs, design=replace(inputs.design, nominal_columns=names))


def _convert_to_discrete(variable: Variable, column: Column) -> Variable:
    """Return `variable` with a distribution on its observed levels, if `column` is continuous.

    A declared uniform distribution makes the levels equally probable, as it does for categories.
    Another declared distribution gives each level the mass of the values that are nearest to it.
    """
    if column.kind != "continuous":
        return variable
    declaration = replace(variable.declaration, kind="discrete")
    if not column.is_declared:
        declaration = replace(declaration, dist=None, bounds=None)
    elif declaration.is_uniform:
        weights = dict.fromkeys(np.unique(column.values).tolist(), 1.0)
        declaration = replace(declaration, dist=build_discrete_distribution(weights), bounds=None)
    return replace(variable, declaration=declaration, kind="discrete")
