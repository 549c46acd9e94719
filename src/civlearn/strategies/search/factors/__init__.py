"""Where columns are readings or mixtures of fewer causes, the search weighs those causes."""

from civlearn.strategies.search.factors.strategy import distinct_columns, slope_covariance, through_factors

__all__ = ["distinct_columns", "slope_covariance", "through_factors"]
