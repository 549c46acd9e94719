"""Covariances, confidence sets, strength, over-identification, sensitivity and bounds."""
