"""Whether the covariates differ with a treatment or an instrument, and who the compliers are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincc, fdtrc

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.effects.average import Fit
from civlearn.effects.treated import TreatedScores
from civlearn.inference.checks import WEAK_BELOW, Diagnostic
from civlearn.inference.least_squares import side_by_side, solve, with_intercept
from civlearn.inference.second_stage import SecondStage
from civlearn.section import Section

_FAILED = 1e-3  # a p-value for the joint test
_MOST_SHOWN = 100
_MIXING_ROWS = 100_000


@dataclass(frozen=True)
class Balance:
    """How each covariate differs with an assignment, within any fixed effects."""

    table: pd.DataFrame  # the largest standardised difference first
    test: Diagnostic  # of no difference in any
    two_arms: bool

    @property
    def failed(self) -> bool:
        """Whether chance can plainly not explain the differences."""
        return self.test.p_value is not None and self.test.p_value < _FAILED

    @property
    def finding(self) -> str:
        """The joint test and the largest difference, to follow "The covariates"."""
        p_value = self.test.p_value or 0.0
        figure = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
        size = abs(self.table["std_difference"].iloc[0])
        largest = f"the largest difference is {size:.2f} standard deviations, in {self.table.index[0]!r}"
        reading = "are not balanced" if self.failed else "pass the balance check"
        if not self.failed and p_value < 0.01:
            reading = "differ somewhat more than is usual by chance"
        return f"{reading} ({figure}; {largest})"

    def section(self, key: str, title: str, assignment: str, reading: str) -> Section:
        per = "between the two values of" if self.two_arms else "per standard deviation of"
        text = (
            f"The covariates {self.finding}. Each difference is {per} {assignment}, within any fixed "
            f"effects; std_difference is the same in the covariate's standard deviations. {reading}"
        )
        if len(self.table) > _MOST_SHOWN:
            text += f" Only the {_MOST_SHOWN} largest are shown."
        return Section.of(key, title, text, self.table.head(_MOST_SHOWN))


def balance(design: Design, assignment: RowFunction, *, two_arms: bool) -> Balance | None:
    """None without covariates. With `two_arms`, `assignment` is 0 or 1."""
    layout = design.covariates
    if not layout.features:
        return None
    raw = design.within(lambda block: side_by_side(assignment(block), block.x))
    center = design.mean(raw)

    def centred(block: Sample) -> Floats:
        return raw(block) - center

    gram = design.gram(centred)
    spare = design.count - design.fitted(1)
    # The covariance of the sums of z x if nothing differs: as the rows show it, and under a plain lottery.
    shown = design.score_covariance(lambda block: (both := centred(block))[:, 1:] * both[:, :1])
    shown *= (design.count - 1) / (design.count - design.spent(1))
    lottery = gram[1:, 1:] * gram[0, 0] / spare
    size = design.units if design.clusters else spare

    errors = np.sqrt(np.maximum(np.diag(shown), np.diag(lottery)))
    per = 1 / gram[0, 0] if two_arms else 1 / np.sqrt(gram[0, 0] * design.count)
    means, spread = _moments(design, assignment if two_arms else None)
    scales = np.array([one.scale for one in layout.features])
    table = pd.DataFrame(
        {
            "mean": means * scales + [one.center for one in layout.features],
            "difference": gram[0, 1:] * per * scales,
            "std_difference": gram[0, 1:] * per / spread,
            "p_value": _p_value((gram[0, 1:] / np.maximum(errors, 1e-300)) ** 2, 1, size),
        },
        index=pd.Index(map(layout.label, range(len(scales))), name="column"),
    )
    table = table.sort_values("std_difference", key=abs, ascending=False, kind="stable")
    return Balance(table, _joint_test(gram[0, 1:], shown, lottery, size), two_arms)


def _joint_test(sums: Floats, shown: Floats, lottery: Floats, size: int) -> Diagnostic:
    """Hansen and Bowers's (2008) d-squared. With no clusters or weights, and equal arms, it is the usual F.

    In each direction the larger covariance counts: a rare level can by chance show far too little.
    """
    variances, axes = np.linalg.eigh(lottery)
    # Few clusters can test only a few directions, so the covariates' leading components stand for them.
    kept = np.flatnonzero(variances > 1e-10 * variances[-1])[-max(size // 2, 1) :]
    whiten = axes[:, kept] / np.sqrt(variances[kept])
    inflation, turn = np.linalg.eigh(whiten.T @ shown @ whiten)
    statistic = float(np.sum((sums @ whiten @ turn) ** 2 / np.maximum(inflation, 1)))
    note = "Joint chi-squared test. A small p-value means that the covariates differ with the assignment."
    return Diagnostic(note, statistic, float(_p_value(np.array(statistic), len(kept), size)))


def _p_value(statistic: Floats, tested: int, size: int) -> Floats:
    """A score statistic is `size` times an R-squared, which has a beta distribution."""
    return betaincc(tested / 2, (size - tested) / 2, np.minimum(statistic / size, 1))


def _moments(design: Design, arm: RowFunction | None) -> tuple[Floats, Floats]:
    """Each feature's mean and standard deviation; with two arms, that from the mean of their variances."""

    def sums(block: Sample) -> Floats:
        arms = np.ones((block.count, 1)) if arm is None else side_by_side(1 - arm(block), arm(block))
        return block.rows.weigh(arms).T @ with_intercept(block.x, block.x**2)

    totals = design.total(sums)
    means, squares = np.split(totals[:, 1:] / totals[:, :1], 2, axis=1)
    return totals[:, 0] @ means / design.count, np.sqrt(np.maximum((squares - means**2).mean(axis=0), 1e-12))


def instrument_sections(fit: Fit) -> tuple[Section, ...]:
    """For a fit on the design's named instruments: their balance, and the compliers, where these apply."""
    design, layout = fit.plain.design, fit.plain.design.instruments
    two_arms = len(layout.features) == 1 and not layout.continuous[0]
    if two_arms:
        found = balance(design, lambda block: (block.z[:, 0] > 0).astype(float), two_arms=True)
    else:
        found = balance(design, unadjusted(fit.plain, lambda block: block.z[:]), two_arms=False)
    name = layout.columns[0] if len(layout.features) == 1 else "the instruments' best mix"
    reading = (
        "An instrument that was drawn by lot is balanced. One that is not can still be valid given the "
        "covariates, but then it may also differ in what was not measured."
    )
    sections = (
        [found.section("instrument_balance", "The instrument's balance", name, reading)] if found else []
    )
    if two_arms and design.treatment.binary and fit.plain.strength >= WEAK_BELOW:
        sections.append(_compliers(fit.plain))
    return tuple(sections)


def unadjusted(stage: SecondStage, instruments: RowFunction) -> RowFunction:
    """The mix of `instruments` that the stage uses, before the covariates are taken out of it."""
    sample = stage.design.subset(_MIXING_ROWS)
    if sample.width(instruments) == 1:
        return lambda block: instruments(block)[:, 0]
    gram = sample.gram(lambda block: side_by_side(stage.scores.z(block), stage.instrument(block)))
    if len(gram) - 1 != sample.width(instruments):  # the stage has terms of its own making
        gram = sample.gram(lambda block: side_by_side(instruments(block), stage.instrument(block)))
    mix = solve(gram[:-1, :-1], gram[:-1, -1])
    return lambda block: instruments(block) @ mix


def _compliers(stage: SecondStage) -> Section:
    """E[x | complier] = E[x c(x)] / E[c(x)], where c is the first stage among rows like x (Abadie, 2003)."""
    design, layout = stage.design, stage.design.covariates
    shown: Ints = np.arange(min(len(layout.features), _MOST_SHOWN))

    def pull(block: Sample) -> Floats:
        return stage.scores.z(block)[:, 0] * stage.scores.w(block)

    sums = design.total(
        lambda b: b.rows.weigh(with_intercept(pull(b))).T @ with_intercept(b.x[:, shown]) / design.count
    )
    moved, everyone = sums[1, 0], sums[0, 1:]
    gaps = sums[1, 1:] / moved - everyone

    def influence(block: Sample) -> Floats:
        x = block.x[:, shown] - everyone
        return ((x - gaps) * pull(block)[:, None] / moved - x) / design.count

    errors = np.sqrt(np.abs(np.diag(design.score_covariance(influence))) * design.correction(1))
    centers, scales = np.reshape([(one.center, one.scale) for one in layout.features], (-1, 2))[shown].T
    table = pd.DataFrame(
        {
            "everyone": centers + everyone * scales,
            "compliers": centers + (everyone + gaps) * scales,
            "std_error": errors * scales,
            "p_value": fdtrc(1, design.dof(1), (gaps / np.maximum(errors, 1e-300)) ** 2),
        },
        index=pd.Index(map(layout.label, shown), name="column"),
    )
    share, error = abs(stage.usual.slopes[1, 0]), np.sqrt(abs(stage.usual.covariance[1, 0, 1, 0]))
    table.loc["share of rows"] = 1.0, share, error, np.nan
    among = "the rows"
    if isinstance(stage.scores, TreatedScores):
        among = "the rows at the value that encourages treatment, and only those compliers are described"
    text = (
        f"Compliers are treated at one value of {design.instruments.columns[0]} and not at the other, and "
        f"the effect is theirs. If it moves nobody the opposite way, they are {share:.1%} of {among}. No "
        "single row can be named as one, but their means can be found. A covariate's standard error and "
        "p-value are of its gap from everyone's mean."
    )
    return Section.of("compliers", "The compliers", text, table.iloc[[-1, *shown]])
