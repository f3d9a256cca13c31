"""A change of variables to coordinates in which one radial kernel suits every column."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from salib_kernel.errors import InputError
from salib_kernel.integral.validation import IntegrandSample

# The interquartile range of the standard normal distribution.
NORMAL_INTERQUARTILE_RANGE = 1.349
# A million normal draws span 10 standard deviations. A column that spans more has long tails.
MAX_LIGHT_TAILED_RANGE = 12
# If the correlation matrix has a smaller eigenvalue (for two columns, |r| > 0.7), the design is too
# elongated for a radial kernel, and is whitened.
WHITENING_EIGENVALUE = 0.3
# If it has a smaller eigenvalue than this, the columns are linearly dependent.
SINGULAR_EIGENVALUE = 1e-10
# The rows per column that a reliable correlation matrix needs.
MIN_ROWS_PER_COLUMN = 10
# A value that holds a larger fraction of the rows is a point mass, which has no density.
MAX_TIED_FRACTION = 0.1


@dataclass(frozen=True)
class StandardizedSample(IntegrandSample):
    """A sample in new coordinates. Its values include the Jacobian, so the integral is unchanged.

    Attributes
    ----------
    column_scales
        Shape (d,). The length, in each original column, of a unit step at the center.
    is_face_inferred
        Shape (d, 2). True for the faces of `box` that were estimated from the points.
    notes
        A sentence for the user on each transformation other than scaling.
    """

    column_scales: np.ndarray
    is_face_inferred: np.ndarray
    notes: tuple[str, ...] = ()


def standardize_sample(sample: IntegrandSample, *, adapt: bool) -> StandardizedSample:
    """Center each column on its median, and scale it to unit spread.

    Parameters
    ----------
    sample
        The sample in the user's coordinates.
    adapt
        If True, also jitter rounded columns, apply asinh to long-tailed columns, and whiten
        strongly correlated columns.

    Raises
    ------
    InputError
        If a column has a point mass, or the columns are linearly dependent.
    """
    centers, column_scales = _estimate_centers_and_scales(sample.points, sample.names)
    points = (sample.points - centers) / column_scales
    box = (sample.box - centers[:, None]) / column_scales[:, None]
    values = sample.values * column_scales.prod()
    _require_full_rank(points, sample.names)
    notes = []
    if adapt:
        for index, name in enumerate(sample.names):
            column = points[:, index]  # A view, which is modified in place.
            gap_count = np.count_nonzero(np.diff(np.sort(column)))
            if 2 * gap_count < len(points):
                column[:] = _jitter_rounded_values(column, box[index], np.random.default_rng(index))
                notes.append(f"Column {name!r} has ties, which were spread between its values.")
            if np.ptp(column) > MAX_LIGHT_TAILED_RANGE:
                values *= np.hypot(1, column)  # The Jacobian dx / d(asinh x).
                column[:] = np.arcsinh(column)
                box[index] = np.arcsinh(box[index])
                notes.append(f"Column {name!r} has long tails and was smoothed on an asinh scale.")
        if _needs_whitening(points, values, box):
            eigenvalues, eigenvectors = np.linalg.eigh(np.cov(points.T))
            points = points @ (eigenvectors / np.sqrt(eigenvalues)) @ eigenvectors.T
            values *= np.sqrt(eigenvalues.prod())
            notes.append("The columns are correlated and were whitened before smoothing.")
    return StandardizedSample(
        points=points,
        values=values,
        box=box,
        names=sample.names,
        column_scales=column_scales,
        is_face_inferred=np.zeros(box.shape, dtype=bool),
        notes=tuple(notes),
    )


def scale_to_unit_bandwidth(sample: StandardizedSample, bandwidth: ArrayLike) -> StandardizedSample:
    """Validate the user's `bandwidth`, and rescale the columns so that it is 1 in each."""
    requested = np.asarray(bandwidth)
    is_positive = requested.dtype.kind in "iuf" and np.all((requested > 0) & (requested < np.inf))
    if not is_positive or requested.shape not in {(), sample.column_scales.shape}:
        raise InputError(
            f"bandwidth must be None, a positive number, or one per column, got {requested}."
        )
    bandwidths = requested / sample.column_scales
    side_lengths = np.ptp(sample.box, axis=1)
    is_too_wide = bandwidths > side_lengths * (1 + 1e-9)  # The tolerance allows for rounding.
    if is_too_wide.any():
        index = is_too_wide.argmax()
        raise InputError(
            f"bandwidth is wider than the box along column {sample.names[index]!r}. It must be at "
            f"most {side_lengths[index] * sample.column_scales[index]:.6g}."
        )
    return replace(
        sample,
        points=sample.points / bandwidths,
        values=sample.values * bandwidths.prod(),
        box=sample.box / bandwidths[:, None],
        column_scales=sample.column_scales * bandwidths,
    )


def infer_box_faces(sample: StandardizedSample) -> StandardizedSample:
    """Set each infinite face of the box one mean spacing beyond the outermost point."""
    outermost_rows = find_outermost_rows(sample.points)
    coordinates = np.take_along_axis(sample.points.T[:, None], outermost_rows, axis=2)
    extremes = coordinates[..., 0]
    outward_spacings = (extremes - coordinates[..., -1]) / (outermost_rows.shape[2] - 1)
    is_face_inferred = np.isinf(sample.box)
    box = np.where(is_face_inferred, extremes + outward_spacings, sample.box)
    return replace(sample, box=box, is_face_inferred=is_face_inferred)


def find_outermost_rows(points: np.ndarray) -> np.ndarray:
    """Return the n^(1/3) rows nearest each face, outermost first, with shape (d, 2, rows)."""
    row_count = math.ceil(len(points) ** (1 / 3))

    def find_smallest(column: np.ndarray) -> np.ndarray:
        rows = np.argpartition(column, row_count)[:row_count]
        return rows[np.argsort(column[rows])]

    return np.array([[find_smallest(column), find_smallest(-column)] for column in points.T])


def _estimate_centers_and_scales(
    points: np.ndarray, names: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and Silverman's robust scale min(sd, IQR / 1.349)."""
    n = len(points)
    centers = []
    scales = []
    for name, column in zip(names, points.T, strict=True):
        sorted_column = np.sort(column)
        _require_no_point_mass(sorted_column, name)
        centers.append(sorted_column[n // 2])
        interquartile_range = sorted_column[3 * n // 4] - sorted_column[n // 4]
        # Dividing first prevents overflow and underflow in the squares.
        relative_std = (sorted_column / interquartile_range).std()
        scales.append(interquartile_range * min(relative_std, 1 / NORMAL_INTERQUARTILE_RANGE))
    return np.array(centers), np.array(scales)


def _require_no_point_mass(sorted_column: np.ndarray, name: str) -> None:
    """Raise `InputError` if one value holds more than `MAX_TIED_FRACTION` of the rows."""
    lag = math.ceil(MAX_TIED_FRACTION * sorted_column.size)
    tied_values = sorted_column[lag:][sorted_column[lag:] == sorted_column[:-lag]]
    if tied_values.size:
        raise InputError(
            f"Column {name!r} equals {tied_values[0]} in over {MAX_TIED_FRACTION:.0%} of the rows, "
            "so it has no density. Integrate over the other columns at each of its repeated values."
        )


def _decompose_correlation(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues, in increasing order, and eigenvectors of the correlation matrix."""
    normalized = points - points.mean(axis=0)
    normalized /= np.maximum(np.linalg.norm(normalized, axis=0), np.finfo(float).tiny)
    eigenvalues, eigenvectors = np.linalg.eigh(normalized.T @ normalized)
    return eigenvalues, eigenvectors


def _require_full_rank(points: np.ndarray, names: list[str]) -> None:
    """Raise `InputError` if the columns of `points` are linearly dependent."""
    eigenvalues, eigenvectors = _decompose_correlation(points)
    if eigenvalues[0] < SINGULAR_EIGENVALUE:
        # The columns involved are those with a non-negligible loading on the null vector.
        loadings = zip(names, eigenvectors[:, 0], strict=True)
        dependent_names = [name for name, loading in loadings if loading**2 > 1e-6]
        raise InputError(
            f"Columns {dependent_names} are linearly dependent, so the design has no volume. "
            "Drop one of them."
        )


def _needs_whitening(points: np.ndarray, values: np.ndarray, box: np.ndarray) -> bool:
    """Return whether the design has no declared face and its columns are strongly correlated.

    The correlation must also hold within the integrand's support, so that distant clusters where
    the integrand is 0 are not mistaken for correlation.
    """
    support_points = points[values != 0]
    if not np.isinf(box).all() or len(support_points) < MIN_ROWS_PER_COLUMN * len(box):
        return False
    support_eigenvalues, _ = _decompose_correlation(support_points)
    if not SINGULAR_EIGENVALUE < support_eigenvalues[0] < WHITENING_EIGENVALUE:
        return False
    eigenvalues, _ = _decompose_correlation(points)
    return bool(eigenvalues[0] < WHITENING_EIGENVALUE)


def _jitter_rounded_values(
    column: np.ndarray, faces: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Move each value uniformly within half a rounding step, since a lattice causes aliasing.

    The values stay within the two `faces`, or within their own range where a face is infinite.
    """
    levels = np.unique(column)
    half_step = np.median(np.diff(levels)) / 2
    low, high = np.where(np.isfinite(faces), faces, levels[[0, -1]])
    return rng.uniform(np.maximum(column - half_step, low), np.minimum(column + half_step, high))
