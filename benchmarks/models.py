"""Fixed benchmark models, in two sets.

The estimator's constants are set on `TUNING_CASES`. `HELD_OUT_CASES` give the figures in
docs/accuracy.md. Most models are deliberately hard to fit: they have kinks along diagonals,
discontinuities, regimes, heavy tails or noise. Each maps X, of shape (rows, inputs), to an output
of shape (rows,). A column that a model does not read is an inactive input.
"""

import numpy as np
from case import Case, Marginal
from scipy import special

UNIT_UNIFORM = Marginal("unif", [0.0, 1.0])
SYMMETRIC_UNIFORM = Marginal("unif", [-1.0, 1.0])
STANDARD_NORMAL = Marginal("norm", [0.0, 1.0])
GRAVITY = 9.81


def make_uniform(low, high):
    return Marginal("unif", [low, high])


def make_categorical(level_count):
    return Marginal("cat", list(range(level_count)))


def map_levels(codes, level_values):
    """Return the entry of `level_values` for each of the categorical `codes`."""
    return np.asarray(level_values)[codes.astype(int)]


def evaluate_critical_path(X):
    """Return the duration of a project: the longest of three paths through seven tasks."""
    path_durations = [
        X[:, 0] + X[:, 1] + X[:, 2],
        X[:, 0] + X[:, 3] + X[:, 4],
        X[:, 5] + X[:, 6] + 0.4,
    ]
    return np.maximum.reduce(path_durations)


def evaluate_option_payoff(X):
    basket_price = np.exp(0.3 * X[:, :5]) @ [0.35, 0.25, 0.2, 0.15, 0.05]
    return np.maximum(basket_price - 1.03, 0)


def evaluate_oscillation(X):
    return np.cos(1 + X @ [4.0, 3.0, 2.0, 1.5, 0.5, 0.0])


def evaluate_corner_peak(X):
    return (1 + X @ [0.9, 0.7, 0.5, 0.3, 0.1]) ** -6.0


def evaluate_piston(X):
    """Return the cycle time of a piston in a cylinder."""
    mass, area, initial_volume, stiffness, pressure, ambient_temperature, gas_temperature = X.T
    force = pressure * area + 2 * GRAVITY * mass - stiffness * initial_volume / area
    gas_energy = pressure * initial_volume * ambient_temperature / gas_temperature
    volume = area / (2 * stiffness) * (np.sqrt(force**2 + 4 * stiffness * gas_energy) - force)
    return 2 * np.pi * np.sqrt(mass / (stiffness + area**2 * gas_energy / volume**2))


def evaluate_beam_failure(X):
    strength, width, depth, load, span, _ = X.T
    return (strength * width * depth**2 < 0.62 * load * span).astype(float)


def evaluate_regimes(X):
    """Return one of four functions, which the categorical first input selects."""
    x2, x3, x4 = X[:, 1:4].T
    regime_outputs = [2 * x2 * x3, np.abs(x2 - x4), np.sin(5 * x3), (x4 > 0.6).astype(float)]
    return np.choose(X[:, 0].astype(int), regime_outputs)


def evaluate_product_of_slopes(X):
    return np.prod(1 + (X - 0.5) * [2.0, 1.8, 1.5, 1.2, 1.0, 0.8, 0.5, 0.3], axis=1)


def evaluate_newsvendor(X):
    """Return the profit on stock that is ordered in batches of 10."""
    batch_count, demand, price, cost, salvage_value = X.T
    stock = 10 * batch_count
    sales = np.minimum(stock, demand)
    return price * sales - cost * 10 * batch_count + salvage_value * (stock - sales)


def evaluate_saturation(X):
    return np.tanh(X[:, :4] @ [1.2, 0.8, -0.6, 0.3]) + 0.4 * X[:, 4] * X[:, 0]


def evaluate_additive(X):
    return X[:, 0] + 0.7 * X[:, 1] ** 2 + 0.4 * np.sin(3 * X[:, 2]) + 0.2 * X[:, 3]


def evaluate_diagonal_step(X):
    return X[:, 0] + 0.5 * X[:, 3] + 1.5 * (X[:, 1] + X[:, 2] > 1.2)


def evaluate_distance(X):
    return np.hypot(X[:, 0] - X[:, 1], X[:, 2] - X[:, 3]) + 0.2 * X[:, 4]


def evaluate_resonance(X):
    """Return the amplitude of a forced, damped oscillator."""
    mass, stiffness, damping, frequency = X.T
    return 1 / np.hypot(stiffness - mass * frequency**2, damping * frequency)


def evaluate_lognormal_product(X):
    return np.exp(X @ [0.55, 0.45, 0.35, 0.3, 0.2, 0.1])


def evaluate_sparse_kinks(X):
    kink = np.maximum(X[:, 3], X[:, 11])
    interaction = X[:, 7] * X[:, 15] * X[:, 19]
    linear_trend = X[:, :20] @ 0.6 ** np.arange(1, 21)
    return kink + interaction + linear_trend


def evaluate_weakest_link(X):
    return (X[:, :5] * [1.0, 1.1, 1.2, 1.3, 1.6]).min(axis=1)


def evaluate_robot_arm(X):
    """Return the distance between the two ends of a planar arm with three segments."""
    angles = np.cumsum(X[:, :3], axis=1)
    lengths = X[:, 3:]
    horizontal = (lengths * np.cos(angles)).sum(axis=1)
    vertical = (lengths * np.sin(angles)).sum(axis=1)
    return np.hypot(horizontal, vertical)


def evaluate_wing_weight(X):
    area, fuel_weight, aspect_ratio, sweep, pressure = X[:, :5].T
    taper, thickness, load_factor, gross_weight, paint_weight = X[:, 5:].T
    cosine = np.cos(np.radians(sweep))
    shape = (aspect_ratio / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    load = load_factor * gross_weight
    scale = area**0.758 * fuel_weight**0.0035 * pressure**0.006 * load**0.49
    return 0.036 * scale * shape + area * paint_weight


def evaluate_epidemic_peak(X):
    """Return the largest infected fraction of the population in an SIR model."""
    contact_rate, transmission_probability, infectious_days, vaccinated_fraction, _ = X.T
    susceptible_fraction = 1 - vaccinated_fraction
    basic_reproduction_number = contact_rate * transmission_probability * infectious_days
    reproduction_number = np.maximum(basic_reproduction_number * susceptible_fraction, 1)
    return susceptible_fraction * (1 - (1 + np.log(reproduction_number)) / reproduction_number)


def evaluate_ellipsoid_indicator(X):
    return ((X[:, :4] - 0.3) ** 2 @ [3.0, 2.0, 1.0, 0.5] < 0.7).astype(float)


def evaluate_insurance_layer(X):
    loss = X[:, 0] * X[:, 1] * map_levels(X[:, 2], [1.0, 1.6, 0.7])
    deductible = 0.25 * X[:, 3]
    return np.clip(loss - deductible, 0, 2.5) + 0.1 * X[:, 4]


def evaluate_gaussian_peak(X):
    squared_offsets = (X - [0.4, 0.6, 0.5, 0.3, 0.5, 0.5]) ** 2
    return np.exp(-squared_offsets @ [9.0, 6.0, 4.0, 3.0, 1.0, 0.2])


def evaluate_trucking_cost(X):
    volume, capacity, distance, fuel_type, _ = X.T
    truck_count = np.ceil(volume / capacity)
    return truck_count * (1 + distance * map_levels(fuel_type, [1.0, 0.7, 1.3]))


def evaluate_dose_response(X):
    return special.expit(3 * X[:, 0] * X[:, 1] + 2 * X[:, 2] - 1.5) + 0.1 * X[:, 3]


def evaluate_coupled_quadratic(X):
    indices = np.arange(12)
    decay = 0.85 ** np.add.outer(indices, indices)
    coupling = np.random.default_rng(3).normal(size=(12, 12)) * 0.12 * decay
    return np.sin(X) @ 0.8**indices + ((X @ coupling) * X).sum(axis=1)


def evaluate_truncated_growth(X):
    is_inside = (X[:, 0] < 0.7) & (X[:, 1] < 0.8)
    return np.where(is_inside, np.exp(X @ [1.0, 0.8, 0.6, 0.4, 0.1]), 0.0)


def evaluate_channel_capacity(X):
    power, gain, interference, user_count, bandwidth = X.T
    return bandwidth * np.log2(1 + power * gain / (0.1 + interference * user_count))


def evaluate_tiered_tariff(X):
    usage, allowance, tariff, rebate, _ = X.T
    excess_charge = map_levels(tariff, [1.0, 1.8, 2.5]) * np.maximum(usage - allowance, 0)
    return np.minimum(usage, allowance) + excess_charge - np.where(usage < 1, rebate, 0.0)


def evaluate_market_share(X):
    """Return the multinomial logit probability of the first of three products."""
    odds = np.exp(X[:, :3] - 2 * X[:, 3:6])
    return odds[:, 0] / (1 + odds.sum(axis=1))


def evaluate_standby_life(X):
    """Return the lifetime of a parallel pair in series with a unit that may have a standby."""
    return np.minimum(np.maximum(X[:, 0], X[:, 1]), X[:, 2] + X[:, 3] * X[:, 4])


def evaluate_projectile_range(X):
    speed, angle, height, wind_speed, _ = X.T
    horizontal_speed = speed * np.cos(angle) + wind_speed
    vertical_speed = speed * np.sin(angle)
    vertical_impact_speed = np.sqrt(vertical_speed**2 + 2 * GRAVITY * height)
    return horizontal_speed * (vertical_speed + vertical_impact_speed) / GRAVITY


TUNING_CASES = [
    Case("critical_path", [UNIT_UNIFORM] * 7, evaluate_critical_path),
    Case("option_payoff", [STANDARD_NORMAL] * 6, evaluate_option_payoff),
    Case("oscillation", [UNIT_UNIFORM] * 6, evaluate_oscillation),
    Case("corner_peak", [UNIT_UNIFORM] * 5, evaluate_corner_peak),
    Case(
        "piston",
        [
            make_uniform(30, 60),
            make_uniform(0.005, 0.02),
            make_uniform(0.002, 0.01),
            make_uniform(1e3, 5e3),
            make_uniform(9e4, 1.1e5),
            make_uniform(290, 296),
            make_uniform(340, 360),
        ],
        evaluate_piston,
    ),
    Case(
        "beam_fails",
        [
            Marginal("lognorm", [0, 0.2]),
            Marginal("norm", [1, 0.05]),
            Marginal("norm", [1, 0.08]),
            Marginal("weibull", [3, 1.4]),
            make_uniform(0.8, 1.2),
            UNIT_UNIFORM,
        ],
        evaluate_beam_failure,
    ),
    Case("regimes", [make_categorical(4)] + [UNIT_UNIFORM] * 4, evaluate_regimes),
    Case("product_of_slopes", [UNIT_UNIFORM] * 8, evaluate_product_of_slopes),
    Case(
        "newsvendor",
        [
            Marginal("int", [5, 15]),
            Marginal("lognorm", [4.5, 0.35]),
            make_uniform(8, 12),
            make_uniform(4, 6),
            make_uniform(0, 2),
        ],
        evaluate_newsvendor,
    ),
    Case("noisy_saturation", [STANDARD_NORMAL] * 8, evaluate_saturation, noise_sd=0.4),
    Case("noisy_additive", [SYMMETRIC_UNIFORM] * 12, evaluate_additive, noise_sd=0.6),
    Case("cliff", [UNIT_UNIFORM] * 5, evaluate_diagonal_step),
    Case("distance", [UNIT_UNIFORM] * 6, evaluate_distance),
    Case(
        "resonance",
        [
            make_uniform(0.8, 1.2),
            make_uniform(0.7, 1.3),
            make_uniform(0.2, 0.5),
            make_uniform(0.5, 1.5),
        ],
        evaluate_resonance,
    ),
    Case("lognormal_product", [STANDARD_NORMAL] * 6, evaluate_lognormal_product),
    Case("sparse_kinks", [SYMMETRIC_UNIFORM] * 24, evaluate_sparse_kinks),
    Case("weakest_link", [Marginal("weibull", [3, 1])] * 6, evaluate_weakest_link),
    Case(
        "insurance_layer",
        [
            Marginal("lognorm", [0, 0.7]),
            make_uniform(0.5, 1.5),
            make_categorical(3),
            Marginal("int", [0, 6]),
            STANDARD_NORMAL,
        ],
        evaluate_insurance_layer,
    ),
]

HELD_OUT_CASES = [
    Case("robot_arm", [make_uniform(0, 2 * np.pi)] * 3 + [UNIT_UNIFORM] * 3, evaluate_robot_arm),
    Case(
        "wing_weight",
        [
            make_uniform(150, 200),
            make_uniform(220, 300),
            make_uniform(6, 10),
            make_uniform(-10, 10),
            make_uniform(16, 45),
            make_uniform(0.5, 1),
            make_uniform(0.08, 0.18),
            make_uniform(2.5, 6),
            make_uniform(1700, 2500),
            make_uniform(0.025, 0.08),
        ],
        evaluate_wing_weight,
    ),
    Case(
        "epidemic_peak",
        [
            Marginal("int", [2, 14]),
            make_uniform(0.02, 0.08),
            Marginal("triang", [3, 12, 0.4]),
            make_uniform(0, 0.7),
            UNIT_UNIFORM,
        ],
        evaluate_epidemic_peak,
    ),
    Case("inside_ellipsoid", [UNIT_UNIFORM] * 6, evaluate_ellipsoid_indicator),
    Case("gaussian_peak", [UNIT_UNIFORM] * 6, evaluate_gaussian_peak),
    Case(
        "trucks",
        [
            make_uniform(10, 100),
            Marginal("int", [12, 30]),
            UNIT_UNIFORM,
            make_categorical(3),
            UNIT_UNIFORM,
        ],
        evaluate_trucking_cost,
    ),
    Case("noisy_dose", [SYMMETRIC_UNIFORM] * 7, evaluate_dose_response, noise_sd=0.12),
    Case("coupled_quadratic", [STANDARD_NORMAL] * 12, evaluate_coupled_quadratic),
    Case("truncated_growth", [UNIT_UNIFORM] * 5, evaluate_truncated_growth),
    Case(
        "channel_capacity",
        [
            Marginal("logunif", [0.1, 10]),
            Marginal("weibull", [1, 1]),
            UNIT_UNIFORM,
            Marginal("int", [0, 8]),
            make_uniform(1, 2),
        ],
        evaluate_channel_capacity,
    ),
    Case(
        "tiered_tariff",
        [
            Marginal("lognorm", [0.3, 0.5]),
            make_uniform(1, 2),
            make_categorical(3),
            UNIT_UNIFORM,
            UNIT_UNIFORM,
        ],
        evaluate_tiered_tariff,
    ),
    Case("market_share", [STANDARD_NORMAL] * 3 + [UNIT_UNIFORM] * 4, evaluate_market_share),
    Case(
        "standby_life",
        [Marginal("weibull", [1.5, 1])] * 4 + [Marginal("int", [0, 1])],
        evaluate_standby_life,
    ),
    Case(
        "projectile",
        [
            Marginal("norm", [20, 3]),
            make_uniform(0.1, 1.4),
            Marginal("logunif", [1, 30]),
            Marginal("norm", [0, 3]),
            UNIT_UNIFORM,
        ],
        evaluate_projectile_range,
        noise_sd=2.0,
    ),
]

# By the value of the command-line option --family.
CASE_SETS = frozendict({"held-out": HELD_OUT_CASES, "tuning": TUNING_CASES})
