"""`civlearn.estimate`."""

from civlearn.api.entry import estimate
from civlearn.api.results import Results

__all__ = ["Results", "estimate"]
