"""The estimands, by the name that a result records in its attribute `question`."""

from salib_kernel.estimators.estimand import Estimand
from salib_kernel.estimators.exceedance.estimand import Exceedance
from salib_kernel.estimators.moment_independent.estimand import MomentIndependent
from salib_kernel.estimators.regions.estimand import FailureRegions
from salib_kernel.estimators.sobol.estimand import Sobol
from salib_kernel.estimators.value_of_information.estimand import ValueOfInformation

_ESTIMAND_TYPES: tuple[type[Estimand], ...] = (
    Sobol,
    Exceedance,
    MomentIndependent,
    ValueOfInformation,
    FailureRegions,
)
ESTIMANDS = frozendict({estimand_type.name: estimand_type for estimand_type in _ESTIMAND_TYPES})
