"""Checks of a fit, and how far its answer depends on what cannot be checked."""
