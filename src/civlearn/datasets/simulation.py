"""Simulated studies with a known effect."""

import numpy as np

from civlearn.datasets.scenarios import CORE, Study
from civlearn.datasets.stress import STRESS
from civlearn.errors import InputError
from civlearn.io.frames import find_name

SCENARIOS = {scenario.__name__: scenario for scenario in (*CORE, *STRESS)}


def simulate(scenario: str = "paper", rows: int = 2_000, seed: int = 0) -> Study:
    """Draw a study: its table, each row's true effect and potential outcomes, and its valid instruments."""
    if rows < 1 or seed < 0:
        raise InputError("A simulation needs at least one row, and a seed that is not negative.")
    return SCENARIOS[find_name(scenario, SCENARIOS, "scenario")](np.random.default_rng(seed), rows)
