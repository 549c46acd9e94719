"""The errors that civlearn raises on purpose."""

import difflib
from collections.abc import Iterable

_PART_OF_WORDS = "\u00a0\u200c\u200d"  # the no-break space, and the joiners that some scripts need


class InputError(ValueError):
    """The data or the options cannot be used as given. The message names the cause."""


class TrainingError(RuntimeError):
    """A network's loss stopped being finite."""


class NotIdentifiedWarning(UserWarning):
    """A bare array or frame came from a fit whose verdict is "not_identified"."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, suggesting the nearest one that does."""
    by_folded = {other.casefold(): other for other in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.4)
    if nearest:
        return InputError(f"There is no {kind} {name!r}. Did you mean {by_folded[nearest[0]]!r}?")
    shown = ", ".join(map(repr, list(by_folded.values())[:12]))
    return InputError(f"There is no {kind} {name!r}. Choose from {shown}{', ...' * (len(by_folded) > 12)}.")


def printable(text: str) -> str:
    """Control characters written out, so that a column's name cannot drive the terminal."""
    return "".join(c if c.isprintable() or c in _PART_OF_WORDS else repr(c)[1:-1] for c in text)
