"""Discrete-time, discrete-event and agent simulators. `p` holds the inputs.

A simulator that draws from `p.rng` is stochastic. The others replay one fixed scenario.
"""

import numpy as np

from simulators.definition import define_simulator


@define_simulator(
    reorder_point=(10, 50),
    order_quantity=(20, 60),
    lead_time=(1, 5),
    mean_demand=(6.0, 12.0),
    holding_cost=(0.5, 1.5),
    shortage_cost=(4.0, 12.0),
    order_cost=(20.0, 80.0),
)
def simulate_inventory_cost(p):
    """Return the mean daily cost of a reorder-point policy under random demand."""
    runs = np.arange(p.mean_demand.size)
    arrivals = np.zeros((106, runs.size))
    stock = p.reorder_point + p.order_quantity / 2
    position = stock.copy()
    cost = 0.0
    for day in range(100):
        stock += arrivals[day]
        demand = p.mean_demand * p.rng.exponential(size=runs.size)
        sales = np.minimum(stock, demand)
        stock -= sales
        is_ordering = position - sales <= p.reorder_point
        position += is_ordering * p.order_quantity - sales
        arrivals[day + p.lead_time.astype(int), runs] += is_ordering * p.order_quantity
        cost += p.holding_cost * stock + p.shortage_cost * (demand - sales)
        cost += p.order_cost * is_ordering
    return cost / 100


@define_simulator(service_times=(0.5, 0.9, 5), variability=(0.3, 0.9), arrival_interval=(0.9, 1.3))
def simulate_production_line(p):
    """Return the mean time that 120 jobs spend in five stations in series."""
    rng = np.random.default_rng(0)
    arrival = 0.0
    departures = np.zeros_like(p.service_times)
    total_time = 0.0
    for _ in range(120):
        arrival = arrival + p.arrival_interval * rng.exponential()
        durations = p.service_times * (1 + p.variability * (rng.exponential(size=(5, 1)) - 1))
        time = arrival
        for station, duration in enumerate(durations):
            time = np.maximum(time, departures[station]) + duration
            departures[station] = time
        total_time += time - arrival
    return total_time / 120


@define_simulator(
    water_capacity=(60.0, 180.0),
    rain_factor=(0.6, 1.3),
    warming=(-1.0, 4.0),
    sowing_day=(0.0, 30.0),
    base_temperature=(6.0, 10.0),
    thermal_time=(1300.0, 1700.0),
    radiation_efficiency=(1.2, 1.8),
    max_cover=(0.75, 0.98),
    stress_threshold=(0.3, 0.7),
    runoff_fraction=(0.0, 0.25),
    harvest_index=(0.4, 0.55),
)
def simulate_crop_yield(p):
    """Return the yield of a rain-fed crop from a daily water balance."""
    rng = np.random.default_rng(1)
    water = 0.7 * p.water_capacity
    stage = 0.0
    biomass = 0.0
    for day in range(170):
        temperature = 12 + 11 * np.sin(np.pi * day / 180) + 2 * rng.normal() + p.warming
        rain = (rng.random() < 0.25) * rng.exponential(9) * p.rain_factor
        degree_days = np.maximum(temperature - p.base_temperature, 0)
        stage += np.clip(day - p.sowing_day, 0, 1) * degree_days / p.thermal_time
        cover = p.max_cover * np.clip(np.minimum(3 * stage, 6 * (1 - stage)), 0, 1)
        supply = np.minimum(water / (p.stress_threshold * p.water_capacity), 1)
        evaporation = 0.22 * temperature * (0.15 + cover) * supply
        water = np.minimum(water + (1 - p.runoff_fraction) * rain - evaporation, p.water_capacity)
        biomass += p.radiation_efficiency * cover * supply
    return p.harvest_index * biomass


@define_simulator(
    capacity=(4.0, 12.0),
    demand=(0.6, 0.95),
    inflow_factor=(0.8, 1.15),
    seasonality=(0.3, 0.8),
    evaporation=(0.0, 0.02),
    hedging_level=(0.05, 0.4),
    minimum_flow=(0.02, 0.15),
    initial_fill=(0.4, 1.0),
)
def simulate_reservoir_shortage(p):
    """Return the mean monthly shortage of a reservoir with a hedging rule. It is often 0."""
    rng = np.random.default_rng(2)
    storage = p.initial_fill * p.capacity
    shortage = 0.0
    for month in range(180):
        season = 1 + p.seasonality * np.sin(np.pi * month / 6)
        inflow = p.inflow_factor * season * rng.lognormal(-0.12, 0.5)
        storage = np.maximum(storage * (1 - p.evaporation) + inflow - p.minimum_flow, 0)
        rationing = np.minimum(0.5 + storage / (2 * p.hedging_level * p.capacity), 1)
        release = np.minimum(rationing * p.demand, storage)
        storage = np.minimum(storage - release, p.capacity)
        shortage += p.demand - release
    return shortage / 180


@define_simulator(duration_factors=(0.6, 1.8, 24))
def simulate_project_duration(p):
    """Return the length of the critical path through six stages of four activities."""
    rng = np.random.default_rng(3)
    durations = rng.lognormal(2, 0.5, (24, 1)) * p.duration_factors
    finish_times = durations[:4]
    for stage_durations in np.split(durations[4:], 5):
        predecessors = rng.integers(4, size=(2, 4))
        finish_times = finish_times[predecessors].max(axis=0) + stage_durations
    return finish_times.max(axis=0)


@define_simulator(
    fuel_costs=(0.6, 1.6, 5),
    availabilities=(0.7, 1.0, 5),
    carbon_price=(20.0, 120.0),
    wind_capacity=(10.0, 40.0),
    solar_capacity=(5.0, 30.0),
    demand=(45.0, 60.0),
)
def simulate_power_emissions(p):
    """Return the mean emissions of five plants that are dispatched in merit order."""
    rng = np.random.default_rng(4)
    intensities = np.array([0.0, 1.1, 0.85, 0.37, 0.6])[:, None]
    costs = np.array([10, 18, 32, 55, 90])[:, None] * p.fuel_costs + intensities * p.carbon_price
    capacities = np.array([12, 15, 18, 25, 15])[:, None] * p.availabilities
    cheaper_capacities = np.einsum("ijr,jr->ir", costs[:, None] > costs, capacities)
    emissions = 0.0
    for hour in range(96):
        daylight = -np.cos(np.pi * hour / 12)
        renewables = p.wind_capacity * rng.beta(1.2, 2) + p.solar_capacity * max(daylight, 0)
        load = p.demand * (1 + 0.15 * daylight) - renewables
        emissions += intensities[:, 0] @ np.clip(load - cheaper_capacities, 0, capacities)
    return emissions / 96


@define_simulator(
    panel_power=(2.0, 9.0),
    battery_capacity=(0.0, 14.0),
    inverter_power=(1.5, 5.0),
    efficiency=(0.85, 0.96),
    mean_load=(0.35, 0.9),
    evening_peak=(0.2, 1.5),
    reserve_fraction=(0.05, 0.3),
    cloudiness=(0.3, 0.8),
)
def simulate_self_sufficiency(p):
    """Return the share of a household's load that its panels and its battery supply."""
    rng = np.random.default_rng(5)
    clouds = rng.random(10).repeat(24)
    usable_capacity = (1 - p.reserve_fraction) * p.battery_capacity
    charge = usable_capacity / 2
    imports = 0.0
    total_load = 0.0
    for hour, cloud in enumerate(clouds):
        sun = max(-np.cos(np.pi * hour / 12) - 0.15, 0) * (1 - p.cloudiness * cloud)
        load = p.mean_load * (1 + p.evening_peak * (17 <= hour % 24 <= 21))
        surplus = np.minimum(p.panel_power * sun, p.inverter_power) - load
        charge = charge + np.minimum(surplus * p.efficiency, surplus / p.efficiency)
        imports += np.maximum(-charge, 0) * p.efficiency
        charge = np.clip(charge, 0, usable_capacity)
        total_load += load
    return 1 - imports / total_load


@define_simulator(
    natural_mortality=(0.15, 0.35),
    fishing_mortality=(0.1, 0.8),
    steepness=(0.45, 0.9),
    growth_rate=(0.15, 0.35),
    asymptotic_length=(0.85, 1.15),
    weight_exponent=(2.8, 3.2),
    maturity_age=(2.5, 5.5),
    capture_age=(1.5, 5.5),
    selectivity_slope=(1.0, 3.0),
    recruitment_variability=(0.1, 0.6),
    discard_fraction=(0.0, 0.2),
)
def simulate_fishery_yield(p):
    """Return the mean catch of an age-structured stock with Beverton-Holt recruitment."""
    rng = np.random.default_rng(6)
    ages = np.arange(1.0, 13)[:, None]
    weights = (-p.asymptotic_length * np.expm1(-p.growth_rate * ages)) ** p.weight_exponent
    fecundity = weights / (1 + np.exp(2 * (p.maturity_age - ages)))
    fishing = p.fishing_mortality / (1 + np.exp(p.selectivity_slope * (p.capture_age - ages)))
    survival = np.exp(-p.natural_mortality - fishing)
    catch_weights = weights * (1 - survival) * fishing / (p.natural_mortality + fishing)
    numbers = np.exp(-p.natural_mortality * (ages - 1))
    unfished_biomass = np.sum(numbers * fecundity, axis=0)
    catches = []
    for _ in range(40):
        catches.append(np.sum(numbers * catch_weights, axis=0))
        depletion = np.sum(numbers * fecundity, axis=0) / unfished_biomass
        saturation = 1 - p.steepness + (5 * p.steepness - 1) * depletion
        shock = np.exp(p.recruitment_variability * rng.normal())
        recruits = 4 * p.steepness * depletion / saturation * shock
        numbers = np.vstack([recruits, (numbers * survival)[:-1]])
    return (1 - p.discard_fraction) * np.mean(catches[20:], axis=0)


@define_simulator(
    advertising=(0.002, 0.03),
    imitation=(0.1, 0.6),
    price=(0.2, 0.7),
    price_decline=(0.0, 0.05),
    churn=(0.0, 0.08),
    local_weight=(0.0, 1.0),
)
def simulate_product_adoption(p):
    """Return the share of 80 agents on a ring who use a product after 30 random steps."""
    shape = (80, p.price.size)
    reservation_prices = p.rng.random(shape, np.float32)
    is_user = np.zeros(shape, bool)
    for step in range(30):
        neighbor_share = 0.5 * np.roll(is_user, 1, axis=0) + 0.5 * np.roll(is_user, -1, axis=0)
        exposure = p.local_weight * neighbor_share + (1 - p.local_weight) * is_user.mean(axis=0)
        is_affordable = reservation_prices > p.price * (1 - p.price_decline) ** step
        draws = p.rng.random(shape, np.float32)
        is_adopting = is_affordable & (draws < p.advertising + p.imitation * exposure)
        is_user = np.where(is_user, draws > p.churn, is_adopting)
    return is_user.mean(axis=0)


@define_simulator(
    savings=(400.0, 900.0),
    spending=(25.0, 50.0),
    pension=(8.0, 20.0),
    equity_share=(0.2, 0.9),
    equity_return=(0.04, 0.08),
    volatility=(0.12, 0.22),
    bond_return=(0.01, 0.04),
    inflation=(0.015, 0.04),
    fee=(0.001, 0.015),
)
def simulate_ruin_probability(p):
    """Return the share of 64 market scenarios in which savings run out within 30 years."""
    rng = np.random.default_rng(7)
    wealth = p.savings
    for year in range(30):
        equity_return = p.equity_return + p.volatility * rng.normal(size=(64, 1))
        growth = 1 + p.equity_share * equity_return + (1 - p.equity_share) * p.bond_return - p.fee
        wealth = wealth * growth - (p.spending - p.pension) * (1 + p.inflation) ** year
    return np.mean(wealth < 0, axis=0)
