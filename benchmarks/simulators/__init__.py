"""A population of simulators: ODE, PDE, discrete-event and agent models, and PyPI packages.

Every third simulator of each module is held out. The estimator is tuned on the others only.
"""

from simulators import discrete, ode, packages, pde
from simulators.definition import Simulator

HOLD_OUT_PERIOD = 3

TUNING_SIMULATORS = []
HELD_OUT_SIMULATORS = []
for module in (ode, pde, discrete, packages):
    module_simulators = [value for value in vars(module).values() if isinstance(value, Simulator)]
    for position, simulator in enumerate(module_simulators, start=1):
        is_held_out = position % HOLD_OUT_PERIOD == 0
        (HELD_OUT_SIMULATORS if is_held_out else TUNING_SIMULATORS).append(simulator)
