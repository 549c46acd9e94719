"""What the search's evidence amounts to. Nothing here depends on the seed."""

import math
from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Interval
from civlearn.inference.confidence import scaled
from civlearn.strategies.answer import Explanation
from civlearn.strategies.search.evidence import implied_error
from civlearn.strategies.search.posterior import Posterior
from civlearn.strategies.search.search import Search

_LIKELY_VALID = 0.35
_RIVAL = 0.25  # an explanation this likely, relative to the best, is its rival
_WORTH_LISTING, _CONSISTENT = 0.025, 1e-3
_LEAST_DOUBT, _DOUBT_WITH_BEND, _MOST_DOUBT = 0.06, 0.35, 0.62
_TIGHT = 0.055  # a witness's standard error, as a share of the bias from strong confounding
_WIDEST_IDENTIFIED = 0.7  # of the bias from strong confounding; about a first-stage F of 30
_CLEAR_CONFOUNDING = 2.8  # standard errors from the adjusted estimate
_PLAINLY_INVALID = 4.5  # standard errors


@dataclass(frozen=True)
class Finding:
    verdict: str
    cause: str  # a key of `reasons.REASONS`
    explanations: tuple[Explanation, ...] = ()  # best first, in the table's units
    best: Posterior | None = None  # the peak behind the first explanation
    point: float | None = None  # None when the adjusted estimate is the best answer
    instruments: tuple[int, ...] = ()  # the witnesses, all whole columns, that a second stage can use
    rivals: tuple[Interval, ...] = ()  # which the interval must cover, in standardised units


def judge(search: Search, columns: tuple[str, ...], unit: float) -> Finding:
    eligible, scale = search.screening.eligible, search.scale
    peaks, rivals = _peaks(search)
    explanations = tuple(_explain(*peak, search, columns, unit) for peak in peaks[:4])
    if not peaks or search.for_point.unidentified > _tolerable_doubt(peaks[0][0], search):
        return Finding(
            "not_identified", "no_witness" if not eligible else "few_agree" if peaks else "none_agree"
        )

    best = peaks[0][0]
    valid = _valid_witnesses(best)
    whole = tuple(j for j in valid if eligible[j].whole)
    precision = {
        group: sum(implied_error(eligible[j], scale) ** -2 for j in group) for group in (valid, whole)
    }
    bend_error = math.inf if search.bend is None else implied_error(search.bend.witness, scale)
    others = max(bend_error**-2, precision[valid] - precision[whole])
    instruments = whole if precision[whole] > others else ()

    point: float | None = best.quantile(0.5)
    low, high = search.for_interval.interval()
    cause = "witnesses" if precision[valid] > bend_error**-2 else "curvature"
    gap = abs(search.bend.witness.effect - scale.adjusted) if search.bend else 0.0
    bend_decides = gap > _CLEAR_CONFOUNDING * bend_error
    if cause == "witnesses" and not (bend_decides or search.asserted or _stand_apart(best, search)):
        return Finding("not_identified", "blurred", explanations)
    # The bend alone is a noisy instrument. It overrules adjustment only when it clearly differs from it.
    if cause == "curvature" and not bend_decides:
        if math.isinf(high - low):
            return Finding("not_identified", "few_agree")
        cause, point, instruments = "confirms_adjustment", None, ()
    doubts = {
        "rivals": rivals > 1,
        "could_be_chance": math.isinf(high - low),
        "imprecise": high - low > _WIDEST_IDENTIFIED * scale.spread,
    }
    doubt = next((name for name, applies in doubts.items() if applies), None)
    covered = tuple(scaled(one.interval, 1 / unit) for one in explanations[:rivals]) if rivals > 1 else ()
    verdict = "weak" if doubt else "identified"
    return Finding(verdict, doubt or cause, explanations, best, point, instruments, covered)


def _peaks(search: Search) -> tuple[list[tuple[Posterior, Posterior]], int]:
    """Each peak under the estimate's prior and the interval's, best first, and how many fit about alike."""
    modes = search.for_point.modes()
    most, largest = modes[0].mass.sum(), len(_valid_witnesses(modes[0]))
    rivals, others = [], []
    for mode in modes:
        peak, mass = (mode, search.for_interval.restricted(mode.mass > 0)), mode.mass.sum()
        listed = max(view.mass.sum() for view in peak) > _WORTH_LISTING
        # Among candidates it is the size of a group that counts, not how tightly it happens to agree.
        as_large = search.asserted and mass > _CONSISTENT * most and len(_valid_witnesses(mode)) >= largest
        if as_large or (listed and mass > _RIVAL * most):
            rivals.append(peak)
        elif listed:
            others.append(peak)
    if not search.asserted:
        # Between explanations that fit alike, the one that claims less hidden confounding risks less.
        rivals.sort(key=lambda peak: abs(peak[0].quantile(0.5) - search.scale.adjusted))
    return rivals + others, len(rivals)


def _tolerable_doubt(best: Posterior, search: Search) -> float:
    """How much chance of no identification still lets the estimate leave the adjusted one.

    Chance makes loose agreements often and tight ones seldom, so a loose one needs more behind it.
    An agreement is only as tight as its third most precise witness.
    """
    if search.asserted:
        return _MOST_DOUBT
    if (
        search.bend is not None
        and search.bend.doubt < _DOUBT_WITH_BEND
        and best.bend_valid.sum() > 0.9 * best.mass.sum()
    ):
        return _DOUBT_WITH_BEND
    errors = sorted(implied_error(search.screening.eligible[j], search.scale) for j in _valid_witnesses(best))
    looseness = errors[2] / search.scale.spread if len(errors) > 2 else math.inf
    return float(np.clip(_MOST_DOUBT * (_TIGHT / looseness) ** 2, _LEAST_DOUBT, _MOST_DOUBT))


def _stand_apart(best: Posterior, search: Search) -> bool:
    """Whether the invalid witnesses are plainly invalid. If none is, agreeing may only mean being noisy."""
    valid, effect = _valid_witnesses(best), best.quantile(0.5)
    others = [
        one for j, one in enumerate(search.screening.eligible) if j not in valid
    ] + search.screening.refuted
    distances = [abs(one.effect - effect) / implied_error(one, search.scale) for one in others]
    # One witness against one other is a toss-up, however far apart they are.
    enough = len(others) >= (2 if len(valid) == 1 else 1)
    return bool(enough and np.median(distances) > _PLAINLY_INVALID)


def _valid_witnesses(mode: Posterior) -> tuple[int, ...]:
    return tuple(np.flatnonzero(mode.valid.sum(axis=1) > _LIKELY_VALID * mode.mass.sum()).tolist())


def _explain(
    mode: Posterior, unshrunk: Posterior, search: Search, columns: tuple[str, ...], unit: float
) -> Explanation:
    valid = [search.screening.eligible[j] for j in _valid_witnesses(mode)]
    bent = sorted({columns[j] for witness in valid for j in witness.columns - witness.whole})
    bends = [f"the treatment's bends in {' and '.join(bent)}"] if bent else []
    if mode.bend_valid.sum() > 0.5 * mode.mass.sum():
        bends.append("the bend in the chance of treatment")
    return Explanation(
        effect=mode.quantile(0.5) * unit,
        interval=(unshrunk.quantile(0.025) * unit, unshrunk.quantile(0.975) * unit),
        probability=float(unshrunk.mass.sum()),
        columns=tuple(sorted(columns[j] for witness in valid for j in witness.whole)),
        bends=tuple(bends),
    )
