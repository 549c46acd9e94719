"""The search for what can be excluded from the outcome, its evidence and its verdict."""
