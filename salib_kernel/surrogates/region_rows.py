"""The rows that lie in the region of `where=` or near it, and what they show about an output."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.input_model.table import MIN_ROW_COUNT

# A fit to the region gets at least this many rows, the nearest, so that five folds can validate it.
MIN_REGION_ROWS = 30
# An output is constant in the region if `MIN_ROW_COUNT` rows there agree, as many as a table needs.
# Fewer suffice if they would agree by chance with a smaller probability than this.
CONSTANT_OUTPUT_ALPHA = 1e-3


class RegionRows(NamedTuple):
    """Where the rows lie relative to a region. Each field has shape (rows,).

    Attributes
    ----------
    is_inside
        Whether the observed outputs meet the conditions.
    remoteness
        0 for a row that meets them. It grows with the distance from the region, and is infinite if
        a condition's output is missing.
    acceptance
        The probability that a new run at the row meets them. Without noise it equals `is_inside`.
    """

    is_inside: np.ndarray
    remoteness: np.ndarray
    acceptance: np.ndarray

    def select_rows(self, rows: slice | np.ndarray) -> RegionRows:
        """Return the fields at `rows`."""
        return RegionRows(self.is_inside[rows], self.remoteness[rows], self.acceptance[rows])

    def find_near_rows(self) -> np.ndarray:
        """Return a mask of the rows that may be accepted, or of the `MIN_REGION_ROWS` nearest.

        Selecting by `is_inside` would bias a regression on rows with noise.
        """
        remoteness = np.where(self.acceptance > 0, -1, self.remoteness)
        return remoteness <= np.sort(remoteness)[:MIN_REGION_ROWS].max()

    def find_constant_outputs(self, observed: np.ndarray) -> np.ndarray:
        """Return which of the outputs `observed`, (rows, outputs), have one value in the region."""
        inside = observed[self.is_inside]
        if len(inside) < 2:
            return np.zeros(observed.shape[1], bool)
        chance_probabilities = np.mean(observed == inside[0], axis=0) ** len(inside)
        is_significant = chance_probabilities < CONSTANT_OUTPUT_ALPHA
        return (inside == inside[0]).all(axis=0) & (is_significant | (len(inside) >= MIN_ROW_COUNT))


def select_design_rows(design: Design, row_mask: np.ndarray | None) -> Design:
    """Return the same distribution with only the rows `row_mask`, or with all if that is None."""
    if row_mask is None:
        return design

    def select_labels(labels: np.ndarray) -> np.ndarray:
        return np.unique(labels[row_mask], return_inverse=True)[1]

    replicate_labels = design.replicate_labels
    if replicate_labels is not None:
        replicate_labels = select_labels(replicate_labels)
        if replicate_labels.max() + 1 == replicate_labels.size:
            replicate_labels = None
    weights = None if design.weights is None else design.weights[row_mask]
    return replace(
        design,
        row_count=int(row_mask.sum()),
        columns=tuple(column.select_rows(row_mask) for column in design.columns),
        clusterings=tuple(map(select_labels, design.clusterings)),
        replicate_labels=replicate_labels,
        weights=None if weights is None else weights / weights.mean(),
        sample_weights=None if design.sample_weights is None else design.sample_weights[row_mask],
        is_random_sample=False,
        is_represented_by_rows=False,
        importance_weights=None,
    )
