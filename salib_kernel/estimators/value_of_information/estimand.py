"""The estimand of `value_of_information`: the best option, and what further knowledge is worth."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from salib_kernel.data.standardization import standardize_outputs
from salib_kernel.errors import (
    Caution,
    InputError,
    format_names,
    require_distinct_names,
    suggest_close_match,
)
from salib_kernel.estimators.estimand import Estimand, InputGroups, ResultStream, ResultValues
from salib_kernel.estimators.summaries import name_interval, report_fit
from salib_kernel.estimators.value_of_information.estimator import estimate_decision_values
from salib_kernel.estimators.value_of_information.model import FittedBenefits
from salib_kernel.estimators.value_of_information.row_evidence import check_decision_values
from salib_kernel.estimators.variables import (
    TABLE_VARIABLES,
    VariableSpec,
    define_interval_variable,
)
from salib_kernel.inference.intervals import Interval, compute_critical_value
from salib_kernel.input_model.options import validate_choice
from salib_kernel.surrogates.benefits import BenefitModel


@dataclass(frozen=True, kw_only=True)
class ValueOfInformation(Estimand[FittedBenefits]):
    """A decision among `options`. Its outputs are the cases, such as prices, and not the options.

    `sets` and `minimize` are keywords of `salib_kernel.value_of_information`.
    """

    name = "choice"
    function_name = "value_of_information"
    ranking_variables = ()
    variables = (
        define_interval_variable("expected", "mean benefit, or cost", "option"),
        define_interval_variable(
            "shortfall", "distance from the mean of the best option", "option"
        ),
        define_interval_variable("chance_best", "probability of turning out best", "option"),
        define_interval_variable("evpi", "expected value of knowing the outcome"),
        define_interval_variable("evppi", "expected value of learning an input or a set", "learn"),
        VariableSpec("output_digest", "the first 48 bits of the output's SHA-256", dim="option"),
        *TABLE_VARIABLES,
    )

    sets: Mapping[str, Sequence[str]] | None = None
    minimize: bool = False
    options: Sequence[Any] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_validated(minimize=validate_choice("minimize", self.minimize, (False, True)))
        if self.sets is None:
            return
        if not isinstance(self.sets, Mapping):
            raise InputError('sets must map a name to each set, as in sets={"survey": ["a", "b"]}.')
        require_distinct_names(map(str, self.sets), "sets")
        self._set_validated(
            sets={str(name): _validate_set(name, members) for name, members in self.sets.items()}
        )

    def compute(
        self, model: FittedBenefits, inputs: InputGroups, thresholds: np.ndarray
    ) -> ResultStream:
        """Compare the options in every case of `model`."""
        benefits = model.benefits
        observed_sets = self.list_observed_columns(inputs)
        column_names = [surrogate_input.column.name for surrogate_input in benefits.target.inputs]
        input_sets = [
            [index for index, name in enumerate(column_names) if name in columns]
            for columns in observed_sets
        ]
        sign = -1.0 if self.minimize else 1.0
        estimates = estimate_decision_values(benefits, sign, input_sets)
        checked = check_decision_values(estimates, model, sign)
        critical_value = max(
            compute_critical_value(component.fit.training.design, self.conf_level)
            for component in benefits.components
        )
        intervals = {
            name: estimate.compute_interval(critical_value)
            for name, estimate in checked.estimates.items()
        }
        evppi, evpi = _constrain_information_values(intervals["information_value"], observed_sets)
        values = {
            **name_interval("expected", intervals["expected"].multiply_by(sign)),
            **name_interval("shortfall", _constrain_shortfalls(intervals["shortfall"])),
            **name_interval("chance_best", _normalize_probabilities(intervals["chance_best"])),
            **name_interval("evpi", evpi),
            **name_interval("evppi", evppi),
            "kernel_check": checked.score,
            **_report_contrast_error(benefits),
            **_report_tail_fraction(model),
        }
        yield np.arange(thresholds.size), values

    def list_observed_columns(self, inputs: InputGroups) -> list[set[str]]:
        """Return the columns that are observed for each label of the dimension `learn`.

        A member of `sets` may name a reported input or a single column.
        """
        input_names = list(inputs)
        columns_by_name = {name: set(columns) for name, columns in inputs.items()}
        for columns in inputs.values():
            for column in columns:
                columns_by_name.setdefault(column, set()).add(column)
        observed_sets = [set(columns) for columns in inputs.values()]
        for set_name, members in (self.sets or {}).items():
            if set_name in inputs:
                raise InputError(f"The set {set_name!r} has the name of an input. Rename the set.")
            for member in members:
                if member not in columns_by_name:
                    raise InputError(
                        f"The set {set_name!r} names {member!r}, which is not an input."
                        f"{suggest_close_match(member, columns_by_name)} The inputs are "
                        f"{format_names(input_names)}."
                    )
            observed_sets.append({*columns_by_name[member] for member in members})
        return observed_sets

    def build_coordinates(self, input_names: Sequence[str]) -> dict[str, Any]:
        return {"option": list(self.options), "learn": [*input_names, *(self.sets or ())]}

    def build_attributes(self, input_names: Sequence[str]) -> dict[str, Any]:
        return super().build_attributes(input_names) | {"minimize": int(self.minimize)}

    def list_model_cautions(self, model: FittedBenefits) -> list[Caution]:
        cautions = []
        if not model.is_paired:
            cautions.append(
                Caution(
                    "options_unpaired",
                    "The options were not all run on the same scenarios. Each was fitted alone, "
                    "and any noise is taken to be independent from one option to another.",
                    "Running every option on every scenario compares them more precisely.",
                )
            )
        if model.unbalanced_columns:
            cautions.append(
                Caution(
                    "options_apart",
                    "The options were run at different values of "
                    f"{format_names(model.unbalanced_columns)}. They are compared over the values "
                    "of all, so each is extrapolated to where the others were run.",
                )
            )
        return cautions


def _validate_set(name: object, members: Any) -> list[str]:
    """Return the `members` of the set `name` as a list of names. One name may stand alone."""
    if isinstance(members, str) or not isinstance(members, Iterable):
        members = [members]
    member_names = [str(member) for member in members]
    if not member_names:
        raise InputError(f"The set {name!r} is empty. Name the inputs that it would measure.")
    return member_names


def _constrain_shortfalls(shortfall: Interval) -> Interval:
    """Measure the shortfalls, of shape (options, cases), from the option that is estimated best.

    That option may itself fall short by as much as any other may be ahead of it.
    """
    smallest = shortfall.estimate.min(axis=0)
    estimate, lower, upper = shortfall.apply_function(lambda values: values - smallest)
    is_best = np.arange(len(estimate))[:, None] == estimate.argmin(axis=0)
    largest_lead = -np.where(is_best, 0, lower).min(axis=0)
    interval = Interval(estimate, lower, np.where(is_best, largest_lead, upper))
    return interval.apply_function(lambda values: values.clip(0) + 0.0)  # the sum turns -0 into 0


def _normalize_probabilities(probabilities: Interval) -> Interval:
    """Make the `probabilities`, of shape (options, cases), sum to 1 over the options."""
    estimate = probabilities.estimate / probabilities.estimate.sum(axis=0)
    return probabilities._replace(estimate=estimate).include_estimate()


def _constrain_information_values(
    values: Interval, observed_sets: Sequence[set[str]]
) -> tuple[Interval, Interval]:
    """Return EVPPI and EVPI, such that observing more is never worth less.

    `values` has shape (sets + 1, cases), with EVPI in its last row.
    """
    values = values.apply_function(np.copy)
    for position, columns in enumerate(observed_sets):
        subsets = [index for index, other in enumerate(observed_sets) if other <= columns]
        for array in values:
            array[position] = array[subsets].max(axis=0)
    evpi = Interval(values.estimate.max(axis=0), values.lower.max(axis=0), values.upper[-1])
    evpi = evpi.include_estimate()
    evppi = Interval(*map(np.minimum, values.select_entries(slice(-1)), evpi, strict=True))
    return evppi, evpi


def _report_contrast_error(benefits: BenefitModel) -> ResultValues:
    """Return the fit error, averaged over the components by their weight in the contrasts."""
    components = benefits.components
    weights = np.array([(component.contrast**2).sum(axis=1) for component in components])
    errors = np.array([component.fit.cv_mse[component.column] for component in components])
    leading_component = components[weights.sum(axis=1).argmax()]
    return report_fit(leading_component.fit, errors @ weights / (weights.sum(axis=0) + 1e-300))


def _report_tail_fraction(model: FittedBenefits) -> ResultValues:
    """Return the largest `tail_share` of any option's difference from the first, if paired."""
    if not model.is_paired:
        return {}
    observed = model.observed
    differences = (observed - observed[..., :1]).reshape(len(observed), -1)
    fractions = standardize_outputs(differences, model.design).tail_fraction
    return {"tail_share": np.fmax.reduce(fractions.reshape(observed.shape[1:]), axis=1)}
