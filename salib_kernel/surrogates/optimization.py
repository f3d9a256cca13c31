"""The Levenberg-Marquardt iteration that the network and the Gaussian process share.

Let an objective have the gradient g and the positive semidefinite Hessian approximation H at the
current point. For a damping parameter lambda, the trial step solves::

    (H + lambda * c * I) step = -g

where the problem chooses the scale c. A small lambda gives the Newton step for H, and a large one a
short step of gradient descent. The caller computes g and H, and decides when to stop.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol


class DampedProblem[Trial](Protocol):
    """An objective together with its quadratic model at the current point."""

    def try_step(self, damping: float) -> Trial | None:
        """Solve the damped system and return the new point, or None unless the objective falls."""


@dataclass(frozen=True)
class DampingSchedule[Trial]:
    """The rules that update the damping parameter.

    Attributes
    ----------
    update_after_rejection
        Maps the damping of a rejected step to the larger damping of the next trial.
    update_after_acceptance
        Maps the damping of an accepted step, and its trial, to the damping of the next iteration.
    """

    update_after_rejection: Callable[[float], float]
    update_after_acceptance: Callable[[float, Trial], float]


@dataclass(frozen=True)
class IterationResult[Trial]:
    """The outcome of one Levenberg-Marquardt iteration.

    Attributes
    ----------
    accepted
        The accepted trial, or None if all were rejected.
    next_damping
        The damping with which the next iteration starts.
    trial_count
        The number of steps tried, including the accepted one.
    """

    accepted: Trial | None
    next_damping: float
    trial_count: int


def run_damped_iteration[Trial](
    problem: DampedProblem[Trial], schedule: DampingSchedule[Trial], damping: float, max_trials: int
) -> IterationResult[Trial]:
    """Run one Levenberg-Marquardt iteration: raise the damping until a step lowers the objective.

    Parameters
    ----------
    problem
        The quadratic model, which all trials share.
    schedule
        The updates of the damping.
    damping
        The damping of the first trial.
    max_trials
        The number of rejected steps after which the iteration ends without moving.

    Returns
    -------
    IterationResult
        The accepted trial, if any, and the updated damping.
    """
    for trial_count in range(1, max_trials + 1):
        trial = problem.try_step(damping)
        if trial is not None:
            next_damping = schedule.update_after_acceptance(damping, trial)
            return IterationResult(trial, next_damping, trial_count)
        damping = schedule.update_after_rejection(damping)
    return IterationResult(None, damping, max_trials)
