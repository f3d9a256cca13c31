"""Simulators that integrate ordinary differential equations. `p` holds the inputs."""

import numpy as np

from simulators.definition import define_simulator, integrate_ode


@define_simulator(
    reproduction_number=(1.6, 3.6),
    latent_days=(2.5, 6.0),
    infectious_days=(3.5, 8.0),
    log_seed_fraction=(-4.5, -3.0),
    lockdown_day=(15.0, 60.0),
    contact_reduction=(0.2, 0.7),
    admission_fraction=(0.02, 0.05),
    stay_days=(6.0, 14.0),
)
def simulate_hospital_peak(p):
    """Return the peak hospital occupancy of an SEIR epidemic with a lockdown."""

    def compute_derivative(time, susceptible, exposed, infectious, admitted):
        contacts = 1 - p.contact_reduction * np.clip((time - p.lockdown_day) / 5, 0, 1)
        recoveries = infectious / p.infectious_days
        infections = contacts * p.reproduction_number * susceptible * recoveries
        onsets = exposed / p.latent_days
        occupancy_change = p.admission_fraction * recoveries - admitted / p.stay_days
        return -infections, infections - onsets, onsets - recoveries, occupancy_change

    states = integrate_ode(compute_derivative, (1, 0, 10**p.log_seed_fraction, 0), 250, 170)
    return states[:, 3].max(axis=0)


@define_simulator(
    growth_rate=(0.6, 1.4),
    capacity=(3.0, 7.0),
    attack_rate=(0.6, 1.2),
    handling_time=(0.3, 0.7),
    efficiency=(0.35, 0.6),
    mortality=(0.25, 0.5),
    initial_predators=(0.5, 1.5),
)
def simulate_predator_prey(p):
    """Return the least prey density of a Rosenzweig-MacArthur system after its first 10 years."""

    def compute_derivative(time, prey, predators):
        intake = p.attack_rate * prey / (1 + p.attack_rate * p.handling_time * prey)
        prey_change = p.growth_rate * prey * (1 - prey / p.capacity) - intake * predators
        return prey_change, (p.efficiency * intake - p.mortality) * predators

    states = integrate_ode(compute_derivative, (2, p.initial_predators), 40, 200)
    return states[50:, 0].min(axis=0)


@define_simulator(
    dose=(150.0, 400.0),
    bioavailability=(0.6, 0.95),
    absorption_rate=(0.3, 1.2),
    central_volume=(25.0, 60.0),
    peripheral_volume=(20.0, 90.0),
    exchange_flow=(2.0, 9.0),
    max_elimination=(14.0, 35.0),
    half_saturation=(2.0, 7.0),
    renal_clearance=(0.2, 1.2),
)
def simulate_drug_trough(p):
    """Return the concentration before the seventh dose of a drug with saturable elimination."""

    def compute_derivative(time, gut, central, peripheral):
        absorption = p.absorption_rate * gut
        exchange = p.exchange_flow * (central - peripheral)
        clearance = p.max_elimination / (p.half_saturation + central) + p.renal_clearance
        central_change = (absorption - exchange - clearance * central) / p.central_volume
        return -absorption, central_change, exchange / p.peripheral_volume

    state = np.zeros((3, p.dose.size))
    for _ in range(6):
        state[0] += p.bioavailability * p.dose
        state = integrate_ode(compute_derivative, state, 12, 24)[-1]
    return state[1]


@define_simulator(
    log_rate=(-1.6, -1.0),
    activation=(16.0, 22.0),
    adiabatic_rise=(0.15, 0.35),
    cooling_rate=(0.15, 0.5),
    coolant_temperature=(0.97, 1.02),
    initial_temperature=(0.98, 1.02),
)
def simulate_reactor_runaway(p):
    """Return the peak scaled temperature of a cooled batch reactor with an exothermic reaction."""
    temperature = p.initial_temperature
    peak_temperature = temperature
    concentration = 1.0
    step = 0.1
    for _ in range(300):
        rate = 10**p.log_rate * np.exp(p.activation * (1 - 1 / temperature))
        converted = -concentration * np.expm1(-rate * step)
        concentration = concentration - converted
        cooling = step * p.cooling_rate * (temperature - p.coolant_temperature)
        temperature = temperature + p.adiabatic_rise * converted - cooling
        peak_temperature = np.maximum(peak_temperature, temperature)
    return peak_temperature


@define_simulator(
    max_growth_rate=(0.15, 0.4),
    half_saturation=(0.8, 3.0),
    inhibition=(15.0, 80.0),
    biomass_yield=(0.35, 0.55),
    death_rate=(0.005, 0.03),
    feed_rate=(0.3, 1.0),
    initial_substrate=(10.0, 30.0),
    inoculum=(0.05, 0.3),
    growth_linked_yield=(0.1, 0.4),
    maintenance_yield=(0.005, 0.03),
)
def simulate_fermentation(p):
    """Return the product of a fed batch with Haldane kinetics after 36 hours."""

    def compute_derivative(time, biomass, substrate, product):
        available = np.maximum(substrate, 0)
        saturation = available / (p.half_saturation + available + available**2 / p.inhibition)
        growth = p.max_growth_rate * saturation * biomass
        production = p.growth_linked_yield * growth + p.maintenance_yield * biomass
        return growth - p.death_rate * biomass, p.feed_rate - growth / p.biomass_yield, production

    return integrate_ode(compute_derivative, (p.inoculum, p.initial_substrate, 0), 36, 240)[-1, 2]


@define_simulator(
    feedback=(0.7, 1.8),
    doubling_forcing=(3.4, 4.2),
    upper_heat_capacity=(6.0, 10.0),
    deep_heat_capacity=(60.0, 150.0),
    heat_exchange=(0.5, 0.95),
    aerosol_forcing=(-1.6, -0.4),
    uptake_rate=(0.01, 0.025),
    permanent_fraction=(0.15, 0.3),
    carbon_feedback=(0.0, 0.5),
    peak_year=(5.0, 45.0),
    decline_rate=(0.01, 0.06),
)
def simulate_peak_warming(p):
    """Return the peak warming of a two-layer climate model with a carbon cycle."""

    def compute_derivative(time, permanent, transient, surface, deep):
        decline = np.exp(-p.decline_rate * np.maximum(time - p.peak_year, 0))
        emissions = 5 * (1 + 0.01 * np.minimum(time, p.peak_year)) * decline
        source = emissions + p.carbon_feedback * surface
        forcing = p.doubling_forcing * np.log2(1 + (permanent + transient) / 280)
        downward_flux = p.heat_exchange * (surface - deep)
        imbalance = forcing + p.aerosol_forcing * decline - p.feedback * surface - downward_flux
        return (
            p.permanent_fraction * source,
            (1 - p.permanent_fraction) * source - p.uptake_rate * transient,
            imbalance / p.upper_heat_capacity,
            downward_flux / p.deep_heat_capacity,
        )

    initial_state = (np.full_like(p.feedback, 60), 80, 1.2, 0.3)
    return integrate_ode(compute_derivative, initial_state, 150, 75)[:, 2].max(axis=0)


@define_simulator(
    removal_rate=(0.35, 0.5),
    recycling_exponent=(2.0, 4.0),
    natural_inflow=(0.01, 0.04),
    discharge=(0.01, 0.08),
    initial_phosphorus=(0.0, 0.2),
)
def simulate_lake_eutrophication(p):
    """Return the mean phosphorus over 60 years of a lake with a tipping point."""

    def compute_derivative(time, phosphorus):
        recycling = 1 - 1 / (1 + phosphorus**p.recycling_exponent)
        return (p.natural_inflow + p.discharge + recycling - p.removal_rate * phosphorus,)

    return integrate_ode(compute_derivative, (p.initial_phosphorus,), 60, 60)[:, 0].mean(axis=0)


@define_simulator(
    period=(0.5, 1.1),
    damping_ratio=(0.02, 0.08),
    yield_displacement=(0.02, 0.06),
    hardening_ratio=(0.03, 0.2),
    ground_acceleration=(2.0, 4.5),
    pulse_period=(0.7, 1.3),
    decay_rate=(0.3, 0.7),
)
def simulate_seismic_drift(p):
    """Return the peak displacement of a hysteretic oscillator under a decaying ground pulse."""
    frequency = 2 * np.pi / p.period

    def compute_derivative(time, displacement, velocity, hysteresis):
        ground = p.ground_acceleration * np.sin(2 * np.pi * time / p.pulse_period)
        plastic_part = (1 - p.hardening_ratio) * p.yield_displacement * hysteresis
        restoring = frequency**2 * (p.hardening_ratio * displacement + plastic_part)
        damping = 2 * p.damping_ratio * frequency * velocity
        is_loading = velocity * hysteresis > 0
        hysteresis_change = velocity * (1 - is_loading * hysteresis**2) / p.yield_displacement
        acceleration = ground * np.exp(-p.decay_rate * time) - restoring - damping
        return velocity, acceleration, hysteresis_change

    states = integrate_ode(compute_derivative, (0 * p.period, 0, 0), 3, 150)
    return np.abs(states[:, 0]).max(axis=0)


@define_simulator(
    activation_rates=(0.6, 1.6, 4),
    deactivation_rates=(0.2, 0.6, 4),
    activation_constants=(0.15, 0.6, 4),
    deactivation_constants=(0.15, 0.6, 4),
    stimulus=(0.2, 0.6),
    feedback=(0.0, 2.0),
)
def simulate_kinase_cascade(p):
    """Return the mean activity of the last of four kinases, which inhibits the first."""

    def compute_derivative(time, *activities):
        active = np.array(activities)
        drivers = np.vstack([p.stimulus / (1 + p.feedback * active[-1]), active[:-1]])
        activation = p.activation_rates * (1 - active) / (p.activation_constants + 1 - active)
        deactivation = p.deactivation_rates * active / (p.deactivation_constants + active)
        return drivers * activation - deactivation

    return integrate_ode(compute_derivative, 0 * p.activation_rates, 12, 80)[:, 3].mean(axis=0)


@define_simulator(
    proportional_gain=(0.8, 3.0),
    integral_time=(2.0, 8.0),
    derivative_time=(0.0, 0.8),
    plant_gain=(0.8, 1.5),
    plant_lag=(2.0, 5.0),
    actuator_lag=(0.5, 1.5),
    sensor_lag=(0.3, 1.0),
    actuator_limit=(1.4, 3.0),
)
def simulate_controller_error(p):
    """Return the mean absolute error of a saturating PID controller after a step."""

    def compute_derivative(time, integral, actuator, plant, sensor):
        sensor_change = (plant - sensor) / p.sensor_lag
        demand = 1 - sensor + integral / p.integral_time - p.derivative_time * sensor_change
        command = np.clip(p.proportional_gain * demand, -p.actuator_limit, p.actuator_limit)
        plant_change = (p.plant_gain * actuator - plant) / p.plant_lag
        return 1 - sensor, (command - actuator) / p.actuator_lag, plant_change, sensor_change

    states = integrate_ode(compute_derivative, (0 * p.plant_gain, 0, 0, 0), 30, 120)
    return np.abs(1 - states[:, 2]).mean(axis=0)


@define_simulator(
    thrust=(900.0, 1500.0),
    specific_impulse=(170.0, 230.0),
    dry_mass=(8.0, 14.0),
    propellant_mass=(3.0, 6.0),
    drag_area=(0.004, 0.01),
    transonic_rise=(0.3, 1.0),
    scale_height=(7500.0, 9000.0),
)
def simulate_rocket_apogee(p):
    """Return the apogee of a sounding rocket with a transonic rise in drag."""
    mass_flow = p.thrust / (9.81 * p.specific_impulse)
    burn_time = p.propellant_mass / mass_flow

    def compute_derivative(time, height, velocity):
        throttle = np.clip(burn_time - time + 0.5, 0, 1)
        mass = p.dry_mass + mass_flow * np.maximum(burn_time - time, 0)
        drag_area = p.drag_area * (1 + p.transonic_rise * np.exp(-((velocity / 110 - 3.3) ** 2)))
        drag = 0.6 * np.exp(-height / p.scale_height) * drag_area * velocity * np.abs(velocity)
        return velocity, (throttle * p.thrust - drag) / mass - 9.81

    return integrate_ode(compute_derivative, (0 * p.thrust, 0), 50, 150)[:, 0].max(axis=0)


@define_simulator(
    stimulus=(0.2, 0.9),
    recovery_offset=(0.6, 0.8),
    recovery_decay=(0.6, 0.9),
    recovery_rate=(0.05, 0.12),
    initial_voltage=(-1.4, -0.8),
)
def simulate_neuron_activity(p):
    """Return the standard deviation over time of a FitzHugh-Nagumo neuron's voltage."""

    def compute_derivative(time, voltage, recovery):
        recovery_target = voltage + p.recovery_offset - p.recovery_decay * recovery
        voltage_change = voltage * (1 - voltage**2 / 3) - recovery + p.stimulus
        return voltage_change, p.recovery_rate * recovery_target

    return integrate_ode(compute_derivative, (p.initial_voltage, -0.6), 100, 330)[:, 0].std(axis=0)
