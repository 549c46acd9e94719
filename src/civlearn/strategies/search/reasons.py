"""The search's verdicts in plain words."""

ASSUMPTION = (
    "At the true effect, the rest of the outcome is simpler than at any other: several unrelated columns "
    "drop out of it at once, or it lacks a bend that the chance of treatment has."
)
CANDIDATES_ASSUMPTION = (
    "The largest group of candidates that agree on an effect reach the outcome only through the treatment."
)

REASONS = {
    "witnesses": "Separate causes of the treatment agree on this effect, too closely for chance.",
    "curvature": "The chance of treatment bends in a way that the rest of the outcome does not.",
    "confirms_adjustment": "The bend in the chance of treatment shows no clear hidden confounding.",
    "rivals": "Two explanations fit about equally well. The estimate is the first's, not their average.",
    "blurred": (
        "Several columns agree on an effect, but no others plainly disagree, so they may be confounders that "
        "act alike. If you know that most of them are valid, name them as candidates."
    ),
    "could_be_chance": "One explanation fits best, but it could be chance, so the effect is not bounded.",
    "imprecise": "The evidence bounds the effect only loosely.",
    "few_agree": "Some evidence points to an effect, but no more than chance would give.",
    "none_agree": "No unrelated columns agree on an effect, and one valid column looks like any other.",
    "no_witness": "No column both moves the treatment clearly and could be excluded from the outcome.",
}
