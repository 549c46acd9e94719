"""Weights that let the rows with every covariate stand for all rows, when gaps are not purely by chance.

Complete rows give the right effect if gaps depend only on covariates and instruments, even on the lost value
itself. If gaps depend on the treatment or the outcome they do not, and each row is weighted by one over its
chance of being complete. Columns are taken in turn, from the fewest gaps, each given those before it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.columns import Index, rows_of
from civlearn.design.fixed_effects import FixedEffects, compact
from civlearn.design.gaps import covariates_with_gaps
from civlearn.design.layout import Feature, Layout
from civlearn.design.roles import Roles
from civlearn.design.rows import Rows
from civlearn.design.tally import Tally
from civlearn.design.terms import describe
from civlearn.io.values import Values

MODELLED_ROWS = 50_000
_EVIDENCE = 0.01  # a p-value
_FEWEST_GAPS, _LEAST_SHARE = 15, 0.01
_MOST_GIVEN, _MOST_LEVELS = 40, 30
_LARGEST_ODDS = 30.0  # so that no row stands for more than about this many


@dataclass(frozen=True)
class Tilt:
    """The odds that one column has a gap."""

    column: str
    given: Layout  # instruments, then covariates
    own: Layout  # the outcome and the treatments; empty if the gaps do not depend on them
    slopes: Floats

    def terms(self, values: Mapping[str, Values], rows: int, index: Index) -> tuple[Floats, Floats]:
        given, own = (np.clip(part.fill(values, rows, index), -4, 4) for part in (self.given, self.own))
        bends = np.abs(own[:, self.own.continuous])
        products = own[:, :1] * own[:, 1:], own * given[:, :1] if given.shape[1] else own[:, :0]
        curved = np.abs(given[:, self.given.continuous])
        return np.c_[np.ones(rows), given, curved], np.hstack([own, bends, *products])

    def weights(self, values: Mapping[str, Values], rows: int, index: Index) -> Floats:
        odds = np.hstack(self.terms(values, rows, index)) @ self.slopes
        return 1 + np.exp(np.minimum(odds, np.log(_LARGEST_ODDS)))

    @property
    def note(self) -> str:
        cause = "the treatment or the outcome" if self.own.features else "other columns"
        return (
            f"The gaps in {self.column!r} depend on {cause}, so complete rows are weighted to stand for all."
        )


def fit_tilts(values: Mapping[str, Values], roles: Roles, effects: Sequence[Ints] = ()) -> list[Tilt]:
    """`values` and the codes of any fixed `effects` are of rows that lack nothing but covariates."""
    index = np.arange(len(values[roles.outcome].numbers))
    features = {name: _features(column, name) for name, column in values.items()}
    own = Layout(
        tuple(f for n in (roles.outcome, roles.treatment, *roles.endogenous) for f in features[n]), {}, ()
    )
    gapped = covariates_with_gaps(values, roles, None)
    known, tilts = [name for name in roles.covariates if name not in gapped], []
    for column in reversed(gapped):
        gap = np.isnan(values[column].numbers[index])
        if min(gap.sum(), (~gap).sum()) >= max(_FEWEST_GAPS, _LEAST_SHARE * len(gap)):
            candidates = [
                [f for name in names for f in features[name]] for names in (roles.instruments, known)
            ]
            given = _most_related(candidates, values, index, gap)
            codes = tuple(compact(level[index]) for level in effects)
            rows = Rows(len(index), fixed_effects=FixedEffects(("",) * len(codes), codes) if codes else None)
            if tilt := _fit(Tilt(column, given, own, np.zeros(0)), values, index, gap, rows):
                tilts.append(tilt)
        known.append(column)
        index = index[~gap]
    return tilts


def reweighted(
    weights: Floats | None, tilts: Sequence[Tilt], values: Mapping[str, Values], index: Index
) -> Floats | None:
    """`weights`, of the rows at `index`, times each tilt's."""
    for tilt in tilts:
        places = np.arange(len(values[tilt.column].numbers))[index]
        more = Rows(len(places)).map(lambda b: tilt.weights(values, len(places[b]), places[b]))  # noqa: B023
        weights = more if weights is None else weights * more
    return weights


def _features(values: Values, name: str) -> list[Feature]:
    """With a category's levels numbered as in `values`."""
    tally = Tally.of(values)
    found = [feature for feature in describe(tally, name) if feature.kind != "missing"]
    if not values.is_category:
        return found
    levels = tally.commonest_first
    return [replace(f, level=values.levels.index(levels[f.level])) for f in found[:_MOST_LEVELS]]


def _most_related(
    kinds: Sequence[list[Feature]], values: Mapping[str, Values], index: Ints, gap: Flags
) -> Layout:
    room, chosen = min(_MOST_GIVEN, int(min(gap.sum(), (~gap).sum())) // 10 + 1), []
    for features in kinds:
        links = [
            abs((gap - gap.mean()) @ Layout((f,), {}, ()).fill(values, len(index), index)[:, 0])
            for f in features
        ]
        chosen += [features[j] for j in np.argsort(np.negative(links))[:room]]
    return Layout(tuple(chosen), {}, ())


def _fit(tilt: Tilt, values: Mapping[str, Values], index: Ints, gap: Flags, rows: Rows) -> Tilt | None:
    given, own = tilt.terms(values, len(index), index)
    gaps, given_left, own_left = (rows.within(part) for part in (gap.astype(float), given, own))
    if not gaps.any():  # whole groups are lost, which their fixed effects allow for
        return None
    if _is_related(gaps, own_left, given_left):
        lost = rows_of(values[tilt.column], index)
        seen = np.c_[own[:, : len(tilt.own.features)], given[:, 1 : min(4, 1 + len(tilt.given.features))]]
        if not lost.is_category and _is_self_masked(gap, lost.numbers, seen):
            return None
        return replace(tilt, slopes=_balance(np.c_[given, own], gap))
    # Here the weights only restore the mix of rows, over which an effect that varies is averaged.
    if given.shape[1] > 1 and _is_related(gaps, given_left[:, 1:], given_left[:, :1]):
        return replace(tilt, own=Layout((), {}, ()), slopes=_balance(given, gap))
    return None


def _is_related(gaps: Floats, terms: Floats, given: Floats) -> bool:
    """By a robust score test."""
    both = np.c_[gaps, terms]
    left = both - given @ np.linalg.lstsq(given, both, rcond=1e-9)[0]
    scores = left[:, 1:] * left[:, :1]
    slopes, _, rank, _ = np.linalg.lstsq(scores, np.ones(len(gaps)), rcond=1e-7)
    return bool(rank and chdtrc(rank, scores.sum(axis=0) @ slopes) < _EVIDENCE)


def _is_self_masked(gap: Flags, lost: Floats, seen: Floats) -> bool:
    """Whether rows with a gap differ in what is `seen` just as a shift in the lost value would make them."""
    known = lost[~gap] - lost[~gap].mean()
    if not known.any():
        return False
    known /= known.std()
    slopes = known @ seen[~gap] / len(known)
    difference = seen[gap].mean(axis=0) - seen[~gap].mean(axis=0)
    noise = sum(np.cov(seen[side].T) / side.sum() for side in (gap, ~gap))
    slope_noise = np.cov((seen[~gap] - np.outer(known, slopes)).T) / len(known)

    def misfit(shift: float) -> float:
        left = difference - shift * slopes
        return float(left @ np.linalg.pinv(noise + shift**2 * slope_noise, rcond=1e-10) @ left)

    best = min(map(misfit, np.linspace(-3, 3, 301)))
    return bool(chdtrc(len(slopes) - 1, best) > _EVIDENCE > chdtrc(1, misfit(0) - best))


def _balance(terms: Floats, gap: Flags) -> Floats:
    """Log odds under which complete rows, weighted by the odds, sum to the others in every term.

    This is inverse probability tilting (Graham, Pinto and Egel, 2012). It minimises, by Newton's method,
    the sum over complete rows of exp(t'b), less the sum over the others of t'b.
    """
    complete, target = terms[~gap], terms[gap].sum(axis=0)
    ridge = np.r_[0.0, np.full(terms.shape[1] - 1, 2.0)]  # for gaps that no complete row resembles

    def loss(slopes: Floats) -> float:
        odds = np.exp(np.minimum(complete @ slopes, 50))
        return float(odds.sum() - target @ slopes + ridge @ slopes**2 / 2)

    slopes = np.r_[np.log(gap.sum() / len(complete)), np.zeros(terms.shape[1] - 1)]
    for _ in range(50):
        odds = np.exp(complete @ slopes)
        gradient = odds @ complete - target + ridge * slopes
        step = np.linalg.solve((complete.T * odds) @ complete + np.diag(ridge), gradient)
        if gradient @ step < 1e-6:
            break
        while loss(slopes - step) > loss(slopes):
            step /= 2
        slopes -= step
    return slopes
