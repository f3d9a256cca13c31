"""The selection of the report's plots, with their titles and captions."""

from collections.abc import Hashable, Sequence
from functools import partial

import pandas as pd
import xarray as xr
lazy from matplotlib.axes import Axes

from salib_kernel.api.aggregate import aggregate
from salib_kernel.plots import (
    curves,
    decisions,
    effects,
    index_bars,
    index_maps,
    interaction_map,
    panels,
    style,
    thresholds,
)
from salib_kernel.plots.runs import compute_convergence
from salib_kernel.report import decision, provenance
from salib_kernel.report.formatting import format_upper_percent, join_names
from salib_kernel.report.images import (
    DrawFunction,
    Image,
    render_grid,
    render_plot,
)
from salib_kernel.report.plot_data import PlotData, build_event
from salib_kernel.report.sections import Section
from salib_kernel.report.significance import select_significant_interactions
from salib_kernel.results.ranking import (
    are_independent,
    build_interaction_table,
    get_interval,
    get_output_dims,
    get_ranking_measure,
    has_sobol_terms,
)
from salib_kernel.results.titles import (
    describe_result_event,
    format_title,
    format_with_units,
    get_title_attribute,
)


def render_decision_images(dataset: xr.Dataset) -> list[Image]:
    """Render the EVPPI bars, after the curves along the cases if these have one dimension."""
    case, location = decision.select_max_evpi_case(dataset)
    dims = decision.list_varying_dims(dataset)
    images = []
    if len(dims) == 1:
        acceptability_image = render_plot(
            f"The best option along {dims[0]}",
            "Each curve is one option's probability of being best. Choose by the rings, which "
            "mark the option that is best on average.",
            partial(decisions.acceptability, dataset),
        )
        value_image = render_plot(
            f"The value of information along {dims[0]}",
            "The value peaks where the best option changes. Bands show the intervals.",
            partial(decisions.value_curves, dataset),
        )
        images = [acceptability_image, value_image]
    bar_count = min(dataset.sizes["learn"], index_bars.DEFAULT_BAR_COUNT)
    evppi_image = render_plot(
        f"What is worth learning where {location}" if location else "What is worth learning",
        "Each bar is what it would gain, on average, to learn this exactly before choosing. Values "
        "do not add up: inputs learned together may be worth more or less than their sum.",
        partial(decisions.evppi, case),
        index_bars.compute_bar_figure_size(bar_count),
    )
    return [*images, evppi_image]


def render_series_images(level_sections: Sequence[Section]) -> list[Image]:
    """Render the mean and any exceedance probability of a 1-D series, one line for each level."""
    series_by_level = {
        str(section.level): section.series
        for section in level_sections
        if section.series is not None
    }
    if not series_by_level:
        return []
    first_series = next(iter(series_by_level.values()))
    dims = get_output_dims(first_series)
    if len(dims) > 1:
        return []
    drawn_series = dict(list(series_by_level.items())[: curves.DEFAULT_CURVE_COUNT])
    caption = "Bands or bars show the intervals."
    if len(drawn_series) < len(series_by_level):
        caption += f" These are the first {len(drawn_series)} of {len(series_by_level)} levels."
    images = []
    for statistic, label in _label_statistics(first_series).items():
        draw = partial(curves.draw_output_statistic, drawn_series, statistic, label)
        images.append(render_plot(f"{label} along {dims[0]}", caption, draw))
    return images


def render_histogram(plot_data: PlotData, output_name: str | None) -> Image:
    """Render the histogram of the output."""
    y = pd.Series(plot_data.runs.output, name=output_name)
    return render_plot(
        "The output",
        "The bars count the runs, without weights. A shaded band is the interval of its line.",
        partial(thresholds.histogram, plot_data.dataset, y),
        thresholds.HISTOGRAM_FIGURE_SIZE,
    )


def render_index_bars(dataset: xr.Dataset) -> Image:
    """Render the bar chart of one output's indices."""
    if not has_sobol_terms(dataset):
        caption = "Each index is 0 for an input that tells nothing about the output."
    elif are_independent(dataset):
        caption = "The total Sobol' index adds an input's interactions to its first-order index."
    else:
        caption = (
            "With dependent inputs, the first-order index includes what an input has in common "
            "with the others, and the total index excludes it. The Shapley effect divides it."
        )
    bar_count = min(dataset.sizes["input"], index_bars.DEFAULT_BAR_COUNT)
    size = index_bars.compute_bar_figure_size(bar_count)
    return render_plot("Ranked indices", caption, partial(index_bars.indices, dataset), size)


def render_index_details(section: Section) -> list[Image]:
    """Render the maps or curves of a series, and the heat map if several pairs are significant."""
    images = []
    if section.series is not None:
        dims = get_output_dims(section.series)
        # Time is the dimension of the curves, and otherwise the first, as it is in a netCDF file.
        x_dim = "time" if "time" in dims else dims[0]
        if len(dims) > 1:
            map_dims = dims if len(dims) == 2 else [dim for dim in dims if dim != x_dim][-2:]
            images += _render_maps(section.series, map_dims)
        if len(dims) != 2 or x_dim == "time":
            images.append(_render_index_curves(section.series, x_dim))
    if len(_list_significant_pairs(section.dataset)) > 1:
        images.append(_render_interaction_map(section.dataset))
    return images


def render_effect_images(plot_data: PlotData) -> list[Image]:
    """Render the main effects, and either the probability curves or the strongest pair effect."""
    dataset = plot_data.dataset
    predictor = plot_data.predictor
    conditional_means = {
        name: predictor.mean + predictor.compute_main_effect(name)
        for name in plot_data.plotted_inputs
    }
    main_effect_image = _render_main_effects(plot_data, conditional_means)
    if "side" in dataset.attrs:
        # The result's pairs are those of the event's indicator, which need not be the output's.
        return [_render_probability_curves(plot_data), main_effect_image]

    pairs = [pair for pair in _list_significant_pairs(dataset) if set(pair) <= {*conditional_means}]
    if not pairs or not are_independent(dataset):
        return [main_effect_image]
    pair = pairs[0]
    max_main_effect = max(
        float(abs(conditional_means[name] - predictor.mean).max()) for name in pair
    )
    pair_image = render_plot(
        "Interaction effect",
        f"What {join_names(pair)} add to the output together, beyond their main effects.",
        partial(effects.draw_pair_effect, predictor.compute_pair_effect(*pair), max_main_effect),
        style.HEAT_MAP_FIGURE_SIZE,
    )
    return [main_effect_image, pair_image]


def render_convergence_images(plot_data: PlotData) -> list[Image]:
    """Render the convergence plot, or return [] if no subsample is large enough to analyze."""
    dataset = plot_data.dataset
    measure = get_ranking_measure(dataset)
    options = provenance.read_settings(dataset) | {"by": None, "weights": None}
    if "side" in dataset.attrs:
        options[dataset.attrs["side"]] = float(dataset["limit"])
    indices = compute_convergence(*plot_data.runs, plot_data.problem, dataset, options, measure)
    if indices.sizes["rows"] == 1:
        return []
    image = render_plot(
        "Are more runs needed?",
        "The analysis repeated on random halves of the runs. If the curves have levelled off "
        "and the intervals are narrow enough for the decision at hand, there are enough runs.",
        partial(curves.draw_convergence, indices, measure, curves.DEFAULT_CURVE_COUNT),
    )
    return [image]


def _label_statistics(series: xr.Dataset) -> dict[str, str]:
    """Return the label of the mean and of any exceedance probability, if they are defined."""
    labels = {"output_mean": format_with_units("Mean", get_title_attribute(series, "units"))}
    if "limit" in series:
        labels["probability"] = f"Probability of {describe_result_event(series)}"
    return {name: label for name, label in labels.items() if series[name].notnull().any()}


def _reduce_to_dims(series: xr.Dataset, dims: Sequence[Hashable]) -> tuple[xr.Dataset, str]:
    """Aggregate the output dimensions other than `dims`, and return a remark that names them."""
    other_dims = [dim for dim in get_output_dims(series) if dim not in dims]
    if not other_dims:
        return series, ""
    return aggregate(series, other_dims), f", averaged over {join_names(other_dims)} by variance"


def _render_maps(series: xr.Dataset, dims: Sequence[Hashable]) -> list[Image]:
    """Render maps over the two `dims`: of the output's statistics, and of the leading indices."""
    field, remark = _reduce_to_dims(series, dims)
    suffix = f"over {dims[0]} and {dims[1]}"
    measure = get_ranking_measure(field)
    images = []
    for statistic, label in _label_statistics(field).items():
        draw = partial(index_maps.draw_statistic_map, field[statistic], label)
        images.append(render_plot(f"{label} {suffix}", "", draw, style.HEAT_MAP_FIGURE_SIZE))
    max_width = float((field[f"{measure}_high"] - field[f"{measure}_low"]).fillna(0).max())
    caption = (
        f"Each panel is one input's index{remark}. No interval is wider than "
        f"{format_upper_percent(max_width).removesuffix('%')} percentage points."
    )
    if field[measure].isnull().all("input").any():
        caption += " Grey cells are masked, or have no variance."
    panel_count = min(field.sizes["input"], panels.DEFAULT_PANEL_COUNT)
    draw_maps = partial(index_maps.maps, field)
    return [*images, render_grid(f"Indices {suffix}", caption, draw_maps, panel_count)]


def _render_index_curves(series: xr.Dataset, x_dim: Hashable) -> Image:
    """Render the indices along `x_dim`."""
    series, remark = _reduce_to_dims(series, [x_dim])
    return render_plot(
        f"Indices along {x_dim}",
        f"Each curve is one input's index{remark}. Bands or bars show the intervals.",
        partial(curves.over_time, series, x_dim),
    )


def _render_interaction_map(dataset: xr.Dataset) -> Image:
    names = interaction_map.select_map_inputs(dataset, interaction_map.MAX_LEGIBLE_INPUTS)
    return render_plot(
        "Pairs of inputs",
        "Second-order indices: the fraction of the variance due to the interaction of two inputs. "
        "A number is in bold if its interval excludes zero.",
        partial(interaction_map.interactions, dataset),
        interaction_map.compute_map_figure_size(len(names)),
    )


def _render_main_effects(plot_data: PlotData, conditional_means: dict[str, xr.DataArray]) -> Image:
    dataset = plot_data.dataset
    output_title = format_title(dataset, units=True)
    draw_functions = [
        partial(effects.draw_main_effect, conditional_mean, plot_data.runs, output_title)
        for conditional_mean in conditional_means.values()
    ]
    caption = (
        "Grey points are runs. Blue is the fitted mean output at each value of one input."
        f"{_format_dependence_remark(dataset)}"
    )
    return _render_input_panels("Main effects", caption, plot_data, draw_functions)


def _render_probability_curves(plot_data: PlotData) -> Image:
    dataset = plot_data.dataset
    predictor = plot_data.predictor
    event = build_event(dataset)
    event_text = describe_result_event(dataset)
    overall_probability = get_interval(dataset, "probability").estimate

    draw_functions = []
    for name in plot_data.plotted_inputs:
        curve = predictor.compute_probability_curve(name, event)
        band = predictor.compute_probability_band(curve, event, dataset.attrs["conf_level"])
        draw = partial(thresholds.draw_probability, curve, band, plot_data.runs, event, event_text)
        draw_functions.append(partial(draw, overall_probability=overall_probability))

    caption = (
        "Orange is the fitted probability at each value of one input, with its interval."
        f"{_format_dependence_remark(dataset)} Grey points are the relative frequency of the "
        "event among the runs near that value."
    )
    if style.needs_log_axis(overall_probability):
        caption += " Each step of the axis is a factor of ten."
    title = f"Conditional probability of {event_text}"
    return _render_input_panels(title, caption, plot_data, draw_functions)


def _render_input_panels(
    title: str, caption: str, plot_data: PlotData, draw_functions: Sequence[DrawFunction]
) -> Image:
    """Render each of `draw_functions` in the panel of its plotted input, on a common y scale."""
    labels = [
        format_title(plot_data.dataset, name, units=True) for name in plot_data.plotted_inputs
    ]

    def draw_panels(axes: Sequence[Axes]) -> None:
        for draw, ax in zip(draw_functions, axes, strict=True):
            draw(ax=ax)
        panels.align_panels(axes, labels)

    return render_grid(title, caption, draw_panels, len(labels))


def _format_dependence_remark(dataset: xr.Dataset) -> str:
    return "" if are_independent(dataset) else " Inputs that depend on it vary with it."


def _list_significant_pairs(dataset: xr.Dataset) -> list[tuple[str, str]]:
    """Return the pairs of inputs with a significant interaction, strongest first."""
    terms = select_significant_interactions(build_interaction_table(dataset))
    return [members for members in terms["members"] if len(members) == 2]
