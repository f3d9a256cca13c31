"""The fits that an `Emulator` or a report keeps, so that later calls reuse them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from salib_kernel.api.pipeline import iter_fitted_batches
from salib_kernel.api.predictor import OutputPredictor, build_predictors
from salib_kernel.api.scenarios import ScenarioPartition, arrange_scenarios
from salib_kernel.api.subsets import Partition, Subset, split_by_level
from salib_kernel.input_model.runs import Runs
from salib_kernel.runtime import show_progress


@dataclass(frozen=True, eq=False)
class FitStore:
    """Partitions of validated `runs`, whose subsets are fitted on first use and then kept.

    Attributes
    ----------
    runs
        The table, with the distribution to which results refer.
    original
        After `with_problem`, the store that holds the fits.
    level_partitions, scenario_partitions
        The results of `get_levels` and `get_scenarios`, by their argument. They are public because
        a pickled emulator omits private dictionaries as caches.
    """

    runs: Runs
    original: FitStore | None = None
    level_partitions: dict[str | None, Partition] = field(
        default_factory=dict, init=False, repr=False
    )
    scenario_partitions: dict[str | None, ScenarioPartition] = field(
        default_factory=dict, init=False, repr=False
    )

    def with_problem(self, problem: Mapping[str, Any]) -> FitStore:
        """Return the same fits, under the distributions that `problem` declares for some inputs."""
        return FitStore(self.runs.with_problem(problem), self.original or self)

    def get_levels(self, by: str | None) -> Partition:
        """Return the runs split by the levels of `by`, to be fitted under this distribution."""
        if isinstance(by, str | None) and by in self.level_partitions:
            return self.level_partitions[by]
        if by is None and self.original is not None:
            partition = self.original.get_levels(None).with_distribution(self.runs)
        else:
            partition = split_by_level(self.runs, by, cache_fits=True)
        return self.level_partitions.setdefault(by, partition)

    def get_scenarios(self, by: str | None) -> ScenarioPartition:
        """Return the runs arranged for the value of information."""
        if isinstance(by, str | None) and by in self.scenario_partitions:
            return self.scenario_partitions[by]
        if self.original is not None:
            partition = self.original.get_scenarios(by).with_distribution(self.runs)
        else:
            partition = arrange_scenarios(self.runs, by, cache_fits=True)
        return self.scenario_partitions.setdefault(by, partition)

    @show_progress()
    def build_predictors(self, subset: Subset) -> dict[int, OutputPredictor]:
        """Return the fit of each output that has enough rows in `subset`, by its index."""
        return build_predictors(self.runs, subset, iter_fitted_batches(subset))
