"""The cautions that follow from the inputs and the options, whatever the outputs are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from salib_kernel.errors import MAX_NAMES_SHOWN, Caution, format_names
from salib_kernel.input_model.design_detection import MORRIS, ONE_AT_A_TIME
from salib_kernel.input_model.diagnostics import InputDiagnostics
from salib_kernel.input_model.options import Options
from salib_kernel.input_model.table import InputTable
from salib_kernel.results.metadata import list_ungrouped_dependent_sets

_DECLARATION_REMEDY = 'If the declaration is wrong, correct it or pass law="sample".'
# By each field of `InputDiagnostics` that lists columns, the caution in which they replace {names}.
COLUMN_CAUTIONS = frozendict(
    pooled_columns=Caution(
        "levels_pooled",
        "{names}: has more levels than can be told apart, and the rarer ones are pooled, so its "
        "indices may be too low.",
        "Merge its levels, or describe them by numbers.",
    ),
    rejected_bounds=Caution(
        "law_not_followed",
        "The values of {names} do not follow the uniform distribution that their bounds suggest, "
        "so the indices refer to an estimated one.",
        "Correct the bounds, or keep that distribution by naming it in problem['dists'].",
    ),
    mismatched_marginals=Caution(
        "rows_differ_from_law",
        "The values of {names} do not follow the declared distribution. The indices refer to the "
        "declared one all the same.",
        _DECLARATION_REMEDY,
    ),
    mismatched_correlations=Caution(
        "rows_differ_from_correlation",
        "The values of {names} do not follow the declared correlations. The indices refer to the "
        "declared ones all the same.",
        _DECLARATION_REMEDY,
    ),
    determined_columns=Caution(
        "determined_column",
        "The other columns determine {names}. Such a column is often a second output of the model, "
        "which takes credit from the true inputs.",
        "If it is one, or is computed from the inputs, leave it out.",
    ),
    few_level_columns=Caution(
        "few_levels",
        "The design ran {names} at few values. The estimates assume a smooth curve through those, "
        "and the intervals are widened for what may lie between.",
        "Runs at other values would narrow them.",
    ),
    missingness_predictors=Caution(
        "failure_depends",
        "Whether a row was dropped depends on {names}. The indices describe the surviving runs "
        "only, not the design that was run.",
    ),
    selection_dependent_columns=Caution(
        "kept_for_output",
        "The rows seem to have been kept for their output, which ties {names} to each other. The "
        "indices describe the kept runs only.",
        "To analyse the whole model, give every run, or declare the distributions and pass "
        'law="declared".',
    ),
)


def list_input_cautions(
    table: InputTable, options: Options, diagnostics: Sequence[InputDiagnostics]
) -> list[Caution]:
    """List the cautions on the inputs, in the order in which a result reports them.

    Parameters
    ----------
    table
        The inputs and their declarations.
    options
        The options of the analysis.
    diagnostics
        One entry for each batch of outputs, since batches may use different rows. Most checks
        take the union over the batches, and the others read only the first.
    """
    return [
        *_check_identifiers(diagnostics[0]),
        *_check_columns(diagnostics, "pooled_columns", "rejected_bounds"),
        *_check_retained_declarations(options, diagnostics),
        *_check_compositions(diagnostics[0]),
        *_check_columns(diagnostics, "determined_columns"),
        *_check_design(diagnostics),
        *_check_ignored_declarations(table, options, diagnostics),
        *_check_columns(diagnostics, "missingness_predictors", "selection_dependent_columns"),
        *_check_dependence(table, diagnostics),
        *_check_confounding(diagnostics[0]),
    ]


def _check_columns(diagnostics: Sequence[InputDiagnostics], *fields: str) -> Iterator[Caution]:
    """Report the columns that any batch lists in each of the `fields` of `COLUMN_CAUTIONS`."""
    for field in fields:
        names = list(dict.fromkeys(name for batch in diagnostics for name in getattr(batch, field)))
        if names:
            caution = COLUMN_CAUTIONS[field]
            yield replace(caution, finding=caution.finding.format(names=format_names(names)))


def _check_identifiers(diagnostics: InputDiagnostics) -> Iterator[Caution]:
    """Report the columns that only identify the runs."""
    identifiers = [name for name, kind in diagnostics.kinds.items() if kind == "identifier"]
    if identifiers:
        yield Caution(
            "label_column",
            f"{format_names(identifiers)}: names or numbers the runs, so it is taken as a label "
            "and scores 0.",
            "If it is an input, give its kind in problem['kinds'].",
        )


def _check_retained_declarations(
    options: Options, diagnostics: Sequence[InputDiagnostics]
) -> Iterator[Caution]:
    """Report the declarations that `law="auto"` retains although the rows do not follow them."""
    if options.law != "auto":
        return
    random_row_count = diagnostics[0].random_sample_row_count
    if random_row_count is not None:
        yield Caution(
            "later_rows_chosen",
            f"About the first {random_row_count} rows follow the declared distributions, and the "
            "later ones seem to have been chosen adaptively. All rows are fitted, but only the "
            "first are used to estimate the input distribution.",
        )
    yield from _check_columns(diagnostics, "mismatched_marginals", "mismatched_correlations")


def _check_compositions(diagnostics: InputDiagnostics) -> Iterator[Caution]:
    """Report compositional inputs."""
    for names in diagnostics.compositional_sets:
        yield Caution(
            "shares",
            f"{format_names(names)} are shares of a whole: their sum is the same in every row. "
            "Each is fixed by the others, so its total is 0, and its first-order index includes "
            "what the others give up as it grows.",
            "Rank them by shapley, or make them one group in problem['groups'].",
        )


def _check_design(diagnostics: Sequence[InputDiagnostics]) -> Iterator[Caution]:
    """Report serially correlated rows, and the limitations of an experimental design."""
    first_batch = diagnostics[0]
    if any(batch.is_chain for batch in diagnostics):
        yield Caution(
            "chain",
            "Consecutive rows are alike, as in a Markov chain or an optimiser's path, so each run "
            "of them counts as one. The indices refer to the region that the rows visit.",
        )
    if first_batch.design_name == ONE_AT_A_TIME:
        yield Caution(
            "one_at_a_time",
            "The rows move some inputs one at a time, or in separate groups, so they cannot show "
            "how those act together. The estimates assume no interaction that the rows do not "
            "show, and the intervals allow for one.",
            "Add runs that vary all inputs at once, such as a Latin hypercube.",
        )
    yield from _check_columns(diagnostics, "few_level_columns")
    undeclared_columns = [
        name
        for name, source in first_batch.distribution_sources.items()
        if name in first_batch.factor_names and source == "sample"
    ]
    if first_batch.design_name in (MORRIS, ONE_AT_A_TIME) and undeclared_columns:
        yield Caution(
            "design_without_law",
            "The rows are a design, and no distribution is declared for "
            f"{format_names(undeclared_columns)}. The indices refer to the values that were run, "
            "which count as equally likely.",
            "Declare the distributions by their bounds and dists.",
        )


def _check_ignored_declarations(
    table: InputTable, options: Options, diagnostics: Sequence[InputDiagnostics]
) -> Iterator[Caution]:
    """Report the discrete columns whose declarations `law="declared"` could not use."""
    if options.law != "declared":
        return
    first_batch = diagnostics[0]
    already_reported = {*batch.rejected_bounds for batch in diagnostics}
    already_reported.update(first_batch.missingness_predictors)
    ignored_columns = [
        variable.name
        for variable in table.variables
        if variable.declaration.has_distribution
        and first_batch.distribution_sources[variable.name] == "sample"
        and first_batch.kinds[variable.name] in ("discrete", "categorical")
        and variable.name not in already_reported
    ]
    if ignored_columns:
        yield Caution(
            "law_ignored",
            f"Bounds alone give no distribution to the levels of {format_names(ignored_columns)}, "
            "so it was estimated from the rows.",
            "Give the probability of each level in problem['dists'], or name the input in "
            "problem['kinds'].",
        )


def _check_dependence(
    table: InputTable, diagnostics: Sequence[InputDiagnostics]
) -> Iterator[Caution]:
    """Report the sets of dependent columns that span more than one group."""
    dependent_sets = list_ungrouped_dependent_sets(table, diagnostics)
    if dependent_sets:
        listing = "; ".join(format_names(names) for names in dependent_sets[:MAX_NAMES_SHOWN])
        yield Caution(
            "dependent_inputs",
            f"These inputs depend on each other: {listing}. Indices refer to their joint "
            "distribution: a first-order index includes what dependent inputs explain, a total "
            "index excludes it, and interactions may be negative.",
            "Consider making each set one group in problem['groups'].",
        )


def _check_confounding(diagnostics: InputDiagnostics) -> Iterator[Caution]:
    """Report two-factor interactions that are aliased with each other."""
    pairs = diagnostics.confounded_pairs
    if pairs:
        interaction, alias = pairs[0]
        yield Caution(
            "confounded",
            f"The design cannot tell {len(pairs)} pairs of interactions apart, such as "
            f"{format_names(interaction)} from {format_names(alias)}. Either could hold the "
            "variance given to the other, which moves the totals too.",
            "Add runs that vary them separately.",
        )
