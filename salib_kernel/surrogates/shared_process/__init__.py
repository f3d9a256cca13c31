"""One Gaussian process for many nonlinear outputs, on a learned embedding of the inputs.

A threshold or a moving front makes each cell of a field rough in the inputs, but all cells depend
on the same few smooth functions of them, such as a water level. The outputs determine those
functions together, and each output then needs only a linear regression.

- `kernel`: the features, their embedding, and its marginal likelihood.
- `readout`: the link, the censoring and the regression of each output.
- `surrogate`: the fit, its cross-validation, and the `Surrogate` protocol.
"""
