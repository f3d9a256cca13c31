"""The sizes below which a difference is ignored. All refer to standardized values."""

# A relative difference up to this size is the rounding error of sums in double precision.
ROUNDING_TOLERANCE = 1e-9
# Criteria are compared to this many decimals, so that rounding error does not break a tie.
COMPARISON_DECIMALS = 10
# A smaller variance is rounding error. As a floor, it keeps the indices of a constant finite.
MIN_VARIANCE = 1e-12
# A smaller fraction of an output's variance does not show in an index, which has three decimals.
NEGLIGIBLE_VARIANCE_FRACTION = 1e-4
