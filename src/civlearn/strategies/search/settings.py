"""Every prior and threshold of the search, with its reason.

They were set on seeds below 1000 of the random worlds, the placebos and the fixed scenarios together. An
effect is measured in spreads: `Scale.spread` is the bias that hidden confounding gives when it makes the two
noise terms correlate at 0.71.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Which candidates are weighed.
    least_units: int = 30  # with fewer clusters, their covariance is too noisy to compare candidates by
    most_candidates: int = 60  # the strongest; the time grows with the square, and the rest add little
    many_candidates: int = 12  # from this many named ones, weak ones matter and the many-weak model is used
    strength_margin: float = 3.0  # of F, beyond the largest that noise would reach among so many columns
    rejection: float = 1e-3  # the p-value for a refutation; strict, since a table gets dozens of tests
    least_robust: float = 0.7  # of the classical variance; rows with high leverage can make a robust one tiny
    correlated: float = 0.1  # a smaller correlation between columns is no sign of a common source
    inflated: float = 1.1  # the mean variance inflation above which many candidates count as correlated

    # The curvature of the propensity.
    rows_per_slope: int = 10  # in the rarer arm; with fewer, the fitted curve is largely the arm's own noise
    least_strength: float = 10.0  # its first-stage F, by Staiger and Stock's rule
    loosest: float = 0.5  # its standard error in spreads; a larger one says less than the prior does
    sibling_caution: float = 1.5  # the outcome's own shapes may lean towards the propensity's direction
    overfit_bias: float = 3.0  # spreads for each first-stage slope per row, towards adjustment
    explained_by_variation: float = 0.65  # of its gap from adjustment; confounding alone mimics less
    doubt: tuple[float, float] = (0.02, 0.7)  # that it is invalid, if the outcome is smooth and if rough

    # The prior.
    nothing_hidden: float = 0.62  # the chance that adjustment is right
    valid_counts: tuple[float, ...] = (1.0, 0.25, 0.02, 2.0)  # odds that 0, 1, 2 or more columns are valid
    named_counts: tuple[float, ...] = (0.0, 0.004, 0.3, 1.0)  # naming candidates asserts that a group is
    premise_counts: tuple[float, ...] = (0.25, 1.5, 0.3, 0.6)  # under assume="instrument"
    refuted_odds: float = (
        0.1  # of a refuted column under that premise; a varying effect can refute a valid one
    )
    point_prior: float = 0.4  # its width in spreads: the estimate leans towards mild confounding
    premise_prior: float = 0.7  # less so once a confounder is taken to be hidden
    interval_prior: float = 1.5  # and the interval hardly does
    predictable_odds: float = 0.3  # for a column that the others predict, which a randomised one is not
    readings_odds: float = 0.1  # three or more readings of one variable are more often a confounder's
    copies_odds: float = 0.1  # that columns which agree are interchangeable, before their slopes are seen
    stray: float = 0.1  # the odds that a further column agrees with copies by chance, against its being valid
    one_score_odds: float = 10.0  # that unanimous columns make one score, as in many textbook simulations
    dissent: float = 4.5  # standard errors, for a column to disagree plainly; noise alone never gets there
    slab_gap: float = 0.6  # direct effects within this share of the slab's width are rare
    clumped_odds: float = 0.5  # that no column is valid and all direct effects are about one size
    clump_spread: float = 0.3  # of those sizes, relative to their mean
    tolerance: float = 0.004  # spreads by which valid columns may differ; it matters only on huge tables

    # The verdict.
    to_move: float = 0.5  # the chance that an explanation needs to replace the adjusted estimate
    to_move_if_tight: float = 0.15  # chance makes loose agreements often, and tight ones seldom
    tight: float = 0.045  # spreads, of the standard error of the third most precise column that agrees
    far: float = 6.0  # such standard errors from adjustment; a shorter move gains too little to risk
    least_gap: float = 2.3  # standard errors from adjustment, for curvature to move it with no agreeing pair
    likely_valid: float = 0.35  # the chance, within an explanation, at which a column is named in it
    rival: float = 0.25  # an explanation this likely, relative to the best, is its rival
    worth_listing: float = 0.025  # the chance below which an explanation is not shown
    still_possible: float = 1e-3  # relative to the best, for a group of named candidates that is as large
    dominant: float = 0.9  # of a named group's precision; the others then add too little to confirm it
    sure: float = 0.95  # the chance that an explanation needs to be "identified"
    widest: float = (
        0.7  # spreads, of the interval at that chance, for "identified"; about a first-stage F of 30
    )

    # A network earns its seconds only on an outcome whose nonlinear part is large and spread over many terms.
    tangled_terms: int = 20
    tangled_share: float = 0.3  # of the variance that linear controls leave


SETTINGS = Settings()
