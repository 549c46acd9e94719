"""What the evidence amounts to under each assumption. Nothing here depends on the seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.strategies.search.candidates import Candidate, Screening
from civlearn.strategies.search.evidence import Evidence, allowing_lookalikes, effect_grid, weigh
from civlearn.strategies.search.measure import Measured
from civlearn.strategies.search.posterior import Posterior, combine
from civlearn.strategies.search.settings import SETTINGS

_MOST_LISTED = 4


@dataclass(frozen=True)
class Account:
    """One peak of the posterior, and what is valid in it."""

    effect: float
    peak: Posterior  # under the interval's prior
    columns: tuple[int, ...] = ()  # excluded from the outcome altogether
    nonlinear: tuple[int, ...] = ()  # of which only the treatment's nonlinear terms are
    curvature: bool = False
    separate: int = 0  # how many candidates those columns and terms make


@dataclass(frozen=True)
class Finding:
    """In standardised units. Columns are positions in the layout."""

    cause: str  # a key of `reasons.VERDICTS`
    posterior: Posterior  # for the interval
    validity: dict[int, float]  # each column's chance of being valid
    accounts: tuple[Account, ...] = ()  # best first
    rivals: int = 1  # how many of the accounts fit about alike; the interval covers them all
    best: Posterior | None = None  # the peak that gives the estimate; None if that is the adjusted one
    group: tuple[int, ...] = ()  # the candidates in that peak that a second stage should measure again
    columns: tuple[int, ...] = ()  # theirs; or with no `best`, a column that was picked by its signs alone
    mentioned: tuple[int, ...] = ()  # other columns that the reason speaks of
    also: tuple[Posterior, ...] = ()  # what else the interval must cover
    presumed: bool = False  # it rests on the premise that an instrument exists


def without_premise(measured: Measured, *, granted: bool = False) -> Finding:
    """The estimate leaves the adjusted one only for an account that would rarely arise by chance.

    If the analyst has `granted` that an instrument exists, that changes the verdict and none of the figures.
    """
    eligible = measured.screening.eligible
    evidence = allowing_lookalikes(
        _weighed(measured), measured.screening, measured.scale, measured.moments.rows
    )
    # One valid column among several looks like any other.
    finding = _leading(measured, evidence, SETTINGS.valid_counts, enough=2)
    if not measured.comparable:
        return Finding("few_units", finding.posterior, {})
    if finding.best is not None and finding.best.chance > _needed(finding.best, measured):
        if not finding.accounts[0].curvature or finding.accounts[0].separate > 2:
            # The answer is now the `instrument` row, whose premise gives less weight to there being none.
            counts = (SETTINGS.premise_counts[0], *SETTINGS.valid_counts[1:])
            return replace(
                finding, posterior=combine(evidence, measured, counts, SETTINGS.interval_prior, enough=2)
            )
        # The curvature has shown a hidden confounder, which makes a valid column no longer a long shot.
        sharper = _presuming(measured, np.zeros(len(measured.moments.layout.columns)))
        doubted = sharper.cause == "agreement" and finding.posterior.chance < SETTINGS.sure and not granted
        return replace(sharper, cause="could_be_chance") if doubted else sharper
    kept = Finding("none_agree", finding.posterior, finding.validity)
    if evidence.lookalikes:
        return replace(
            kept, cause="lookalikes", mentioned=_columns([eligible[j] for j in evidence.lookalikes])
        )
    if measured.curvature is None or finding.posterior.unidentified > 1 - SETTINGS.sure:
        if finding.accounts and len(agreeing := finding.accounts[0].columns) > 1:
            return replace(kept, cause="few_agree", mentioned=agreeing)
        return kept if eligible else replace(kept, cause="no_candidate")
    low, high = finding.posterior.interval(SETTINGS.sure)
    central = abs(measured.scale.adjusted - (low + high) / 2) < (high - low) / 4
    cause = "confirms" if central and 1 - finding.posterior.hidden > SETTINGS.sure else "inconclusive"
    return replace(kept, cause=cause, accounts=finding.accounts)


def with_premise(measured: Measured, log_odds: Floats, suggested: Sequence[int]) -> Finding:
    """A confounder is hidden, and some column or the curvature is valid. The columns' odds are the audit's.

    Unless a column is suggested, curvature picks among them better than their signs do. Doubtful curvature
    must earn that against the signs.
    """
    if measured.curvature is not None and not suggested:
        trusted = measured.doubt < 0.5
        finding = _presuming(measured, np.zeros(len(log_odds)) if trusted else log_odds)
        if finding.best is not None and (trusted or finding.accounts[0].curvature):
            return replace(finding, cause="presumed", presumed=True)
    if suggested:  # beside a column with the marks of an instrument, no ordinary one is plausible
        log_odds = np.where(np.isin(np.arange(len(log_odds)), suggested), log_odds, -np.inf)
    found = _presuming(replace(measured, curvature=None), log_odds)
    others = (found.posterior,) if found.accounts and len(suggested) != 1 else ()
    cause, first = "suggested" if suggested else "first", (int(np.argmax(log_odds)),)
    accounts = tuple(sorted(found.accounts, key=lambda account: first[0] not in account.columns))
    return Finding(
        cause, found.posterior, found.validity, accounts, columns=first, also=others, presumed=True
    )


def among_named(measured: Measured) -> Finding:
    """The largest group of the analyst's candidates that agree is valid."""
    eligible, refuted = measured.screening.eligible, measured.screening.refuted
    # A candidate is a group by itself only if it has no rival, not if its rivals were refuted.
    enough = 1 if len(eligible) + len(refuted) == 1 else 2
    finding = _leading(measured, _weighed(measured), SETTINGS.named_counts, enough=enough, named=True)
    kept = Finding("none_agree", finding.posterior, finding.validity)
    if not measured.comparable:
        return replace(kept, cause="few_units")
    if finding.best is not None and finding.posterior.mass.sum() > SETTINGS.to_move:
        if enough == 1:
            return replace(finding, cause="only") if finding.cause == "agreement" else finding
        return _unless_dominated(finding, [eligible[j] for j in finding.best.likely_valid], measured)
    if len(eligible) == 1:
        return replace(kept, cause="lone", mentioned=_columns(eligible))
    return kept if eligible else replace(kept, cause="no_candidate")


def _unless_dominated(finding: Finding, group: Sequence[Candidate], measured: Measured) -> Finding:
    """Far looser candidates would agree with nearly anything, so they confirm only what they show alone."""
    precisions = np.array([measured.scale.implied_error(one) ** -2 for one in group])
    if len(group) < 2 or precisions.max() < SETTINGS.dominant * precisions.sum():
        return finding
    leader = int(np.argmax(precisions))
    precisions[leader] = 0.0
    rest = Posterior.normal(
        precisions @ [one.effect for one in group] / precisions.sum(), precisions.sum() ** -0.5
    )
    cause = "dominated" if finding.cause == "agreement" else finding.cause
    return replace(finding, cause=cause, mentioned=_columns([group[leader]]), also=(rest,))


def _presuming(measured: Measured, log_odds: Floats) -> Finding:
    """Some instrument exists, so the columns' odds are relative to each other, and none is ruled out."""
    eligible, refuted = measured.screening.eligible, measured.screening.refuted
    candidates = [*eligible, *refuted]
    odds = np.exp([max(log_odds[list(one.whole)], default=log_odds.min()) for one in candidates])
    odds[len(eligible) :] *= SETTINGS.refuted_odds
    odds *= len(odds) / max(odds.sum(), 1e-300)
    weighted = [replace(one, odds=float(own)) for one, own in zip(candidates, odds, strict=True)]
    measured = replace(measured, screening=Screening(weighted, []))
    none, *some = SETTINGS.premise_counts
    counts = [0.0 if measured.curvature is None else none, *some]
    return _leading(measured, _weighed(measured), counts, enough=1, width=SETTINGS.premise_prior)


def _needed(best: Posterior, measured: Measured) -> float:
    """The chance that an account needs. An agreement is only as tight as its third most precise member."""
    errors = sorted(measured.scale.implied_error(measured.screening.eligible[j]) for j in best.likely_valid)
    if len(errors) < 2 and (curvature := measured.curvature) is not None:
        gap = abs(curvature.effect - measured.scale.adjusted) / measured.scale.implied_error(curvature)
        if gap < SETTINGS.least_gap:
            return 1.0
    move = abs(best.quantile(0.5) - measured.scale.adjusted)
    tight = len(errors) > 2 and errors[2] < min(SETTINGS.tight * measured.scale.spread, move / SETTINGS.far)
    return SETTINGS.to_move_if_tight if tight else SETTINGS.to_move


def _weighed(measured: Measured) -> Evidence:
    curvature = [] if measured.curvature is None else [measured.curvature]
    effects = effect_grid([*measured.screening.eligible, *curvature], measured.scale)
    return weigh(measured.screening, effects, measured.scale)


def _leading(
    measured: Measured,
    evidence: Evidence,
    counts: Sequence[float],
    *,
    enough: int,
    named: bool = False,
    width: float = SETTINGS.point_prior,
) -> Finding:
    """The likeliest account, and what stands against it."""
    eligible, scale = measured.screening.eligible, measured.scale
    for_point, for_interval = (
        combine(evidence, measured, counts, prior, enough=enough)
        for prior in (width, SETTINGS.interval_prior)
    )
    chances = np.minimum(for_point.valid.sum(axis=1), 1.0).tolist()
    validity = {j: chance for one, chance in zip(eligible, chances, strict=True) for j in one.whole}
    peaks, rivals = ranked(for_point, for_interval, by_size=named)
    if not peaks:
        return Finding("none_agree", for_interval, validity)
    accounts = tuple(_account(peak, for_interval, eligible) for peak in peaks)
    best = peaks[0]

    def precision(group: Sequence[int]) -> float:
        return sum(scale.implied_error(eligible[j]) ** -2 for j in group)

    valid = best.likely_valid
    whole = tuple(j for j in valid if eligible[j].whole)
    of_curvature = scale.implied_error(measured.curvature) ** -2 if measured.curvature is not None else 0.0
    group = whole if precision(whole) > max(of_curvature, precision(valid) - precision(whole)) else ()
    sure = accounts[0].peak.mass.sum() if named else accounts[0].peak.chance
    doubts = {
        "rivals": rivals > 1,
        "could_be_chance": sure < SETTINGS.sure,
        "imprecise": not _narrow(for_interval, measured),
    }
    cause = next((name for name, applies in doubts.items() if applies), "agreement")
    columns = _columns([eligible[j] for j in group])
    return Finding(cause, for_interval, validity, accounts, rivals, best, group, columns)


def ranked(for_point: Posterior, for_interval: Posterior, *, by_size: bool) -> tuple[list[Posterior], int]:
    """The peaks worth listing, best first, and how many of them are rivals.

    With `by_size`, a group as large as the best is its rival, however loosely it happens to agree.
    """
    peaks = for_point.peaks()
    rivals, others = [], []
    for peak in peaks:
        share = peak.mass.sum() / peaks[0].mass.sum()
        listed = max(peak.mass.sum(), for_interval.mass[peak.mass > 0].sum()) > SETTINGS.worth_listing
        as_large = by_size and len(peak.likely_valid) >= len(peaks[0].likely_valid)
        if (listed and share > SETTINGS.rival) or (as_large and share > SETTINGS.still_possible):
            rivals.append(peak)
        elif listed:
            others.append(peak)
    return [*rivals, *others][: max(_MOST_LISTED, len(rivals))], len(rivals)


def _narrow(posterior: Posterior, measured: Measured) -> bool:
    low, high = posterior.interval(SETTINGS.sure)
    return high - low < SETTINGS.widest * measured.scale.spread


def _columns(candidates: Sequence[Candidate]) -> tuple[int, ...]:
    return tuple(sorted({j for candidate in candidates for j in candidate.whole}))


def _account(peak: Posterior, for_interval: Posterior, eligible: Sequence[Candidate]) -> Account:
    valid = [eligible[j] for j in peak.likely_valid]
    return Account(
        effect=peak.quantile(0.5),
        peak=for_interval.restricted(peak.mass > 0),
        columns=_columns(valid),
        nonlinear=tuple(sorted({j for one in valid for j in one.columns - one.whole})),
        curvature=bool(peak.curvature_valid.sum() > peak.mass.sum() / 2),
        separate=len(valid),
    )
