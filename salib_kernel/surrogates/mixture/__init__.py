"""The conditional distribution of a stochastic output, as a mixture density regression.

`density` defines the mixture at one point, `features` what its parameters may depend on, `fitting`
selects and estimates it, and `model` evaluates it for a batch of surrogate replicates.
"""
