"""The specification of a result's variables, and those that several estimands share."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

BOUND_SUFFIXES = ("", "_low", "_high")
# Saved results hold positions in this tuple, so a new name goes at its end.
SURROGATE_NAMES = ("none", "expansion", "network", "process")

type Aggregation = Literal["share", "mean", "sum", "min", "max", "least", "none"]


@dataclass(frozen=True)
class VariableSpec:
    """One variable of a result.

    Attributes
    ----------
    name, long_name
        Its name, and the description that it carries as an attribute.
    dim
        Its dimension besides those of the outputs, if it has one.
    has_interval
        Whether it comes with `_low` and `_high`.
    aggregation
        How `aggregate` combines it over outputs: "share" is the variance-weighted mean with its
        interval, "least" the minimum of the values that are not NaN, and "none" gives NaN.
    integer_fill
        If not None, the variable is an integer, with this value for an output with no estimate.
    """

    name: str
    long_name: str
    _: KW_ONLY
    dim: str | None = None
    has_interval: bool = False
    aggregation: Aggregation = "mean"
    integer_fill: int | None = None

    @property
    def names(self) -> list[str]:
        """The name, followed by those of any bounds."""
        if not self.has_interval:
            return [self.name]
        return [self.name + suffix for suffix in BOUND_SUFFIXES]


def define_index_variable(name: str, long_name: str, dim: str | None = None) -> VariableSpec:
    """Define a fraction that has an interval, and is aggregated in proportion to the variance."""
    return VariableSpec(name, long_name, dim=dim, has_interval=True, aggregation="share")


def define_interval_variable(name: str, long_name: str, dim: str | None = None) -> VariableSpec:
    """Define an estimate that has an interval, and cannot be aggregated over outputs."""
    return VariableSpec(name, long_name, dim=dim, has_interval=True, aggregation="none")


TABLE_VARIABLES = (
    VariableSpec(
        "held_out_error", "mean square error on held-out rows, over the output's variance"
    ),
    VariableSpec(
        "surrogate", "the surrogate with the most weight", aggregation="max", integer_fill=0
    ),
    VariableSpec(
        "kernel_check",
        "standard errors between the estimates with and without the surrogate",
        aggregation="max",
    ),
    VariableSpec(
        "failure_code", "a value that was taken to mark a failed run", aggregation="least"
    ),
    VariableSpec(
        "far_value",
        "a repeated value that lies far from the rest, and was kept",
        aggregation="least",
    ),
    VariableSpec("n_used", "rows used", aggregation="min", integer_fill=0),
    VariableSpec(
        "n_dropped",
        "rows dropped for missing or infinite values",
        aggregation="max",
        integer_fill=0,
    ),
    VariableSpec(
        "n_outside",
        "rows left out, as the input distribution gives them no weight",
        aggregation="max",
        integer_fill=0,
    ),
    VariableSpec("n_effective", "independent rows that the table is worth", aggregation="min"),
    VariableSpec(
        "inputs_independent",
        "1 if the inputs were treated as independent",
        aggregation="min",
        integer_fill=1,
    ),
    VariableSpec(
        "failure_depends",
        "1 if the dropped rows depend on the inputs",
        aggregation="max",
        integer_fill=0,
    ),
    VariableSpec("tail_share", "share of the variance in the most extreme 1% of the rows"),
)
"""The variables of every result, which describe the table and the fit."""

COMMON_VARIABLES = (
    VariableSpec("direction", "rank correlation of the input with its main effect", dim="input"),
    define_interval_variable("output_mean", "mean of the output"),
    define_index_variable(
        "noise", "share of the output's variance that replicates prove to be noise"
    ),
    VariableSpec(
        "variance", "variance of the output, or of the event", has_interval=True, aggregation="sum"
    ),
    VariableSpec(
        "copies_output",
        "1 if the column rises and falls with the output",
        dim="input",
        aggregation="max",
        integer_fill=0,
    ),
    define_index_variable(
        "where_probability", "probability that the outputs lie in the ranges of `where`"
    ),
    *TABLE_VARIABLES,
    VariableSpec(
        "output_digest", "the first 48 bits of the SHA-256 of the output", aggregation="none"
    ),
)
"""The variables of every estimand that analyzes each output separately."""
