"""Detection of input columns that are functions of the other inputs.

Such a column is often a second output that was left in the table.
"""

import numpy as np

from salib_kernel.data.design import DependenceBlock, Design
from salib_kernel.input_model.dependence_blocks import find_compositional_columns
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.inputs import get_input_values

# A column is determined if its held-out MSE is below this fraction of its variance.
MAX_UNEXPLAINED_FRACTION = 0.03
# If no eigenvalue of a copula's correlation matrix is below this, each of its inputs keeps much
# conditional variance, and the block is not tested.
MAX_SMALLEST_EIGENVALUE = 0.3
# Outputs are mostly the last columns of a table, so only the last few of a block are tested.
MAX_TESTED_COLUMNS_PER_BLOCK = 3
# Each test costs a fit. These limit the number of blocks, and the rows of each test.
MAX_TESTED_BLOCKS = 6
MAX_ROWS = 1000


def find_determined_columns(design: Design) -> list[str]:
    """Return the names of continuous columns that the others determine, at most one per block."""
    blocks = [block for block in design.dependence_blocks if _may_be_singular(block)]
    names = []
    for block in blocks[:MAX_TESTED_BLOCKS]:
        # The parts of a composition determine each other, and have a diagnostic of their own.
        compositional = find_compositional_columns(design.columns, block)
        candidates = [
            index
            for index in block.column_indices
            if design.columns[index].kind == "continuous" and index not in compositional
        ]
        for index in reversed(candidates[-MAX_TESTED_COLUMNS_PER_BLOCK:]):
            if _is_determined(design, index):
                names.append(design.columns[index].name)
                break
    return names


def _may_be_singular(block: DependenceBlock) -> bool:
    """Return whether `block` has an empirical distribution or a strongly correlated copula."""
    if block.fitted_copula is None:
        return block.kind == "rows"
    smallest_eigenvalue = np.linalg.eigvalsh(block.fitted_copula.correlations)[0]
    return bool(smallest_eigenvalue < MAX_SMALLEST_EIGENVALUE)


def _is_determined(design: Design, column_index: int) -> bool:
    """Regress one column on all others on 80% of the rows, and test the fit on the remainder."""
    values = design.columns[column_index].values
    scaled = values / np.abs(values).max()  # This keeps the variance from overflowing.
    y = ((scaled - scaled.mean()) / scaled.std())[:, None]
    training = TrainingData.from_design(design.fitting_design, y)
    other_inputs = [
        input_
        for input_, index in zip(training.inputs, training.column_order, strict=True)
        if index != column_index
    ]

    rows = training.train_indices[:MAX_ROWS]
    train_rows, test_rows = np.split(rows, [rows.size * 4 // 5])
    train_columns = get_input_values(other_inputs, train_rows)
    expansion = Expansion.fit(other_inputs, train_columns, y[train_rows], clusters=None)
    residuals = y[test_rows] - expansion(get_input_values(other_inputs, test_rows))
    return bool(np.mean(residuals**2) < MAX_UNEXPLAINED_FRACTION * y[test_rows].var())
