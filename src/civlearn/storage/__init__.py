"""Saved models: an explicit schema, and migrations from older versions."""
