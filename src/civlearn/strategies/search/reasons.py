"""The search's verdicts, and its reasons in plain words."""

from collections.abc import Sequence

from civlearn import phrases
from civlearn.strategies.search.verdict import Account, Finding

ASSUMPTION = (
    "At the true effect, the rest of the outcome is simpler than at any other: several unrelated columns "
    "drop out of it at once, or it lacks the curvature that the chance of treatment has."
)
PREMISE = (
    "A confounder is hidden, and some column or combination of them reaches the outcome only through the "
    "treatment."
)
CANDIDATES_ASSUMPTION = (
    "The largest group of candidates that agree on an effect reach the outcome only through the treatment."
)
CURVATURE = "the curvature in the chance of treatment"
UNPROVEN = "{column} looks like an instrument, but no table can prove that it is one."

# By how many separate candidates are valid beside any curvature.
SUPPORT = (
    "The chance of treatment curves in a way that the rest of the outcome does not.",
    "One effect follows from {best}, and no other fits.",
    "Separate causes of the treatment agree on this effect, too closely for chance: {best}.",
)

# For each cause, the verdict and its reason. {best} is what the first account rests on.
VERDICTS = {
    "agreement": ("identified", "{support}"),
    "only": ("identified", "Of the candidates, only {best} moves the treatment clearly."),
    "confirms": ("identified", f"No hidden confounding shows in {CURVATURE}."),
    "inconclusive": ("weak", f"The adjusted estimate fits {CURVATURE}, but so does some hidden confounding."),
    "rivals": (
        "weak",
        "Two explanations fit about equally well: {best}, against {second}. The estimate is the first's, "
        "not their average.",
    ),
    "could_be_chance": ("weak", "The evidence from {best} points to this effect, but it could be chance."),
    "dominated": (
        "weak",
        "The estimate is nearly all that of {mentioned}, which the other candidates confirm only loosely. "
        "The interval covers what they give without it.",
    ),
    "imprecise": ("weak", "The evidence from {best} bounds the effect only loosely."),
    "presumed": (
        "weak",
        "If an instrument exists, the likeliest is {best}. The data alone do not show that one does.",
    ),
    "suggested": (
        "weak",
        "{columns} has the signs of a real instrument, which do not prove that it is one. If you know that "
        "it is, name it as the instrument.",
    ),
    "first": (
        "weak",
        "No column stands out. {columns} is the most plausible, and the interval covers the others too.",
    ),
    "lookalikes": (
        "not_identified",
        "{mentioned} agree on an effect, but so would confounders that act alike on the treatment and the "
        "outcome. If you know that most of them are valid, name them as candidates.",
    ),
    "lone": (
        "not_identified",
        "No other candidate confirms {mentioned}: those that move the treatment reach the outcome in some "
        "other way, and so may it.",
    ),
    "few_agree": (
        "not_identified",
        "{mentioned} agree on an effect, but no more closely than confounders do by chance.",
    ),
    "none_agree": (
        "not_identified",
        "No unrelated columns agree on an effect, and one valid column looks like any other.",
    ),
    "no_candidate": (
        "not_identified",
        "No column both moves the treatment clearly and could be excluded from the outcome.",
    ),
    "few_units": ("not_identified", "There are too few clusters to tell whether columns agree on an effect."),
}


def shapes(account: Account, names: Sequence[str]) -> tuple[str, ...]:
    """What an account rests on besides whole columns."""
    nonlinear = phrases.names(sorted(names[j] for j in account.nonlinear))
    return (f"the treatment's nonlinear terms in {nonlinear}",) * bool(nonlinear) + (
        CURVATURE,
    ) * account.curvature


def judged(finding: Finding, names: Sequence[str]) -> tuple[str, str]:
    """The verdict, and a sentence that names the columns behind it."""

    def listed(columns: Sequence[int]) -> str:
        return phrases.names(sorted(names[j] for j in columns))

    def sources(account: Account) -> str:
        parts = filter(None, (listed(account.columns), *shapes(account, names)))
        return ", with ".join(parts) or "no column in particular"

    best, second, *_ = [*map(sources, finding.accounts), "", ""]
    support = SUPPORT[min(finding.accounts[0].separate, 2) if finding.accounts else 0].format(best=best)
    verdict, reason = VERDICTS[finding.cause]
    columns, mentioned = listed(finding.columns), listed(finding.mentioned)
    return verdict, reason.format(
        best=best, second=second, support=support, columns=columns, mentioned=mentioned
    )
