"""Simulators from PyPI packages, which the extra `peers` installs. `p` holds the inputs."""

import numpy as np
lazy import fluids
lazy import ht
lazy import refet

from simulators.definition import define_simulator


@define_simulator(
    mass_flow=(0.1, 1.0),
    quality=(0.02, 0.6),
    liquid_density=(700.0, 1000.0),
    gas_density=(3.0, 30.0),
    liquid_viscosity=(2e-4, 1e-3),
    gas_viscosity=(1e-5, 2e-5),
    surface_tension=(0.01, 0.07),
    diameter=(0.035, 0.06),
    roughness=(1e-6, 2e-4),
)
def simulate_two_phase_pressure_drop(p):
    """Return the frictional pressure drop of Friedel's correlation, by `fluids`."""
    return np.vectorize(fluids.Friedel)(
        p.mass_flow,
        p.quality,
        p.liquid_density,
        p.gas_density,
        p.liquid_viscosity,
        p.gas_viscosity,
        p.surface_tension,
        p.diameter,
        p.roughness,
    )


@define_simulator(
    tube_flow=(0.02, 0.2),
    shell_flow=(0.05, 0.4),
    viscosity=(5e-4, 3e-3),
    diameter=(0.012, 0.025),
    length=(4.0, 14.0),
    fouling=(0.0, 6e-4),
    shell_coefficient=(800.0, 3000.0),
    temperature_difference=(40.0, 60.0),
)
def simulate_heat_exchanger(p):
    """Return the duty of an exchanger whose tube flow is laminar or turbulent, by `ht`."""
    reynolds = 4 * p.tube_flow / (np.pi * p.diameter * p.viscosity)
    nusselt = np.vectorize(ht.Nu_conv_internal)(reynolds, p.viscosity * 4000 / 0.55)
    resistance = p.diameter / (0.55 * nusselt) + p.fouling + 1 / p.shell_coefficient
    least_rate = 4000 * np.minimum(p.tube_flow, p.shell_flow)
    rate_ratio = least_rate / (4000 * np.maximum(p.tube_flow, p.shell_flow))
    transfer_units = np.pi * p.diameter * p.length / resistance / least_rate
    effectiveness = np.vectorize(ht.effectiveness_from_NTU)(transfer_units, rate_ratio, "S&T")
    return effectiveness * least_rate * p.temperature_difference


@define_simulator(
    min_temperature=(2.0, 18.0),
    temperature_range=(5.0, 18.0),
    dew_point_depression=(0.0, 8.0),
    radiation=(8.0, 26.0),
    wind_speed=(0.5, 6.0),
    elevation=(0.0, 2000.0),
    latitude=(25.0, 55.0),
    day_of_year=(70.0, 280.0),
)
def simulate_evapotranspiration(p):
    """Return the daily reference evapotranspiration of Penman and Monteith, by `refet`."""
    return refet.Daily(
        tmin=p.min_temperature,
        tmax=p.min_temperature + p.temperature_range,
        tdew=p.min_temperature - p.dew_point_depression,
        rs=p.radiation,
        uz=p.wind_speed,
        zw=2,
        elev=p.elevation,
        lat=p.latitude,
        doy=p.day_of_year,
    ).eto()


@define_simulator(
    log_diameter=(-4.3, -2.5),
    particle_density=(1300.0, 3000.0),
    fluid_density=(950.0, 1150.0),
    viscosity=(6e-4, 4e-3),
    overflow_velocity=(0.005, 0.04),
)
def simulate_particle_capture(p):
    """Return the efficiency of a settling tank, with the terminal velocity by `fluids`."""
    velocity = np.vectorize(fluids.v_terminal)(
        10**p.log_diameter, p.particle_density, p.fluid_density, p.viscosity
    )
    return -np.expm1(-velocity / p.overflow_velocity)
