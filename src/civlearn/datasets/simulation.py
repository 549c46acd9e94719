"""Simulated studies with a known effect."""

import numpy as np

from civlearn.datasets.latent import questionnaire
from civlearn.datasets.nothing_hidden import NOTHING_HIDDEN
from civlearn.datasets.placebos import placebo
from civlearn.datasets.scenarios import CORE, Study
from civlearn.datasets.stress import STRESS
from civlearn.datasets.worlds import KINDS, world
from civlearn.errors import InputError
from civlearn.io.frames import find_name

SCENARIOS = {scenario.__name__: scenario for scenario in (*CORE, *STRESS, *NOTHING_HIDDEN, questionnaire)}
NAMES = (*SCENARIOS, *KINDS, "placebo")
_ROWS = 2_000


def simulate(scenario: str = "paper", rows: int | None = _ROWS, seed: int = 0) -> Study:
    """Draw a study in which the effect of W on Y is known.

    Args:
        scenario: A fixed design, such as `"paper"` or `"plurality"`; or `"clean"`, `"confounded"`, `"one"`
            or `"several"`, whose design is itself drawn anew for each seed; or `"placebo"`, a real table
            with a made-up treatment.
        rows: The table's length. With None, a drawn design draws this too, and a real table is whole.
        seed: Any whole number from 0.

    Returns:
        The table, each row's true effect and potential outcomes, and the names of the valid instruments.

    Examples:
        >>> study = simulate("plurality", rows=500)
        >>> study.data.shape, study.instruments, float(study.effect.mean())
        ((500, 12), ('X1', 'X2', 'X3'), 1.0)
    """
    if (rows is not None and rows < 1) or seed < 0:
        raise InputError("A simulation needs at least one row, and a seed that is not negative.")
    name = find_name(scenario, NAMES, "scenario")
    if name in SCENARIOS:
        return SCENARIOS[name](np.random.default_rng(seed), rows or _ROWS)
    return world(name, seed, rows) if name in KINDS else placebo(seed, rows)
