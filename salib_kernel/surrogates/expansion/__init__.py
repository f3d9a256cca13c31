"""The expansion: a sparse Bayesian regression on products of orthonormal functions.

As in polynomial chaos, the variance of each ANOVA component is a sum of squared coefficients.
In reading order:

- `terms`: how univariate functions and their products are numbered;
- `ridge`: the posterior of the coefficients, given the terms and their prior variances;
- `prior`: the empirical Bayes model of those variances;
- `search`, with `candidates` and `relearning`: the greedy selection of the terms;
- `expansion`: the fitted model;
- `fold_fits`: its cross-validation;
- `surrogate`, with `perturbations`: the model behind the `Surrogate` protocol.
"""
