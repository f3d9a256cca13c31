"""The variance decomposition that every Sobol' estimator reports: its terms and its indices."""
