"""The signs of an instrument, in words."""

from collections.abc import Mapping

from civlearn import phrases
from civlearn.design.design import Design
from civlearn.inference.checks import WEAK_BELOW
from civlearn.strategies.audit.signs import Signs
from civlearn.strategies.audit.ties import Ties

_LITTLE, _MUCH = 0.3, 0.6  # correlations between the hidden parts of the treatment and the outcome


def in_brief(signs: Signs, ties: Ties, strength: float, j: int) -> str:
    """For a cell of `Result.candidates`: what speaks for column j, then what speaks against it."""
    if signs.follows_treatment:
        return "looks like a result of the treatment"
    if strength < WEAK_BELOW:
        return "barely moves the treatment"
    needed = abs(ties.confounding[j])
    found = {
        "one-sided take-up": signs.one_sided is not None,
        "balanced like a lottery": bool(ties.stands_out[j]),
        "the treatment's main cause": signs.dominant,
        "implies little hidden confounding": needed < _LITTLE,
        "fails the instrumental inequalities": signs.refuted,
        "implies much hidden confounding, or a direct effect": needed > _MUCH,
        "may be a fixed effect": bool(ties.is_grouping[j]),
        "tied to other columns": ties.predicted[j] > ties.share[j] and not ties.balanced[j],
    }
    return "; ".join(words for words, holds in found.items() if holds) or "moves the treatment"


def reasons(signs: Signs, ties: Ties, j: int, design: Design) -> list[str]:
    """Why column j is suggested, the weightiest first."""
    found = []
    if side := signs.one_sided:
        moved = f"are {'treated' if side.is_offer else 'untreated'}"
        if not design.treatment.binary:
            moved = f"have {'more than the lowest' if side.is_offer else 'less than the highest'} dose"
        found.append(
            f"at one of its values {side.fixed:.0%} of rows {moved}, and otherwise {side.otherwise:.0%}"
        )
    if signs.dominant or not found:
        found.append(f"it explains {100 * ties.share[j]:.2g}% of the treatment, given the other columns")
    if ties.balanced[j] and len(ties.share) > 1:
        found.append("the other columns cannot predict it, as after a lottery")
    if abs(ties.confounding[j]) < _LITTLE:
        found.append("the effect that it implies needs little hidden confounding")
    return found


def suggestion(why: Mapping[str, list[str]], design: Design) -> tuple[str, str]:
    """A section's text, and its sentence for the summary."""
    treatment, outcome = design.treatment.name, design.outcome.name
    first, listed = next(iter(why)), phrases.names(list(why))
    invalid = f"affects {outcome} other than through {treatment}, or shares a hidden cause with {outcome}"
    text = [f"{name} has the signs of an instrument: {'; '.join(found)}." for name, found in why.items()]
    text += [
        f"No table can prove it. A column is invalid if it {invalid}, or was recorded after the treatment.",
        "Adjusting for an instrument adds to any hidden bias, so the adjusted estimate leaves it out.",
        "If you know that it is valid, name it as the instrument.",
        "The effects here are by 2SLS on the other columns, and hidden_correlation is what each implies "
        "between the unexplained parts of the treatment and the outcome.",
    ]
    if len(why) > 1:
        return " ".join(text), f"{listed} look like instruments. Each is invalid if it {invalid}."
    return " ".join(
        text
    ), f"{first} looks like an instrument: {why[first][0]}. It is invalid if it {invalid}."
