"""Input distributions: marginals, parametric families, copulas and joint distributions."""
