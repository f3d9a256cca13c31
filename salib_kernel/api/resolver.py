"""Stage 2 of the pipeline: the input distribution on a given set of usable rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from salib_kernel.api.evidence import (
    NO_EVIDENCE,
    OutputEvidence,
    apply_evidence,
    mark_nominal_columns,
)
from salib_kernel.input_model.table import InputTable, ResolvedInputs
from salib_kernel.runtime import limit_blas_threads
from salib_kernel.surrogates.determined_columns import find_determined_columns

# Each cached design holds a copy of the inputs, so their number is bounded.
MAX_CACHED_DESIGNS = 16


@dataclass(frozen=True, eq=False)
class DistributionResolver:
    """Resolves the distribution of one `table`. Outputs with equal usable rows share the work."""

    table: InputTable
    _cache: dict[tuple[bytes, OutputEvidence], ResolvedInputs] = field(
        default_factory=dict, init=False, repr=False
    )

    def resolve_inputs(
        self, usable_rows: np.ndarray, evidence: OutputEvidence = NO_EVIDENCE
    ) -> ResolvedInputs:
        """Return the design on `usable_rows`, with the diagnostics of its inputs.

        Parameters
        ----------
        usable_rows
            Shape (rows,). Whether each row of the table is used.
        evidence
            What the outputs show about the inputs.
        """
        key = (np.packbits(usable_rows).tobytes(), evidence)
        if key in self._cache:
            return self._cache[key]
        table = self.table
        if (
            evidence.has_noisy_replicates
            or evidence.nominal_columns
            or evidence.shared_noise_columns
        ):
            table = apply_evidence(table, evidence, usable_rows)
        with limit_blas_threads():
            inputs = table.resolve_distribution(usable_rows, evidence.selection_dependent_columns)
            inputs = mark_nominal_columns(inputs, evidence)
            if self.table.uses_surrogate:
                determined_columns = find_determined_columns(inputs.design)
                diagnostics = replace(inputs.diagnostics, determined_columns=determined_columns)
                inputs = replace(inputs, diagnostics=diagnostics)
        if len(self._cache) < MAX_CACHED_DESIGNS:
            self._cache[key] = inputs
        return inputs
