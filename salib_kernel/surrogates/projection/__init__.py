r"""The projection of black-box functions on a few hundred orthonormal terms.

The variances of the terms are squared coefficients, so only the small remainder needs Monte Carlo
integration. `term_selection` chooses the terms, and `regression` estimates their coefficients.
"""
