"""Solvers: arrays in, arrays out. Nothing here knows of CVXPY or of estimators."""
