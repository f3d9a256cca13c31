"""Generators of random models, for the families in population.py.

Each ``draw_*`` function returns a model, which maps positive inputs X of shape (rows, inputs) and
median 1 to an output of shape (rows,). The published figures depend on the order of the draws.
"""

from functools import partial

import numpy as np

# Binary operators on the values a and b of two expressions, with a random positive parameter k.


def combine_by_mean(a, b, k):
    return (a + k * b) / (1 + k)


def combine_by_product(a, b, k):
    return a * b ** min(k, 1.2)


def combine_by_ratio(a, b, k):
    return a * (1 + k) / (b + k)


def combine_by_root_mean_square(a, b, k):
    return np.sqrt((a**2 + k * b**2) / (1 + k))


def combine_by_modulation(a, b, k):
    return a * (1 + 0.6 * np.cos(3 * k * np.log1p(b) + 5 * k))


def combine_by_minimum(a, b, k):
    return 1.2 * np.minimum(a, k**0.3 * b)


def combine_by_maximum(a, b, k):
    return 0.8 * np.maximum(a, k**0.3 * b)


def combine_by_step(a, b, k):
    return a * np.where(b > k**0.3, 1.3, 0.8)


SMOOTH_OPERATORS = (
    combine_by_mean,
    combine_by_mean,  # twice as probable as each other operator
    combine_by_product,
    combine_by_ratio,
    combine_by_root_mean_square,
    combine_by_modulation,
)
NONSMOOTH_OPERATORS = (
    combine_by_mean,
    combine_by_product,
    combine_by_ratio,
    combine_by_minimum,
    combine_by_maximum,
    combine_by_step,
)


def draw_input_subsets(rng, input_count, max_subset_count):
    """Partition the input indices at random, and add up to two more indices to each subset."""
    shuffled_indices = rng.permutation(input_count)
    subset_count = min(rng.integers(2, max_subset_count + 1), input_count)
    subsets = []
    for subset in np.array_split(shuffled_indices, subset_count):
        extra_count = rng.integers(0, 3)
        subsets.append(np.union1d(subset, rng.choice(input_count, extra_count)))
    return subsets


def draw_monomial(rng, input_indices):
    """Draw a product of powers of the inputs at `input_indices`."""
    factor_count = len(input_indices)
    exponents = rng.choice([1, 1, 1, 2, 0.5, 0.3, -0.5, -1], factor_count) / factor_count**0.25
    scale = rng.lognormal(0, 0.4)
    offsets = np.where(exponents < 0, 0.2, 0.0)  # bounds a negative power near 0
    return lambda X: scale * np.prod((X[:, input_indices] + offsets) ** exponents, axis=1)


def draw_weighted_mean(rng, input_indices):
    """Draw a convex combination of the inputs at `input_indices`."""
    weights = rng.lognormal(0, 0.8, len(input_indices))
    return lambda X: X[:, input_indices] @ weights / weights.sum()


def draw_components(rng, input_count, max_component_count):
    """Draw a list of monomials and weighted means that together use every input."""
    components = []
    for subset in draw_input_subsets(rng, input_count, max_component_count):
        if rng.random() < 0.6:
            components.append(draw_monomial(rng, subset))
        else:
            components.append(draw_weighted_mean(rng, subset))
    return components


def draw_expression_tree(rng, input_count, operators):
    """Start from powers of single inputs, and combine random pairs until one expression remains."""

    def evaluate_node(operator, first, second, parameter, X):
        return operator(first(X), second(X), parameter)

    leaf_inputs = rng.choice(input_count, input_count + input_count // 4, replace=True)
    expressions = [draw_monomial(rng, [j]) for j in leaf_inputs]
    while len(expressions) > 1:
        first = expressions.pop(rng.integers(len(expressions)))
        second = expressions.pop(rng.integers(len(expressions)))
        operator = operators[rng.integers(len(operators))]
        parameter = rng.lognormal(0, 0.5)
        expressions.append(partial(evaluate_node, operator, first, second, parameter))
    return expressions[0]


def draw_power_law(rng, input_count):
    """Draw a product of powers of all inputs."""
    return draw_monomial(rng, np.arange(input_count))


def draw_sum_of_products(rng, input_count):
    """Draw a signed sum of up to five monomials."""
    terms = [draw_monomial(rng, subset) for subset in draw_input_subsets(rng, input_count, 5)]
    signs = np.where(rng.random(len(terms)) < 0.25, -1, 1)
    return lambda X: signs @ [term(X) for term in terms]


def draw_maximum(rng, input_count):
    """Draw the maximum, or the negated minimum, of up to four components."""
    components = draw_components(rng, input_count, 4)
    sign = rng.choice([-1, 1])
    return lambda X: np.max([sign * component(X) for component in components], axis=0)


def draw_sinusoid(rng, input_count):
    """Draw a sinusoid along a direction in three inputs, plus a linear trend in all."""
    projection = draw_weighted_mean(rng, rng.permutation(input_count)[:3])
    trend = draw_weighted_mean(rng, np.arange(input_count))
    frequency = rng.uniform(3, 9)
    phase = rng.uniform(0, 6)
    return lambda X: np.sin(frequency * projection(X) + phase) + 3 * trend(X)


def draw_univariate_factor(rng, input_index):
    """Draw a sine, a power or an absolute value of one input, which is first mapped to (-1, 1)."""
    frequency = rng.uniform(2, 8)
    phase = rng.uniform(0, 6)
    exponent = rng.integers(1, 5)
    functions = [lambda t: np.sin(frequency * t + phase), lambda t: (2 * t) ** exponent, np.abs]
    function = functions[rng.choice(3, p=[0.3, 0.55, 0.15])]
    offset = 1.0 if rng.random() < 0.3 else 0.0
    return lambda X: offset + function(np.tanh(X[:, input_index] - 1))


def draw_sum_of_separable_terms(rng, input_count):
    """Draw main effects and two products of univariate factors, as in classic test functions."""
    subsets = [[j] for j in range(input_count) if rng.random() < 0.7]
    subsets.append(rng.choice(input_count, 2))
    subsets.append(rng.choice(input_count, 3))
    terms = []
    for subset in subsets:
        coefficient = rng.lognormal(0, 0.6)
        factors = [draw_univariate_factor(rng, j) for j in subset]
        terms.append((coefficient, factors))

    def evaluate_model(X):
        return sum(
            coefficient * np.prod([factor(X) for factor in factors], axis=0)
            for coefficient, factors in terms
        )

    return evaluate_model


def draw_ratio(rng, input_count):
    """Draw the ratio of one component to a weighted sum of all components."""
    first, *others = draw_components(rng, input_count, 3)
    return lambda X: first(X) / (0.3 * first(X) + sum(component(X) for component in others))


def draw_threshold_model(rng, input_count):
    """Draw a model with a kink, and perhaps a jump, where a component passes its value at X = 1."""
    trigger, *others = draw_components(rng, input_count, 3)
    jump = rng.choice([0, 0.5])

    def evaluate_model(X):
        excess = trigger(X) / trigger(np.ones_like(X[:1])) - 1
        multiplier = np.where(excess > 0, 1 + jump, 1)
        return 2 * excess.clip(min=0) + multiplier * sum(component(X) for component in others)

    return evaluate_model


def draw_epidemic_model(rng, input_count):
    """Draw an SIRS model, whose output is the peak infected or the final susceptible fraction."""
    subsets = np.array_split(rng.permutation(input_count), 3)
    rates = [draw_monomial(rng, subset) for subset in subsets]
    is_output_peak = rng.random() < 0.5

    def evaluate_model(X):
        contact_rate, recovery_rate, waning_rate = (rate(X).clip(max=5) ** 0.7 for rate in rates)
        susceptible = 0.98
        infected = 0.02
        peak_infected = 0.0
        for _ in range(40):  # steps of Euler's method
            infections = 0.4 * contact_rate * susceptible * infected
            recovered = 1 - susceptible - infected
            susceptible = susceptible - infections + 0.02 * waning_rate * recovered
            infected = infected + infections - 0.12 * recovery_rate * infected
            peak_infected = np.maximum(peak_infected, infected)
        return peak_infected if is_output_peak else susceptible

    return evaluate_model
