"""Treatment effects under hidden confounding, with learned and checked instruments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from civlearn.errors import InputError, TrainingError

__version__ = "0.1.0"
