"""The search for a column or factor that can be excluded from the outcome."""
