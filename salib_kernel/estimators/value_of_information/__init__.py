"""Expected net benefit, EVPI and EVPPI of a decision among options."""
