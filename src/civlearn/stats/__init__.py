"""Numerical parts shared by the search and the estimators."""
