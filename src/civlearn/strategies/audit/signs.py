"""The signs of a real instrument: how they rank the columns, and when they suffice to suggest one.

No sign proves that a column reaches the outcome only through the treatment. A suggested column leaves the
adjusted estimate, which is then wrong if the column is a confounder. So only the marks of an experiment
let a suggestion move that estimate far.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Floats
from civlearn.strategies.audit.implied import Implied
from civlearn.strategies.audit.take_up import OneSided, TakeUp
from civlearn.strategies.audit.ties import Ties

_EXAMINED_ROWS, _EXAMINED_CELLS, _EXAMINED_COLUMNS = 20_000, 2_000_000, 8
_MOST_ROWS = 2 / 3
_CLEAR = 20.0  # a first-stage F that noise reaches in one column of 100,000
_NOTABLE, _STRONG, _OBEYED = 0.02, 0.1, 0.8  # shares of the treatment's variance

# The most hidden confounding that a suggestion may imply, as a correlation.
_IN_A_TRIAL, _WHEN_HARMLESS, _WHEN_ASSIGNED = 0.55, 0.3, 0.1
_HARMLESS = 3.0  # standard errors by which the adjusted estimate moves

# The scales of `Ties.gap` for an instrument, whose gap is hidden confounding, and for any other column.
_INSTRUMENT_GAP, _OTHER_GAP = 0.3, 1.2
_DECISIVE = 3.0  # log odds


@dataclass(frozen=True)
class Signs:
    """What speaks for one column and against it."""

    suggested: bool = False
    one_sided: OneSided | None = None
    dominant: bool = False
    follows_treatment: bool = False
    refuted: bool = False


def examine(implied: Implied, ties: Ties, shift: Callable[[int], float]) -> list[Signs]:
    """Only the few columns that move the treatment clearly are looked at row by row.

    `shift` is `Ties.shift` of one column under the fit's own controls, which see its curves and products.
    """
    signs = [Signs() for _ in implied.own]
    notable = (ties.share > _NOTABLE) | ties.stands_out
    worth = np.flatnonzero((implied.strength > _CLEAR) & notable & ~ties.is_grouping)
    if len(worth):
        sample = implied.design.subset(min(_EXAMINED_ROWS, _EXAMINED_CELLS // len(implied.precision)))
        for j in worth[np.argsort(-ties.share[worth], kind="stable")][:_EXAMINED_COLUMNS]:
            own = implied.own[j]
            signs[j] = _signs(TakeUp(sample, own, implied.directions[own, j]), ties, j, shift)
    # A study has one offer. Several one-sided columns are the dummies of one category.
    if sum(one.one_sided is not None for one in signs) > 1:
        return [one if one.one_sided is None else Signs() for one in signs]
    return signs


def _signs(take_up: TakeUp, ties: Ties, j: int, shift: Callable[[int], float]) -> Signs:
    share, needed, side = ties.share[j], abs(ties.confounding[j]), take_up.one_sided
    obeyed = ties.balanced[j] and share > _OBEYED
    if ties.follows_treatment[j] or (share > _NOTABLE and not obeyed and take_up.restates_treatment):
        return Signs(follows_treatment=True)
    if side and side.leaves_no_choice:
        return Signs()
    # Who completed the treatment, and who was in another arm, are one-sided too. So an offer that is not
    # coded the usual way needs the other columns to show that it came first.
    if side and not side.is_offer:
        reversed_treatment = np.mean(take_up.sample.w == take_up.sample.w.max()) > _MOST_ROWS
        if not (ties.precedes_treatment[j] and (ties.balanced[j] or reversed_treatment)):
            return Signs(follows_treatment=True)
    elif side and take_up.flags_the_untreated and not ties.precedes_treatment[j]:
        return Signs()

    one_sided, lottery = side is not None, bool(ties.stands_out[j])
    dominant = bool(share > max(_STRONG, 3 * ties.predicted[j], 2 * ties.others_share[j]))
    assigned = one_sided or (lottery and dominant and take_up.has_arms)
    trial = one_sided and ties.balanced[j]
    harmless = (one_sided or lottery or dominant) and ties.shift[j] < _HARMLESS
    refuted = bool((assigned or harmless) and take_up.is_refuted)
    # The costly tests come last. One also fails if the effect varies with take-up, so small cases skip it.
    suggested = bool(
        not refuted
        and (
            (assigned and needed < _WHEN_ASSIGNED)
            or (trial and needed < _IN_A_TRIAL and not take_up.acts_without_moving)
            or (harmless and needed < _WHEN_HARMLESS and not take_up.is_code and shift(j) < _HARMLESS)
        )
    )
    return Signs(suggested, side, dominant, refuted=refuted)


def log_odds(implied: Implied, ties: Ties, signs: list[Signs]) -> Floats:
    """A sum of rough log likelihood ratios. Each is bounded, but for the one that rules out noise."""
    # An instrument moves the treatment: the log chance that the column is not noise.
    excess = (implied.strength - 1) * np.sqrt(implied.terms)
    moves = -np.logaddexp(0, (6 - excess) / 2)
    # Its estimate needs little hidden confounding. Any other column's has its direct effect too.
    modest = _log_cauchy(ties.gap, ties.gap_error, _INSTRUMENT_GAP) - _log_cauchy(
        ties.gap, ties.gap_error, _OTHER_GAP
    )
    # It is tied to the treatment more than to the other columns.
    apart = np.log((ties.share + _NOTABLE) / (ties.predicted + _NOTABLE)) / 2
    marks = [
        (one.one_sided is not None) + one.suggested - one.follows_treatment - one.refuted for one in signs
    ]
    return moves + modest + apart - ties.is_grouping + _DECISIVE * np.array(marks)


def _log_cauchy(gap: Floats, error: Floats, scale: float) -> Floats:
    width = np.hypot(scale, error)
    return -np.log(width) - np.log1p((gap / width) ** 2)
