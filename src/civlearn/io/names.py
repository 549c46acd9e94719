"""The names of columns and sheets, matched as people mean them."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sized

from civlearn.errors import InputError, unknown_name

Name = str | int
Names = Name | Iterable[Name]


def fold(text: str) -> str:
    """Text without the differences that people do not mean: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def words(name: str) -> list[str]:
    """The words and numbers of a name, in lower case: `sbpWeek12` and `SBP_week_12` have the same."""
    return re.findall(r"\d+|[^\W\d_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def find_name(name: Name, known: Iterable[str], kind: str = "column") -> str:
    """The known name that `name` means. Letter case and stray spaces matter only when they must."""
    if not isinstance(name, Hashable):
        raise InputError(f"Give the name of one {kind}, not a {type(name).__name__}.")
    name, known = str(name), list(known)
    if name in known:
        return name
    matches = [other for other in known if fold(other) == fold(name)]
    if len(matches) > 1:
        raise InputError(f"{name!r} could mean {matches[0]!r} or {matches[1]!r}. Spell it exactly.")
    if not matches and "," in name and {*map(str.strip, name.split(","))} <= {*known}:
        raise InputError(f"Give several names as a list: {[*map(str.strip, name.split(','))]}.")
    if not matches:
        raise unknown_name(kind, name, known)
    return matches[0]


def find_names(names: Names | None, known: Iterable[str]) -> tuple[str, ...]:
    """The known names that one name or several mean, each once."""
    if names is None:
        return ()
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    known = dict.fromkeys(known)
    if hasattr(names, "dtype") and isinstance(names, Sized) and len(names) > len(known):
        raise InputError("Give a column's name, not its values. Put the values in the table first.")
    found = (name if isinstance(name, str) and name in known else find_name(name, known) for name in listed)
    return tuple(dict.fromkeys(map(str, found)))


def unique_names(names: Iterable[str | None]) -> list[str]:
    """Stripped names; as in pandas, a blank one is "Unnamed: 3" and a second "age" is "age.1"."""
    given = [
        unicodedata.normalize("NFC", name or "").strip() or f"Unnamed: {place}"
        for place, name in enumerate(names)
    ]
    reserved, unique = set(given), dict[str, None]()
    for name in given:
        candidate, copy = name, 0
        while candidate in unique or (copy and candidate in reserved):
            copy += 1
            candidate = f"{name}.{copy}"
        unique[candidate] = None
    return list(unique)
