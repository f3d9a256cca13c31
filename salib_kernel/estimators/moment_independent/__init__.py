"""Borgonovo's delta, PAWN and the quantile-oriented index."""
