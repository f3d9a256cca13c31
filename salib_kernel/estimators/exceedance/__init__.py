"""The probability that an output exceeds a threshold, and the Sobol' indices of that event."""
