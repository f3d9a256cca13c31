"""The Gaussian process surrogate, for samples of up to about a thousand rows.

In reading order:

- `features`, `kernel`, `prior`: the covariance function and the prior of its hyperparameters.
- `warping`, `observations`, `censoring`: the link to the output, and the likelihood.
- `posterior`, `derivatives`, `mode_search`: the objective, and its minimization.
- `averaging`: the forms of the process, and their probabilities.
- `paths`, `cross_validation`: posterior sample paths and held-out predictions.
- `model`, `surrogate`: the fitted process and the surrogate interface.
"""
