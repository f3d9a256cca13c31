"""Sobol' indices and Shapley effects from a fitted surrogate."""
