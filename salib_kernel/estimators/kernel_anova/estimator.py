"""The entry points of the kernel ANOVA: all indices of one output, or the first order of many."""

from collections.abc import Iterator, Mapping

import numpy as np

from salib_kernel.chunking import CACHE_BLOCK_VALUES, iter_row_slices
from salib_kernel.data.design import Design
from salib_kernel.data.grid import SmoothingOptions
from salib_kernel.estimators.anova.indices import SobolIndices
from salib_kernel.estimators.anova.layout import IndexLayout
from salib_kernel.estimators.kernel_anova import dependent, independent
from salib_kernel.estimators.kernel_anova.decomposition import KernelDecomposition
from salib_kernel.estimators.kernel_anova.levels import list_noise_clusterings
from salib_kernel.estimators.kernel_anova.main_effects import MainEffectSmoother
from salib_kernel.estimators.kernel_anova.options import resolve_plugin_bandwidths
from salib_kernel.inference.row_estimates import weight_design
from salib_kernel.runtime import map_in_parallel, map_over_columns

# With more outputs, their first-order indices are estimated together, without pair components.
MAX_OUTPUTS_WITH_PAIRS = 8


def estimate_kernel_indices(
    design: Design, y: np.ndarray, layout: IndexLayout, options: Mapping[str, SmoothingOptions]
) -> SobolIndices:
    """Estimate the indices in `layout` for one output.

    Parameters
    ----------
    design
        The rows. With their weights, they are a sample of the input distribution.
    y
        Shape (rows,). The standardized output.
    layout
        The indices to estimate.
    options
        The kernel and the bandwidth, by column name.
    """
    options = resolve_plugin_bandwidths(design, options, y)
    smoothers = _build_smoothers(design, options)
    Y = y[:, None]
    decomposition = KernelDecomposition(design, smoothers, Y, options, has_pairs=True)
    return _estimate_indices(decomposition, Y, layout)


def iter_first_order_indices(
    design: Design, Y: np.ndarray, output_indices: np.ndarray
) -> Iterator[tuple[np.ndarray, SobolIndices]]:
    """Yield batches of `output_indices`, each with the first-order indices of those columns of `Y`.

    Unlike in `estimate_kernel_indices`, the rows need not be a sample of the input distribution.
    Nothing is yielded if they cannot be reweighted to it. `Y` has shape (rows, outputs), and is
    standardized.
    """
    weighted_design = weight_design(design)
    if weighted_design is None:
        return
    layout = IndexLayout(design.group_count, max_order=1)
    smoothers = _build_smoothers(weighted_design, {})
    has_pairs = output_indices.size <= MAX_OUTPUTS_WITH_PAIRS
    batch_size = 1 if has_pairs else max(CACHE_BLOCK_VALUES // design.row_count, 1)

    def estimate_batch(positions: slice) -> tuple[np.ndarray, SobolIndices]:
        batch_Y = Y[:, output_indices[positions]]
        decomposition = KernelDecomposition(weighted_design, smoothers, batch_Y, {}, has_pairs)
        return output_indices[positions], _estimate_indices(decomposition, batch_Y, layout)

    batches = list(iter_row_slices(output_indices.size, batch_size))
    yield from map_in_parallel(estimate_batch, batches, "Kernel ANOVA")


def _build_smoothers(
    design: Design, options: Mapping[str, SmoothingOptions]
) -> dict[int, MainEffectSmoother]:
    """Return the smoother of each column, by its index."""
    clusterings = list_noise_clusterings(design)

    def build_smoother(index: int) -> MainEffectSmoother:
        column_options = options.get(design.columns[index].name, SmoothingOptions())
        return MainEffectSmoother(design, index, column_options, clusterings[index])

    column_indices = range(len(design.columns))
    return dict(
        enumerate(map_over_columns(build_smoother, column_indices, "Binning", design.row_count))
    )


def _estimate_indices(
    decomposition: KernelDecomposition, Y: np.ndarray, layout: IndexLayout
) -> SobolIndices:
    estimator = independent if decomposition.design.has_independent_columns else dependent
    return estimator.estimate_indices(decomposition, Y, layout)
