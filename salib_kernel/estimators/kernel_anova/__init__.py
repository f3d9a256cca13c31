"""Sobol' indices by kernel regression on the rows, with no surrogate.

This is `method="direct"`, and `S1_kernel` in every result. It shares no code with `surrogates`.

===============  =====================================================================
Module           Job
===============  =====================================================================
`estimator`      the entry points
`options`        validates `kernel` and `bandwidth`
`bandwidths`     lists the candidate kernels of one input
`levels`         weighs the nominal part of the kernel of an input whose values repeat
`main_effects`   smooths on one input, and estimates the variance of its main effect
`pair_effects`   fits the interactions of the strongest pairs
`backfitting`    fits each of those to the partial residual of the others
`smoother`       estimates an interaction that is left in the residual
`decomposition`  turns all these into variances, each a `terms.VarianceTerm`
`independent`    expresses the indices of independent inputs in such terms
`dependent`      does so for dependent inputs
`assembly`       combines the terms into indices, with the bounds of their intervals
`influence`      computes the standard errors
===============  =====================================================================

The kernels follow Senga Kiessé and Andrianandraina, "Discrete and continuous nonparametric kernel
estimations for global sensitivity analysis". The row weights follow Portier and Delyon, "Integral
approximation by kernel smoothing". See "The kernel ANOVA" in docs/method.md.
"""
