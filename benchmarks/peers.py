"""Other libraries' estimators of Sobol' indices, for comparison.

Every function takes a `Case` and its table, so it knows the true marginals and noise variance.
``estimate_*`` returns "S1" and "ST", and ``fit_*`` returns a function that predicts y from X.
"""

from dataclasses import replace

import numpy as np
lazy import lightgbm
lazy import openturns as ot
lazy from sklearn.gaussian_process import GaussianProcessRegressor, kernels

MAX_CHAOS_DEGREE = 14  # in any one input
CHAOS_BASIS_SIZES = (60, 200, 600, 1500)  # tried in order, until the error stops falling
EXACT_CHAOS_ERROR = 1e-7  # below this leave-one-out error no larger basis is tried
HYPERBOLIC_NORM = 0.75  # the q-norm that orders the multi-indices
MAX_HYPERPARAMETER_ROWS = 400  # the Gaussian process estimates its kernel on these first rows


def convert_to_openturns(marginal):
    """Return the OpenTURNS distribution of a `Marginal`."""
    match marginal:
        case "int" | "cat", _:
            low, high = marginal.to_scipy().support()
            return ot.FiniteDiscreteDistribution([[float(x)] for x in range(low, high + 1)])
        case "unif", [low, high]:
            return ot.Uniform(low, high)
        case "norm", [mean, sd]:
            return ot.Normal(mean, sd)
        case "lognorm", [log_mean, log_sd]:
            return ot.LogNormal(log_mean, log_sd)
        case "logunif", bounds:
            return ot.LogUniform(*np.log(bounds))
        case "triang", [low, high, relative_mode]:
            return ot.Triangular(low, low + relative_mode * (high - low), high)
        case "weibull", [shape, scale]:
            return ot.WeibullMin(scale, shape)
    raise ValueError(f"Unsupported marginal {marginal}.")


def build_polynomial_family(marginal):
    """Return the orthogonal polynomials of a `Marginal`, or of its logarithm if that is simpler."""
    if marginal.family == "lognorm":
        return ot.HermiteFactory()
    if marginal.family == "logunif":
        return ot.LegendreFactory()
    return ot.StandardDistributionPolynomialFactory(convert_to_openturns(marginal))


def run_sparse_chaos(case, X, y):
    """Fit polynomial chaos by LARS, and choose the basis size by corrected leave-one-out error.

    Returns
    -------
    result : openturns.FunctionalChaosResult
    enumeration : openturns.EnumerateFunction
        Maps the index of a basis function to its degree in each input.
    """
    ot.Log.Show(ot.Log.NONE)
    # Cholesky is the fastest of OpenTURNS' decompositions.
    ot.ResourceMap.SetAsString("LeastSquaresMetaModelSelection-DecompositionMethod", "Cholesky")
    distributions = [convert_to_openturns(marginal) for marginal in case.marginals]
    max_degrees = [MAX_CHAOS_DEGREE] * case.input_count
    for j, distribution in enumerate(distributions):
        if distribution.isDiscrete():
            max_degrees[j] = min(distribution.getSupport().getSize() - 1, MAX_CHAOS_DEGREE)
    enumeration = ot.HyperbolicAnisotropicEnumerateFunction(case.input_count, HYPERBOLIC_NORM)
    enumeration.setUpperBound(max_degrees)
    families = [build_polynomial_family(marginal) for marginal in case.marginals]
    basis = ot.OrthogonalProductPolynomialFactory(families, enumeration)
    full_basis_size = np.prod([float(degree + 1) for degree in max_degrees])

    best_result = None
    best_error = np.inf
    for requested_size in CHAOS_BASIS_SIZES:
        basis_size = int(min(requested_size, full_basis_size))
        selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
        algorithm = ot.FunctionalChaosAlgorithm(
            X,
            y[:, None],
            ot.JointDistribution(distributions),
            ot.FixedStrategy(basis, basis_size),
            ot.LeastSquaresStrategy(selection),
        )
        algorithm.run()
        result = algorithm.getResult()
        error = min(result.getErrorHistory())
        if error >= best_error:
            break
        best_result = result
        best_error = error
        if basis_size == full_basis_size or error < EXACT_CHAOS_ERROR:
            break
    return best_result, enumeration


def fit_sparse_chaos(case, X, y):
    result, _ = run_sparse_chaos(case, X, y)
    metamodel = result.getMetaModel()
    return lambda points: np.ravel(metamodel(points))


def fit_gaussian_process(case, X, y):
    """Return the posterior mean of a Gaussian process with an anisotropic Matern 5/2 kernel."""
    mean = X.mean(axis=0)
    sd = X.std(axis=0)
    standardized_X = (X - mean) / sd
    matern = kernels.Matern(np.full(case.input_count, 3.0), length_scale_bounds=(0.05, 1e3), nu=2.5)
    noise = kernels.WhiteKernel(0.01, noise_level_bounds=(1e-8, 2))
    pilot = GaussianProcessRegressor(kernels.ConstantKernel() * matern + noise, normalize_y=True)
    pilot.fit(standardized_X[:MAX_HYPERPARAMETER_ROWS], y[:MAX_HYPERPARAMETER_ROWS])
    regressor = GaussianProcessRegressor(pilot.kernel_, normalize_y=True, optimizer=None)
    regressor.fit(standardized_X, y)
    return lambda points: regressor.predict((points - mean) / sd)


def estimate_with_sparse_chaos(case, X, y):
    """Compute the indices from the squared coefficients of the orthonormal expansion."""
    result, enumeration = run_sparse_chaos(case, X, y)
    uses_input = np.array([list(enumeration(k)) for k in result.getIndices()]) > 0
    interaction_orders = uses_input.sum(axis=1)
    coefficients = np.array(result.getCoefficients())[:, 0]
    term_variances = np.where(interaction_orders > 0, coefficients**2, 0.0)
    variance_fractions = term_variances / (term_variances.sum() + case.noise_sd**2)
    return {
        "S1": np.where(interaction_orders == 1, variance_fractions, 0.0) @ uses_input,
        "ST": variance_fractions @ uses_input,
    }


def estimate_with_gaussian_process(case, X, y):
    """Apply pick-freeze to the posterior mean."""
    surrogate_case = replace(case, model=fit_gaussian_process(case, X, y))
    return surrogate_case.compute_sobol_indices(log2_point_count=13)


def estimate_with_lightgbm(case, X, y):
    """Apply pick-freeze to gradient-boosted trees."""
    parameters = {
        "learning_rate": 0.06,
        "num_leaves": 12,
        "min_data_in_leaf": 5,
        "extra_trees": True,
        "verbose": -1,
        "num_threads": 1,
    }
    booster = lightgbm.train(parameters, lightgbm.Dataset(X, y), num_boost_round=300)
    surrogate_case = replace(case, model=lambda points: booster.predict(points, num_threads=1))
    return surrogate_case.compute_sobol_indices(log2_point_count=12)


PEERS = frozendict(
    openturns_sparse_pce=estimate_with_sparse_chaos,
    sklearn_gaussian_process=estimate_with_gaussian_process,
    lightgbm_surrogate=estimate_with_lightgbm,
)
