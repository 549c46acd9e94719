"""The paper's three real studies, ready to use."""

from civlearn.datasets.real import NAMES, Dataset, cattaneo, load, rhc, schooling

__all__ = ["NAMES", "Dataset", "cattaneo", "load", "rhc", "schooling"]
