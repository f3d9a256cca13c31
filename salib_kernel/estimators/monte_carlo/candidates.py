"""The candidates that rejection sampling accepts, and the coupling of two such samples."""

from dataclasses import dataclass

import numpy as np

from salib_kernel.inference.estimates import ReplicateValues

# The accepted points of the pilot sample, whose candidates every replicate reuses.
PILOT_SAMPLE_SIZE = 1 << 10


@dataclass(frozen=True, eq=False)
class RejectionSample:
    """The candidates that at least one function accepts.

    Attributes
    ----------
    candidate_count
        The number of candidates that were tested.
    candidate_indices
        Shape (points,). The position of each point among them, in increasing order.
    points
        Shape (inputs, points).
    is_accepted
        Shape (functions, points). The functions are the point estimate, or the joint replicates.
    """

    candidate_count: int
    candidate_indices: np.ndarray
    points: np.ndarray
    is_accepted: np.ndarray

    @property
    def acceptance_rates(self) -> ReplicateValues:
        """The "probability" of the region under each function, with shape (1, functions)."""
        return {"probability": self.is_accepted.sum(axis=1)[None] / self.candidate_count}


def couple_samples(
    pilot: RejectionSample, replicate: RejectionSample, function_index: int
) -> np.ndarray:
    """Sample the points that one function accepts, with as many as possible shared with `pilot`.

    This is the maximal coupling of the uniform distributions on the pilot's accepted candidates A
    and the function's accepted candidates B. With r = |A| / |B|, a candidate of A that is also in B
    keeps its position with probability min(1, r). Every other position is drawn from B with
    probabilities proportional to max(r - 1[in A], 0). An estimate then differs between the two
    samples only as much as the regions do.

    Parameters
    ----------
    pilot, replicate
        Samples from the same uniform numbers.
    function_index
        The function of `replicate` that defines B.

    Returns
    -------
    ndarray of shape (inputs, points)
        At most `PILOT_SAMPLE_SIZE` points. They are those of `pilot` if B is empty.
    """
    accepted = np.flatnonzero(replicate.is_accepted[function_index])
    if not accepted.size:
        return pilot.points[:, :PILOT_SAMPLE_SIZE]
    candidates_a = pilot.candidate_indices
    candidates_b = replicate.candidate_indices[accepted]
    size_ratio = candidates_a.size / candidates_b.size

    rng = np.random.default_rng(0)
    positions_in_b = np.searchsorted(candidates_b, candidates_a).clip(max=candidates_b.size - 1)
    is_shared = candidates_b[positions_in_b] == candidates_a
    is_redrawn = ~is_shared | (rng.random(candidates_a.size) > size_ratio)
    if is_redrawn.any():
        is_in_a = np.isin(candidates_b, candidates_a)
        residual_mass = np.where(is_in_a, max(size_ratio - 1, 0), size_ratio)
        positions_in_b[is_redrawn] = rng.choice(
            candidates_b.size, is_redrawn.sum(), p=residual_mass / residual_mass.sum()
        )
    return replicate.points[:, accepted[positions_in_b[:PILOT_SAMPLE_SIZE]]]
