"""Ordinary studies drawn at random: each seed is another design, not another sample of one design.

| kind       | hidden confounder | valid columns |
|------------|-------------------|---------------|
| clean      | no                | none          |
| confounded | yes               | none          |
| one        | yes               | one           |
| several    | yes               | three to six  |
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from civlearn.arrays import Floats
from civlearn.datasets.scenarios import Study, assign, signed, study

KINDS = ("clean", "confounded", "one", "several")

_SHAPES: tuple[Callable[[Floats], Floats], ...] = (
    lambda v: v,
    lambda v: v,
    lambda v: 1.0 * (v > 0.3),
    lambda v: np.exp(0.6 * v),
    lambda v: 1.0 * np.digitize(v, [-1, -0.3, 0.3, 1]),
)
_OUTCOMES: dict[str, Callable[[Floats], Floats]] = {
    "linear": lambda v: v,
    "skewed": lambda v: np.exp(0.6 * v),
    "zero_inflated": lambda v: np.maximum(v, 0) ** 1.5,
    "top_coded": lambda v: np.minimum(v, 1.2),
    "binary": lambda v: 1.0 * (v > 0.3),
    "likert": lambda v: 1.0 * np.digitize(v, [-1.2, -0.4, 0.4, 1.2]),
}


def world(kind: str, seed: int, rows: int | None = None) -> Study:
    """A study of one of `KINDS`. Unless `rows` is given, it has 2,000 to 30,000."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    drawn = int(rng.choice([2_000, 5_000, 10_000, 30_000]))
    rows = rows or drawn
    valid = {"one": 1, "several": int(rng.integers(3, 7))}.get(kind, 0)
    others = int(rng.integers(3, 13))
    x = _columns(rng, rows, others, correlated=rng.random() < 0.5)
    z = _columns(rng, rows, valid, correlated=False) if valid else np.empty((rows, 0))
    on_treatment, on_outcome = signed(rng, others, 0.1, 0.7), signed(rng, others, 0.2, 0.8)
    if rng.random() < 0.4:  # confounders that push both the same way
        on_outcome = np.abs(on_outcome) * np.sign(on_treatment)
    if rng.random() < 0.25:  # coefficients as people type them
        on_treatment, on_outcome = on_treatment.round(1), on_outcome.round(1)

    hidden = rng.normal(size=rows) * (kind != "clean")
    push = x @ on_treatment + z @ signed(rng, valid, 0.3, 0.9) + rng.uniform(0.7, 1.5) * hidden
    link = rng.integers(3)
    if link == 0:
        w = assign(rng, push + rng.uniform(-1.5, 0.5))
    elif link == 1:
        w = 1.0 * (push + 1.5 * rng.normal(size=rows) > 0.5)
    else:
        w = push + rng.normal(size=rows)

    nonlinear = rng.choice([0, 0.3]) * (x[:, 0] * x[:, 1] + np.abs(x[:, 2]))
    noise = rng.uniform(0.7, 2) * rng.normal(size=rows)
    index = _standard(x @ on_outcome + nonlinear + signed(rng, 1, 0.7, 1.8) * hidden + noise)
    family = str(rng.choice(["linear", *_OUTCOMES]))
    effect = 0.0 if family in ("binary", "likert") else float(rng.choice([0, 0.3, -0.5]))
    return study(np.c_[z, x], w, _OUTCOMES[family](index) + effect * w, effect, range(valid))


def factors(rows: int, seed: int, *, mixed: bool, binary: bool, valid: int = 3) -> Study:
    """The paper's own setting: eight latent causes, `valid` of them instruments. The effect is 1.

    With `mixed`, 24 columns each mix all eight, which are not normal. Otherwise each has four noisy readings.
    """
    rng = np.random.default_rng(seed)
    if mixed:
        draws = (rng.laplace, rng.random, rng.exponential)
        latent = _standard(np.column_stack([draws[j % 3](size=rows) for j in range(8)]))
        x = latent @ rng.normal(size=(8, 24)) + 0.3 * rng.normal(size=(rows, 24))
    else:
        latent = rng.normal(size=(rows, 8))
        x = np.repeat(latent, 4, axis=1) * rng.uniform(0.7, 1.2, 32) + 0.5 * rng.normal(size=(rows, 32))
    hidden = rng.normal(size=rows)
    push = latent[:, :7] @ np.r_[signed(rng, 3, 0.6, 1), signed(rng, 4, 0.4, 0.9)] + hidden
    w = assign(rng, push) if binary else push + rng.normal(size=rows)
    y = w + latent[:, valid:] @ signed(rng, 8 - valid) + 2 * hidden + rng.normal(size=rows)
    return study(x, w, y, 1.0)


def _standard(values: Floats) -> Floats:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _columns(rng: Generator, rows: int, count: int, *, correlated: bool) -> Floats:
    latent = rng.normal(size=(rows, count))
    if correlated:
        latent = _standard(latent + rng.normal(size=(rows, 2)) @ rng.normal(0, 0.5, (2, count)))
    return _standard(np.column_stack([_SHAPES[rng.integers(len(_SHAPES))](column) for column in latent.T]))
