"""Coefficients with standard errors, and multiple imputation for any other analysis."""
