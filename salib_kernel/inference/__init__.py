"""Posterior and bootstrap replicates, bias bounds, and the confidence intervals built from them."""
