"""From a table to the arrays of a study: roles, encoding, missing values and fixed effects."""
