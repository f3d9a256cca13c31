r"""The search for boxes: peeling as in PRIM (Friedman and Fisher, 1999), then coordinate ascent.

With the conditional probability :math:`\pi(x)` of the event, a box B with k finite bounds scores

.. math:: G_\lambda(B) = d^k \, E[1_B(X) (\pi(X) - \lambda)], \qquad d = 0.97

So it grows while the slab that it gains has a density above :math:`\lambda`. The box with the
largest coverage at a given mean density would instead pad a sharp boundary with safe points.
:math:`\lambda` is raised until the mean density suffices. The points of the box are then removed,
and the search is repeated on the others.
"""

import numpy as np

from salib_kernel.estimators.regions.boxes import BinnedBox, BinnedInput, BinnedSample

# The fraction of a box's mass that one step peels off. It is within the range that PRIM advises.
PEELING_FRACTION = 0.1
# The factor d: a bound must add 3% to the gain, or the box is simpler without it.
BOUND_DISCOUNT = 0.97
# A reader cannot picture a box in more inputs.
MAX_RESTRICTED_INPUTS = 5
# A box must hold this fraction of the event, besides what earlier boxes hold.
MIN_ADDED_COVERAGE = 0.05
# A box concentrates an event if it multiplies its probability by this, or divides that of the
# complement by this.
MIN_RISK_RATIO = 1.5
# The first lambda, over the required density. For the default of 0.8 it gives the Bayes classifier.
FIRST_CUTOFF_RATIO = 0.625
CUTOFF_COUNT = 6
# The search aims this fraction of the way above the required density, towards 0 or 1 whichever is
# nearer, so that the estimate on other points reaches it too.
DENSITY_MARGIN = 0.05
# Coordinate ascent converges in two or three sweeps. The limit guards against rounding errors.
MAX_SWEEP_COUNT = 8


def search_boxes(sample: BinnedSample, max_box_count: int, min_density: float) -> list[BinnedBox]:
    """Return up to `max_box_count` boxes in which the event has a density of `min_density` or more.

    They are in the order of discovery, and may overlap.
    """
    probability = sample.event_weights.sum() / sample.weights.sum()
    target_density = max(
        min_density + DENSITY_MARGIN * min(min_density, 1 - min_density),
        min(MIN_RISK_RATIO * probability, 1 - (1 - probability) / MIN_RISK_RATIO),
    )
    first_cutoff = max(min(FIRST_CUTOFF_RATIO * min_density, 0.5), probability)
    cutoffs = np.linspace(first_cutoff, target_density, CUTOFF_COUNT)

    boxes: list[BinnedBox] = []
    remaining = sample
    while len(boxes) < max_box_count:
        box = _find_next_box(sample, remaining, cutoffs)
        if box is None:
            break
        boxes.append(box)
        remaining = remaining.remove_points(box)
    return boxes


def _find_next_box(
    sample: BinnedSample, remaining: BinnedSample, cutoffs: np.ndarray
) -> BinnedBox | None:
    """Return the best box of `remaining` at the first of `cutoffs` that makes it dense enough.

    Its density must reach the last cutoff both in `remaining` and in the whole `sample`.
    """
    min_event_mass = MIN_ADDED_COVERAGE * sample.event_weights.sum()
    start = _peel_box(remaining, min_event_mass / 2)
    start_mass, start_event_mass = remaining.compute_masses(start)
    for cutoff in cutoffs[cutoffs * start_mass < start_event_mass]:
        gains = remaining.event_weights - cutoff * remaining.weights
        box = _optimize_box(remaining, gains, start)
        masses, event_masses = np.transpose(
            [remaining.compute_masses(box), sample.compute_masses(box)]
        )
        is_dense = (event_masses >= cutoffs[-1] * masses).all()
        if box and is_dense and event_masses[0] >= min_event_mass:
            return box
    return None


def _peel_box(sample: BinnedSample, min_event_mass: float) -> BinnedBox:
    """Remove the slab with the lowest density, until less than `min_event_mass` would be left."""
    box: BinnedBox = {}
    points = np.flatnonzero(sample.weights)
    while True:
        candidates = [
            (density, index, is_peeled)
            for index, binned in sample.inputs.items()
            for density, is_peeled in _list_slabs(sample, binned, points)
        ]
        if not candidates:
            break
        _, index, is_peeled = min(candidates, key=lambda candidate: candidate[0])
        points = points[~is_peeled[sample.inputs[index].bins[points]]]
        if sample.event_weights[points].sum() <= min_event_mass:
            break
        box = box | {index: box.get(index, True) & ~is_peeled}
    return box


def _list_slabs(
    sample: BinnedSample, binned: BinnedInput, points: np.ndarray
) -> list[tuple[float, np.ndarray]]:
    """List the density and the bins of each slab of `points` that one input could peel off.

    A slab is the fewest bins that hold `PEELING_FRACTION` of the mass, and leaves some mass. They
    lie at either end of a numeric input, and are the least dense levels of a categorical one.
    """
    masses = binned.sum_by_bin(sample.weights, points)
    event_masses = binned.sum_by_bin(sample.event_weights, points)
    if binned.is_categorical:
        orders = [np.argsort(event_masses / (masses + 1e-300), kind="stable")]
    else:
        orders = [np.arange(binned.bin_count), np.arange(binned.bin_count)[::-1]]
    slabs = []
    for order in orders:
        cumulative_masses = masses[order].cumsum()
        last = np.searchsorted(cumulative_masses, PEELING_FRACTION * cumulative_masses[-1])
        last = min(last, np.searchsorted(cumulative_masses, cumulative_masses[-1]) - 1)
        if last >= 0 and cumulative_masses[last] > 0:
            is_peeled = np.zeros(binned.bin_count, bool)
            is_peeled[order[: last + 1]] = True
            slabs.append((event_masses @ is_peeled / cumulative_masses[last], is_peeled))
    return slabs


def _optimize_box(sample: BinnedSample, gains: np.ndarray, start: BinnedBox) -> BinnedBox:
    """Maximize the score from `start`, then release the weakest inputs until few enough remain."""
    box = _ascend_coordinates(sample, gains, start, list(sample.inputs))
    while len(box) > MAX_RESTRICTED_INPUTS:
        simpler_boxes = [{i: box[i] for i in box if i != released} for released in box]
        box = max(simpler_boxes, key=lambda candidate: _score_box(sample, gains, candidate))
        box = _ascend_coordinates(sample, gains, box, list(box))
    return box


def _ascend_coordinates(
    sample: BinnedSample, gains: np.ndarray, start: BinnedBox, input_indices: list[int]
) -> BinnedBox:
    """Give each of `input_indices` in turn its best restriction, until none changes."""
    box = dict(start)
    violation_counts = sample.count_violations(box)
    for _ in range(MAX_SWEEP_COUNT):
        has_changed = False
        for index in input_indices:
            binned = sample.inputs[index]
            was_allowed = box.pop(index, np.ones(binned.bin_count, bool))
            violation_counts -= ~was_allowed[binned.bins]
            bin_gains = binned.sum_by_bin(gains, np.flatnonzero(violation_counts == 0))
            is_allowed = _select_bins(binned, bin_gains) if bin_gains.max() > 0 else was_allowed
            violation_counts += ~is_allowed[binned.bins]
            has_changed |= not np.array_equal(is_allowed, was_allowed)
            if not is_allowed.all():
                box[index] = is_allowed
        if not has_changed:
            break
    return box


def _select_bins(binned: BinnedInput, bin_gains: np.ndarray) -> np.ndarray:
    """Return the set of levels, or the range of bins, that has the largest discounted gain."""
    positions = np.arange(binned.bin_count)
    candidates = [positions >= 0]
    if binned.is_categorical:
        candidates.append(bin_gains > 0)
    else:
        cumulative = np.r_[0, bin_gains.cumsum()]
        stop = (cumulative - np.minimum.accumulate(cumulative)).argmax()
        candidates += [
            positions >= cumulative[:-1].argmin(),
            positions <= cumulative[1:].argmax(),
            (cumulative[:stop].argmin() <= positions) & (positions < stop),
        ]
    return max(
        candidates,
        key=lambda bins: bin_gains @ bins * BOUND_DISCOUNT ** binned.count_bounds(bins),
    )


def _score_box(sample: BinnedSample, gains: np.ndarray, box: BinnedBox) -> float:
    """Return the sum of the points' `gains` in `box`, discounted for each bound."""
    bound_count = sum(sample.inputs[index].count_bounds(bins) for index, bins in box.items())
    return float(gains @ (sample.count_violations(box) == 0)) * BOUND_DISCOUNT**bound_count
