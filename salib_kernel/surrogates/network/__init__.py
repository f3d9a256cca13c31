"""Ensembles of small cascade neural networks, for kinks, thresholds and steep links.

In reading order:

- `features`, `activations`, `cascade`: the model, its Jacobian and its prior.
- `regression`, `evidence`, `levenberg_marquardt`: the objective, the empirical Bayes update of the
  prior variances, and the optimizer.
- `unit_search`, `growth`, `multi_start`: greedy addition of hidden units, from several starts.
- `ensemble`, `surrogate`: model averaging, bootstrap replicates and the surrogate interface.
"""
