"""The baselines, and the runner that fits them side by side."""
