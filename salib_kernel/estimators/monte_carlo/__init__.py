"""Quasi-Monte Carlo integration of functions under a joint input distribution."""
