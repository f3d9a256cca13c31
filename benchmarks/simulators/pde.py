"""Simulators that solve partial differential equations or structures. `p` holds the inputs."""

import numpy as np

from simulators.definition import define_simulator


def compute_second_difference(field):
    """Return the second difference along the first axis, with no flux at either end."""
    flux = np.diff(field, axis=0, prepend=field[:1], append=field[-1:])
    return np.diff(flux, axis=0)


@define_simulator(mode_weights=(-1.7, 1.7, 18), recharge=(0.6, 1.4), river_head=(0.0, 0.1))
def simulate_groundwater_head(p):
    """Return the highest steady head between two rivers, with a lognormal conductivity field."""
    positions = np.linspace(0, 1, 64)[:, None]
    orders = np.arange(1, 19)
    modes = np.sin(np.pi * orders * positions + orders) / (1 + orders / 3)
    resistance = np.exp(modes @ p.mode_weights)
    recharge_drop = p.recharge * np.mean(positions * resistance, axis=0)
    left_flux = (p.river_head + recharge_drop) / resistance.mean(axis=0)
    heads = np.cumsum((left_flux - p.recharge * positions) * resistance, axis=0) / 64
    return heads.max(axis=0)


@define_simulator(
    darcy_flux=(0.05, 0.15),
    porosity=(0.25, 0.4),
    dispersivity=(0.2, 0.6),
    sorption_capacity=(0.2, 2.0),
    sorption_affinity=(0.5, 4.0),
    log_decay_rate=(-3.0, -1.7),
    source_concentration=(0.5, 2.0),
    source_duration=(15.0, 60.0),
)
def simulate_contaminant_plume(p):
    """Return the concentration at a well after advection, dispersion and Langmuir sorption."""
    concentration = np.zeros((20, p.porosity.size))
    velocity = p.darcy_flux / p.porosity
    for day in range(110):
        source = p.source_concentration * np.clip(p.source_duration - day, 0, 1)
        advection = np.diff(concentration, axis=0, prepend=source[None])
        dispersion = p.dispersivity / 2 * compute_second_difference(concentration)
        sorption_slope = p.sorption_affinity / (1 + p.sorption_affinity * concentration) ** 2
        retardation = 1 + p.sorption_capacity * sorption_slope
        concentration += velocity * (dispersion - advection) / retardation
        concentration *= 1 - 10**p.log_decay_rate
    return concentration[14]


@define_simulator(
    thickness=(0.04, 0.07),
    conductivity=(0.15, 0.35),
    conductivity_slope=(0.0, 0.001),
    heat_capacity=(0.8e6, 1.3e6),
    moisture=(0.0, 4.0),
    emissivity=(0.5, 0.9),
    convection=(5.0, 12.0),
    fire_temperature=(700.0, 1100.0),
    heating_time=(200.0, 900.0),
)
def simulate_fire_wall(p):
    """Return the temperature of the back of a moist wall after 45 minutes of fire."""
    temperature = np.full((7, p.thickness.size), 20.0)
    spacing = p.thickness / 7
    step = 15
    for time in range(0, 2700, step):
        fire = 20 - p.fire_temperature * np.expm1(-time / p.heating_time)
        conductance = p.conductivity * (1 + p.conductivity_slope * temperature[1:]) / spacing
        radiation = 2.3e-7 * p.emissivity * (fire / 2 + temperature[0] / 2 + 273) ** 3
        front_flux = (fire - temperature[0]) / (1 / (25 + radiation) + spacing / p.conductivity)
        back_flux = p.convection * (temperature[-1] - 20)
        flux = np.vstack([front_flux, -conductance * np.diff(temperature, axis=0), back_flux])
        evaporation = p.moisture / (1 + ((temperature - 100) / 25) ** 2)
        capacity = p.heat_capacity * (1 + evaporation) * spacing
        temperature -= step * np.diff(flux, axis=0) / capacity
    return temperature[-1]


@define_simulator(
    base_demand=(0.08, 0.14),
    peak_demand=(0.04, 0.13),
    peak_width=(15.0, 40.0),
    bottleneck_capacity=(0.17, 0.25),
    capacity_drop=(0.0, 0.2),
    wave_speed=(0.25, 0.45),
    ramp_fraction=(0.0, 0.2),
)
def simulate_traffic_delay(p):
    """Return the mean vehicle count of a cell transmission model with a ramp and a bottleneck."""
    density = np.zeros((10, p.base_demand.size))
    queue = 0.0
    vehicle_counts = []
    for time in range(150):
        demand = p.base_demand + p.peak_demand * np.exp(-(((time - 60) / p.peak_width) ** 2))
        sending = np.minimum(np.vstack([queue + demand, density]), 0.3)
        congestion = np.clip(4 * (density[-1] - 0.25), 0, 1)
        exit_capacity = p.bottleneck_capacity * (1 - p.capacity_drop * congestion)
        flow = np.minimum(sending, np.vstack([p.wave_speed * (1 - density), exit_capacity]))
        queue = queue + demand - flow[0]
        density -= np.diff(flow, axis=0)
        density[6] += p.ramp_fraction * demand
        vehicle_counts.append(queue + density.sum(axis=0))
    return np.mean(vehicle_counts, axis=0)


@define_simulator(
    diffusivity=(0.1, 0.45),
    growth_rate=(0.3, 0.9),
    allee_threshold=(0.02, 0.3),
    barrier_mortality=(0.0, 0.12),
    barrier_width=(1.0, 4.0),
    barrier_position=(8.0, 14.0),
)
def simulate_species_invasion(p):
    """Return the area that an invading population occupies, with an Allee effect and a barrier."""
    positions = np.arange(28.0)[:, None]
    density = (positions < 4) * np.ones(p.diffusivity.size)
    distances = (positions - p.barrier_position) / p.barrier_width
    mortality = p.barrier_mortality * np.exp(-(distances**2))
    for _ in range(100):
        growth = p.growth_rate * (1 - density) * (density - p.allee_threshold) - mortality
        density += p.diffusivity * compute_second_difference(density) + growth * density
    return density.sum(axis=0)


@define_simulator(
    storey_stiffnesses=(600.0, 1400.0, 5),
    storey_masses=(0.8, 1.2, 5),
    damping=(0.004, 0.012),
    forcing_frequency=(9.5, 13.0),
)
def simulate_frame_resonance(p):
    """Return the amplitude of the roof of a shear frame that is shaken above its first mode."""
    stiffnesses = p.storey_stiffnesses * (1 + 1j * p.damping * p.forcing_frequency)
    displacement = 1.0
    shear = 0.0
    for stiffness, mass in zip(stiffnesses, p.storey_masses, strict=True):
        shear = shear + mass * p.forcing_frequency**2 * displacement
        displacement = displacement - shear / stiffness
    return 1 / np.abs(displacement)


@define_simulator(
    loads=(20.0, 70.0, 7),
    chord_areas=(2.5, 4.0, 4),
    diagonal_areas=(1.0, 2.0, 4),
    height=(1.8, 2.6),
    yield_strength=(300.0, 400.0),
)
def simulate_truss_utilization(p):
    """Return the highest ratio of stress to strength in a symmetric truss of eight panels."""
    reaction = (1 - np.arange(1, 8) / 8) @ p.loads
    shears = reaction - np.cumulative_sum(p.loads, axis=0, include_initial=True)
    moments = 2 * np.cumulative_sum(shears, axis=0, include_initial=True)
    chord_forces = np.maximum(moments[1:], moments[:-1]) / p.height
    diagonal_forces = np.abs(shears) * np.hypot(2, p.height) / p.height
    mirrored = [0, 1, 2, 3, 3, 2, 1, 0]
    stresses = [
        chord_forces / p.chord_areas[mirrored],
        diagonal_forces / p.diagonal_areas[mirrored],
    ]
    return np.max(stresses, axis=(0, 1)) / p.yield_strength


@define_simulator(
    log_resistances=(-0.4, 0.4, 20), log_capacitances=(-0.6, 0.6, 20), frequency=(0.01, 0.02)
)
def simulate_cable_attenuation(p):
    """Return the gain of a cable of 20 resistor-capacitor segments."""
    voltage = 1.0
    current = 0.0
    for log_resistance, log_capacitance in zip(p.log_resistances, p.log_capacitances, strict=True):
        current = current + 1j * p.frequency * 10**log_capacitance * voltage
        voltage = voltage + 10**log_resistance * current
    return 1 / np.abs(voltage)


@define_simulator(
    barrier_heights=(0.8, 1.4, 2),
    barrier_widths=(0.6, 1.4, 2),
    well_width=(1.6, 2.4),
    bias=(0.0, 0.2),
    temperature=(0.04, 0.12),
    fermi_level=(0.15, 0.5),
)
def simulate_tunnel_current(p):
    """Return the thermally averaged transmission of a double barrier, by transfer matrices."""
    energies = np.linspace(0.02, 0.78, 24)[:, None]
    wave_number = np.sqrt(energies + p.bias)
    amplitude = 1.0
    slope = 1j * wave_number
    potentials = [p.barrier_heights[0] - p.bias, -p.bias / 2, p.barrier_heights[1]]
    widths = [p.barrier_widths[0], p.well_width, p.barrier_widths[1]]
    for potential, width in zip(potentials, widths, strict=True):
        local_number = np.sqrt(energies - potential + 0j)
        cosine = np.cos(local_number * width)
        sine = np.sin(local_number * width)
        amplitude, slope = (
            cosine * amplitude - sine * slope / local_number,
            sine * local_number * amplitude + cosine * slope,
        )
    incident = (amplitude - 1j * slope / np.sqrt(energies)) / 2
    transmission = wave_number / np.sqrt(energies) / np.abs(incident) ** 2
    occupation = 1 / (1 + np.exp((energies - p.fermi_level) / p.temperature))
    return np.mean(transmission * occupation, axis=0)
