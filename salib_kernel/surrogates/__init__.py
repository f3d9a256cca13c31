"""Approximations of the model, fitted once and then asked many questions."""
