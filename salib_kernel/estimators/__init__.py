"""One package for each estimand. The estimators see standardized arrays, and never labels."""
