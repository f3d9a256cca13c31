"""The damping loop of the Levenberg-Marquardt iteration."""

from types import SimpleNamespace

from salib_kernel.surrogates.optimization import (
    DampingSchedule,
    IterationResult,
    run_damped_iteration,
)

SCHEDULE = DampingSchedule(
    update_after_rejection=lambda damping: damping * 4,
    update_after_acceptance=lambda damping, _: damping / 2,
)
# A step is accepted from a damping of 10, and the trial records that damping.
PROBLEM = SimpleNamespace(try_step=lambda damping: damping if damping >= 10 else None)


def test_run_damped_iteration_raises_damping_until_step_is_accepted():
    result = run_damped_iteration(PROBLEM, SCHEDULE, damping=1.0, max_trials=8)

    assert result == IterationResult(accepted=16.0, next_damping=8.0, trial_count=3)


def test_run_damped_iteration_stops_after_max_trials():
    result = run_damped_iteration(PROBLEM, SCHEDULE, damping=1.0, max_trials=2)

    assert result == IterationResult(accepted=None, next_damping=16.0, trial_count=2)
