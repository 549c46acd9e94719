"""Real studies, ready to use."""

from civlearn.datasets.real import NAMES, Dataset, cattaneo, load, nsw, pension, rhc, schooling

__all__ = ["NAMES", "Dataset", "cattaneo", "load", "nsw", "pension", "rhc", "schooling"]
