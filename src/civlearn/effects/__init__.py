"""Cross-fitting, and average and conditional effects."""
