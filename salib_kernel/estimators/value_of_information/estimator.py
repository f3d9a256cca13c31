r"""Which option is best, and the expected value of information before the decision.

With the gain :math:`G_o` of the option o, the expected value of partial perfect information about
the inputs u, and that of perfect information about the outcome, noise included, are

.. math::

    EVPPI_u &= E \max_o E[G_o | X_u] - \max_o E G_o \\
    EVPI &= E \max_o G_o - \max_o E G_o

The gains are linear in a few fitted components :math:`Z_k`, as
:math:`G_o = a_o + \sum_k w_{ko} Z_k`. So only the components are integrated, however many options
and cases there are. With :math:`d_o = E G_o - \max_{o'} E G_{o'}`, and c as w less its mean over
the options, both values are computed as

.. math:: \sum_i m_i \max_o (d_o + \sum_k c_{ko} z_{ki})

over points i with the probabilities :math:`m_i`. For EVPPI, :math:`z_{ki}` is
:math:`E[Z_k | X_u = x_i]`, and for EVPI it is a simulated :math:`Z_k`, in both cases centered on 0.

The module `components` gives z, `gains` evaluates the sum, and `integration` chooses the points.
This one repeats that over the replicates, and gives the error terms.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.estimators.monte_carlo.joint_noise import JointNoise, NoiseSource
from salib_kernel.estimators.monte_carlo.simulation import OutputSimulator, align_replicates
from salib_kernel.estimators.value_of_information.components import ComponentSimulator
from salib_kernel.estimators.value_of_information.integration import (
    DecisionIntegrator,
    SampleBudget,
)
from salib_kernel.inference.estimates import (
    ReplicateValues,
    build_estimates,
    evaluate_distribution_replicates,
)
from salib_kernel.inference.intervals import Estimate
from salib_kernel.inference.transforms import ArcsineTransform, SquareRootTransform, Transform
from salib_kernel.surrogates.benefits import BenefitModel, FittedContrast

# The resolution of the point estimate. With a skewed loss, 8 inner points have 2 to 4 times the
# error of 32.
POINT_BUDGET = SampleBudget(
    node_count=256, point_count=2048, outcome_count=1 << 16, operation_count=5e9, min_inner_count=32
)
# That of the surrogates' replicates, whose differences need fewer points than the value does.
SURROGATE_REPLICATE_BUDGET = SampleBudget(
    node_count=64, point_count=512, outcome_count=1 << 12, operation_count=6e8
)
# That of each replicate of the input distribution.
DISTRIBUTION_REPLICATE_BUDGET = SampleBudget(
    node_count=64, point_count=512, outcome_count=1 << 11, operation_count=4e7
)
# A surrogate replicate has at least this many times the integration error of the point estimate.
INTEGRATION_ERROR_RATIO = 4
# The error of discretizing a distribution on a few thousand nodes, over a quantity's scale.
RELATIVE_DISCRETIZATION_ERROR = 1e-5


def estimate_decision_values(
    benefits: BenefitModel, sign: float, input_sets: Sequence[Sequence[int]]
) -> dict[str, Estimate]:
    """Estimate the expected gains, EVPPI and EVPI, as the module's docstring defines them.

    Parameters
    ----------
    benefits
        The surrogates of the benefits.
    sign
        1 or -1. The gains are `sign` times the benefits.
    input_sets
        The input indices that are observed for each EVPPI.

    Returns
    -------
    dict of Estimate
        With shape (options, cases): the "expected" gain, its "shortfall" from that of the best
        option, and "chance_best", the probability that the option has the largest gain. With shape
        (sets + 1, cases): "information_value", which holds each EVPPI and then EVPI.
    """
    fit = benefits.components[0].fit  # all components share their input distribution
    point_simulators, replicate_simulators = _build_simulators(benefits.components)
    projected_simulators = [simulator.project_on_expansion() for simulator in point_simulators]

    noise_sources = [
        NoiseSource(part.fit, part.column, np.arange(len(part.fit.ensemble.y)), part.noise_stream)
        for part in benefits.components
        if part.contrast.any()
    ]
    noise = JointNoise.fit(noise_sources)
    integrator = DecisionIntegrator(sign * benefits.offset, sign, input_sets, noise)
    point_values = integrator.integrate_values(
        point_simulators, fit.distribution, POINT_BUDGET, includes_undetected=True
    )
    # Every replicate measures its shortfalls from the option that is estimated to be best.
    best_options = point_values["expected"][..., 0].argmax(axis=0)
    integrator = replace(integrator, reference_options=best_options)
    replicate_values = integrator.integrate_values(
        replicate_simulators, fit.distribution, SURROGATE_REPLICATE_BUDGET
    )

    def integrate_under(distribution: JointDistribution) -> ReplicateValues:
        return integrator.integrate_values(
            projected_simulators, distribution, DISTRIBUTION_REPLICATE_BUDGET
        )

    transforms = {
        "information_value": SquareRootTransform(),
        "expected": Transform(),
        "shortfall": Transform(),
        "chance_best": ArcsineTransform(),
    }
    distribution_values = list(evaluate_distribution_replicates(fit, integrate_under))
    estimates = build_estimates(
        transforms, replicate_values, distribution_values, iter([point_values])
    )

    for name, scale in compute_gain_scales(benefits.components).items():
        difference = point_values[name][..., 0] - replicate_values[name][..., 0]
        sampling_error = np.abs(difference) / INTEGRATION_ERROR_RATIO
        standard_error = sampling_error + RELATIVE_DISCRETIZATION_ERROR * scale
        estimates[name] = replace(estimates[name], untransformed_se=standard_error)
    estimates["information_value"] = replace(
        estimates["information_value"],
        unresolved_variance=point_values["undetected_value"][..., 0],
    )
    return estimates


def _build_simulators(
    components: Sequence[FittedContrast],
) -> tuple[list[ComponentSimulator], list[ComponentSimulator]]:
    """Return the simulators of the components' point estimates, and those of their replicates."""
    point_simulators = []
    all_replicates = []
    for component in components:
        simulator, replicates, _ = OutputSimulator.from_fit_and_replicates(
            component.fit, component.column
        )
        point_simulators.append(ComponentSimulator(component, simulator, np.zeros(1, np.intp)))
        all_replicates.append(replicates)
    replicate_indices = align_replicates(all_replicates)
    replicate_simulators = map(
        ComponentSimulator, components, all_replicates, replicate_indices, strict=True
    )
    return point_simulators, list(replicate_simulators)


def compute_gain_scales(components: Sequence[FittedContrast]) -> dict[str, np.ndarray]:
    """Return the scale of each quantity, in a shape that broadcasts to that of its estimate.

    A gain, or its contrast, has this standard deviation if the components are uncorrelated.
    """
    gain_scales = np.sqrt(sum(component.weights**2 for component in components))
    contrast_scales = np.sqrt(sum(component.contrast**2 for component in components))
    max_contrast_scale = contrast_scales.max(axis=1)
    return {
        "information_value": max_contrast_scale,
        "expected": gain_scales.T,
        "shortfall": max_contrast_scale,
        "chance_best": np.ones(1),
    }
