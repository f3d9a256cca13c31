"""Validation and encoding of a table of runs: alignment, missing values, binning and clusters."""
