"""The ten baselines of the paper. Each is a function `(Arrays, seed) -> ArrayFit`."""
