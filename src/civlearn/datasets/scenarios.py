"""The scoreboard's simulated studies. The treatment is W, the outcome Y, and U is never a column."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from civlearn.arrays import Floats


@dataclass(frozen=True, repr=False)
class Study:
    """A simulated table, with the truth that a real one lacks.

    Attributes:
        data: The covariates, the treatment W and the outcome Y.
        effect: Each row's true expected effect. Its mean is the average effect.
        instruments: The columns that are valid given the others.
        y0: Each row's outcome had W been 0.
        y1: Each row's outcome had W been 1.
    """

    data: pd.DataFrame
    effect: Floats
    instruments: tuple[str, ...]
    y0: Floats
    y1: Floats

    def __repr__(self) -> str:
        rows, columns = self.data.shape
        return f"Study({rows:,} rows, {columns - 2} covariates; true effect {self.effect.mean():.3g})"


def study(
    x: Floats | pd.DataFrame,
    w: Floats,
    y: Floats,
    effect: Floats | float,
    valid: Iterable[int] = (),
    other_arm: Floats | None = None,
) -> Study:
    """`other_arm` is the outcome under the treatment not received, where it has noise of its own."""
    table = x if isinstance(x, pd.DataFrame) else pd.DataFrame(x).rename(columns=lambda j: f"X{j + 1}")
    effects = np.broadcast_to(effect, len(w)).astype(float)
    if other_arm is None:
        y0, y1 = y - effects * w, y + effects * (1 - w)
    else:
        y0, y1 = np.where(w == 1, other_arm, y), np.where(w == 1, y, other_arm)
    return Study(table.assign(W=w, Y=y), effects, tuple(table.columns[j] for j in valid), y0, y1)


def signed(rng: Generator, size: int, low: float = 0.4, high: float = 1.2) -> Floats:
    return rng.uniform(low, high, size) * rng.choice([-1, 1], size)


def assign(rng: Generator, logit: Floats) -> Floats:
    return (rng.random(len(logit)) < expit(logit)).astype(float)


def _paper(rng: Generator, rows: int, u2_on_outcome: float) -> Study:
    u, u1, u2, u3, u4 = rng.normal(size=(5, rows))

    def noise() -> Floats:
        return rng.normal(size=rows) + rng.normal(0, 0.5, rows)

    x1, x2, x3 = noise() + 0.5 * u2, noise() + 0.5 * u3, noise() + 0.5 * u4
    s = noise() + 2 * u1 + 1.5 * x1 + 1.5 * x2
    x4, x5 = rng.normal(1, 1, rows), rng.normal(3, 1, rows)
    w = assign(rng, -2 + u + u1 + x3 + x4)

    def outcome(arm: Floats) -> Floats:
        return 2 + 2 * arm + 2 * u + u2_on_outcome * u2 + 2 * u3 + 2 * u4 + x4 + x5 + rng.normal(size=rows)

    table = pd.DataFrame({"S": s, "X1": x1, "X2": x2, "X3": x3, "X4": x4, "X5": x5})
    return study(table, w, outcome(w), 2.0, [0], other_arm=outcome(1 - w))


def paper(rng: Generator, rows: int) -> Study:
    """The equations of the paper's appendix. U2 does not reach Y, so X1 is valid too."""
    return _paper(rng, rows, u2_on_outcome=0)


def paper_figure(rng: Generator, rows: int) -> Study:
    """The graph drawn in the paper's appendix: U2 -> Y, so S is the only valid column."""
    return _paper(rng, rows, u2_on_outcome=2)


def plurality(rng: Generator, rows: int) -> Study:
    """Continuous treatment, nonlinear outcome; three valid columns among seven relevant."""
    x, u = rng.normal(size=(rows, 10)), rng.normal(size=rows)
    w = x[:, :7] @ signed(rng, 7, 0.3, 0.6) + u + rng.normal(size=rows)
    nonlinear = np.sin(x[:, 3]) + 0.5 * x[:, 4] * x[:, 8] + 0.4 * x[:, 7] ** 2
    y = w + x[:, 3:] @ signed(rng, 7) + nonlinear + 2 * u + rng.normal(size=rows)
    return study(x, w, y, 1.0, range(3))


def mixed(rng: Generator, rows: int) -> Study:
    """The paper's Fig. 1(c): every column mixes latent S, C and F, so none is an instrument."""
    s, f, u = rng.normal(size=(rows, 1)), rng.normal(size=(rows, 2)), rng.normal(size=rows)
    c = rng.normal(size=(rows, 2)) + 0.5 * s + 0.5 * f
    x = np.c_[s, c, f] @ rng.normal(size=(5, 12)) + 0.3 * rng.normal(size=(rows, 12))
    w = assign(rng, 1.5 * s[:, 0] + c @ [0.8, -0.5] + 1.5 * u)
    y = 2 * w + c @ [1, 1] + f @ [1, -0.5] + 0.5 * f[:, 0] ** 2 + 2 * u + rng.normal(size=rows)
    return study(x, w, y, 2.0)


def heterogeneous(rng: Generator, rows: int) -> Study:
    """The effect varies with X4 and X7 (standard deviation 1.12); three valid columns."""
    x, u = rng.normal(size=(rows, 8)), rng.normal(size=rows)
    w = assign(rng, x[:, :5] @ [0.9, 0.8, 0.7, 0.6, -0.6] + u)
    effect = 2 + x[:, 3] + 0.5 * x[:, 6]
    y = effect * w + x[:, 3:] @ signed(rng, 5) + 2 * u + rng.normal(size=rows)
    return study(x, w, y, effect, range(3))


def binary_outcome(rng: Generator, rows: int) -> Study:
    """A yes/no outcome; the effect is a risk difference. Three valid columns."""
    x, u = rng.normal(size=(rows, 8)), rng.normal(size=rows)
    w = assign(rng, x[:, :5] @ [0.9, 0.8, 0.7, 0.6, -0.6] + 1.5 * u)
    risk = x[:, 3:] @ signed(rng, 5, 0.3, 0.6) + 1.5 * u - 0.5
    y = assign(rng, risk + w)
    return study(x, w, y, expit(risk + 1) - expit(risk), range(3), other_arm=assign(rng, risk + 1 - w))


def wide(rng: Generator, rows: int) -> Study:
    """Sixty columns: five valid, ten confounders, ten risk factors, the rest noise."""
    x, u = rng.normal(size=(rows, 60)), rng.normal(size=rows)
    w = assign(rng, x[:, :15] @ signed(rng, 15, 0.3, 0.7) + 1.5 * u)
    y = 2 * w + x[:, 5:25] @ signed(rng, 20) + 2 * u + rng.normal(size=rows)
    return study(x, w, y, 2.0, range(5))


def no_instrument(rng: Generator, rows: int) -> Study:
    """Trap: all is linear and every column is a confounder. Nothing identifies the effect."""
    x, u = rng.normal(size=(rows, 8)), rng.normal(size=rows)
    w = x @ rng.uniform(0.2, 0.6, 8) + u + rng.normal(size=rows)
    return study(x, w, w + x @ rng.uniform(0.4, 1.2, 8) + 2 * u + rng.normal(size=rows), 1.0)


def rough_outcome(rng: Generator, rows: int) -> Study:
    """Trap: no valid column, and the outcome curves in every direction, as the propensity does."""
    x, u = rng.normal(size=(rows, 6)), rng.normal(size=rows)
    w = assign(rng, x @ rng.uniform(0.4, 1.2, 6) + u - 0.5)
    nonlinear = np.tanh(x @ rng.normal(0, 0.6, (6, 8)) + rng.normal(size=8)) @ rng.normal(size=8)
    y = 2 * w + x @ rng.uniform(0.4, 1.2, 6) + nonlinear + 2 * u + rng.normal(size=rows)
    return study(x, w, y, 2.0)


def proxies(rng: Generator, rows: int) -> Study:
    """Trap: five noisy readings of one confounder agree with each other on a wrong effect."""
    u, others = rng.normal(size=rows), rng.normal(size=(rows, 3))
    x = np.c_[u[:, None] + rng.normal(size=(rows, 5)), others]
    w = u + others @ signed(rng, 3, 0.3, 0.6) + rng.normal(size=rows)
    return study(x, w, w + 2 * u + others @ signed(rng, 3) + rng.normal(size=rows), 1.0)


Scenario = Callable[[Generator, int], Study]

CORE: tuple[Scenario, ...] = (
    *(paper, paper_figure, plurality, mixed, heterogeneous, binary_outcome, wide),
    *(no_instrument, rough_outcome, proxies),
)
