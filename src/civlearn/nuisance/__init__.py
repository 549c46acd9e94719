"""Adjusting for the covariates: basis terms, cross-fitting and learners."""
