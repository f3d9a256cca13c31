"""The candidate kernels for cross-validation, and their matrices on evenly spaced cells."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from salib_kernel.kernels import DiscreteTriangular, Epanechnikov, Gaussian, Kernel, Nominal
from salib_kernel.smoothing.matrices import Convolution, build_convolution

# The family of each class of kernel that the option `kernel` accepts.
KERNEL_NAME_BY_TYPE: Mapping[type, str] = frozendict(
    {
        DiscreteTriangular: "triangular",
        Gaussian: "gaussian",
        Epanechnikov: "epanechnikov",
        Nominal: "nominal",
    }
)
# The kernel family for each kind of input.
DEFAULT_KERNELS = frozendict(continuous="gaussian", discrete="triangular", categorical="nominal")

# The standard deviations of the continuous kernels, in cells. Wider ones would not improve an
# index, since the variance that a narrow kernel adds is subtracted.
STANDARD_DEVIATIONS = (0.0, 0.6, 1.0, 1.6, 2.5, 4.0, 6.5, 10.0, 16.0, 26.0, 42.0)
# The approximate ratio of consecutive standard deviations.
BANDWIDTH_RATIO = 1.6
# The bandwidths of the triangular kernels with the shortest arm. Longer arms have the last.
TRIANGULAR_BANDWIDTHS = (0.1, 0.3, 1.0)
# The longest triangular arm on a grid, in cells.
MAX_GRID_ARM = 16
# The nominal bandwidths, as fractions of the one that pools all levels.
NOMINAL_FRACTIONS = (0.0, 0.03, 0.1, 0.25, 0.5, 0.9)
# The width, in standard deviations, of the uniform kernel that averages as many rows as a Gaussian.
GAUSSIAN_SPAN = 3.5
# The half-width of the Epanechnikov kernel of unit variance.
EPANECHNIKOV_HALF_WIDTH = 5**0.5


class KernelCandidates(NamedTuple):
    """Kernels from narrow to wide.

    Attributes
    ----------
    bandwidths
        The bandwidth of each, in cells for a Gaussian or Epanechnikov kernel.
    kernels
        The matrix of each.
    """

    bandwidths: tuple[float, ...]
    kernels: tuple[Convolution, ...]


@lru_cache(maxsize=256)
def list_kernel_candidates(
    family: str,
    cell_count: int,
    is_mirrored: bool,
    fixed_bandwidth: float | None = None,
    arm: int = 1,
    span: float = 0,
) -> KernelCandidates:
    """List the kernels of one family that suit an axis.

    Parameters
    ----------
    family
        "triangular", "nominal", "gaussian" or "epanechnikov".
    cell_count
        The number of cells on the axis.
    is_mirrored
        Whether the kernels are reflected at both ends of the axis.
    fixed_bandwidth
        If given, the only candidate has this bandwidth.
    arm
        The arm of a triangular kernel with `fixed_bandwidth`.
    span
        The minimum number of cells over which an ordered kernel must average. If none does, the
        widest is the only candidate.
    """
    kernels: Sequence[Kernel | None]
    if fixed_bandwidth is not None:
        kernels = [build_kernel(family, fixed_bandwidth, cell_count, arm)]
    elif family == "triangular":
        usable = list_triangular_kernels(1, min(cell_count - 1, MAX_GRID_ARM))
        kernels = [kernel for kernel in usable if 2 * kernel.arm + 1 >= span] or usable[-1:]
    elif family == "nominal":
        kernels = list_nominal_kernels(cell_count)
    else:
        usable_stds = [std for std in STANDARD_DEVIATIONS if std <= cell_count / 2]
        wide_stds = [std for std in usable_stds if max(GAUSSIAN_SPAN * std, 1) >= span]
        kernels = list_radial_kernels(family, wide_stds or usable_stds[-1:])
    return KernelCandidates(
        bandwidths=list_bandwidths(kernels),
        kernels=tuple(build_convolution(kernel, cell_count, is_mirrored) for kernel in kernels),
    )


def build_kernel(
    family: str, bandwidth: float, level_count: int = 0, arm: int = 1
) -> Kernel | None:
    """Return the kernel of `family` with this `bandwidth`. None is a continuous one's point mass.

    A nominal bandwidth is capped at the one that pools all `level_count` levels. Only a triangular
    kernel has an `arm`.
    """
    if family == "triangular":
        return DiscreteTriangular(arm, bandwidth)
    if family == "nominal":
        return Nominal(level_count, min(bandwidth, 1 - 1 / level_count))
    kernel_type = Gaussian if family == "gaussian" else Epanechnikov
    return kernel_type(bandwidth) if bandwidth else None


def list_triangular_kernels(min_arm: int, max_arm: int) -> list[DiscreteTriangular]:
    """Return the point mass, the kernels with `min_arm`, and arms that double up to `max_arm`."""
    kernels = [DiscreteTriangular(0, 0.0)]
    if min_arm <= max_arm:
        kernels += [DiscreteTriangular(min_arm, bandwidth) for bandwidth in TRIANGULAR_BANDWIDTHS]
    arm = 2 * min_arm
    while 0 < arm <= max_arm:
        kernels.append(DiscreteTriangular(arm, TRIANGULAR_BANDWIDTHS[-1]))
        arm *= 2
    return kernels


def list_nominal_kernels(level_count: int) -> list[Kernel | None]:
    """Return the nominal kernels on `level_count` levels, the point mass first."""
    max_bandwidth = 1 - 1 / level_count
    return [Nominal(level_count, fraction * max_bandwidth) for fraction in NOMINAL_FRACTIONS]


def list_radial_kernels(family: str, stds: Sequence[float]) -> list[Kernel | None]:
    """Return the Gaussian or Epanechnikov kernels with the standard deviations `stds`."""
    bandwidth_per_std = 1.0 if family == "gaussian" else EPANECHNIKOV_HALF_WIDTH
    return [build_kernel(family, std * bandwidth_per_std) for std in stds]


def list_bandwidths(kernels: Sequence[Kernel | None]) -> tuple[float, ...]:
    """Return the bandwidth of each of `kernels`, with 0 for None."""
    return tuple(0.0 if kernel is None else kernel.bandwidth for kernel in kernels)
