"""Value labels, and the codes that mean missing."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from civlearn.io.arrow import LARGEST_EXACT
from civlearn.io.outline import cell_text
from civlearn.io.words import means_no_answer


@dataclass(frozen=True)
class ValueLabels:
    """The text that a Stata, SPSS or R file attaches to a variable's stored values."""

    texts: Mapping[Any, str]
    ordered: bool = False


def stored_codes(column: pd.Series) -> dict[str, float]:
    """The number that its file stores for each level of a labelled column; nothing for any other column."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return {}
    levels = column.dtype.categories
    codes = dict(levels.name) if isinstance(levels.name, _Codes) else {}
    return {level: codes[level] for level in levels} if codes and levels.isin(codes).all() else {}


class _Codes(tuple[tuple[str, float], ...]):
    """Labels and their numbers, as the name of a column's categories.

    There they follow the column through renaming, filtering and merging, which `attrs` do not.
    """


def interpret(
    frame: pd.DataFrame, labels: Mapping[str, ValueLabels], missing: frozenset[str]
) -> dict[str, dict[str, int]]:
    """Blank the codes that mean missing and make fully labelled columns categorical, in place.

    Args:
        missing: The caller's own missing values, in lower case. Each may be a number or a label.

    Returns:
        For each column, how many cells each label such as "Refused" made missing.
    """
    numbers = set(pd.to_numeric(pd.Series(sorted(missing), dtype=object), errors="coerce").dropna())
    unanswered: dict[str, Counter[str]] = {}
    for name, column in frame.items():
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        # An ordered category would score "Don't know" as a step of its scale.
        is_scale = is_category and column.cat.ordered
        if not (missing or is_scale or name in labels):
            continue
        if is_category:
            texts = {level: cell_text(level) for level in column.cat.categories}
        else:
            texts = {code: text.strip() for code, text in labels.get(name, ValueLabels({})).texts.items()}
        blank = numbers | {code for code, text in texts.items() if text.lower() in missing}
        if is_scale or name in labels:
            counts = _unanswered(column, texts)
            blank |= counts.keys()
            for code, count in counts.items():
                unanswered.setdefault(name, Counter())[texts[code]] += count
        if is_category:
            column = column.cat.set_categories([level for level in texts if level not in blank])
        elif column.dtype.kind != "b" and (blanked := column.isin(blank)).any():
            is_long = column.dtype.kind in "iu" and column.abs().max() >= LARGEST_EXACT
            column = (column.convert_dtypes() if is_long else column).mask(blanked)
        frame[name] = _labelled(column, texts, labels[name].ordered) if name in labels else column
    return {name: dict(counts) for name, counts in unanswered.items()}


def _unanswered(column: pd.Series, texts: Mapping[Any, str]) -> dict[Any, int]:
    """How many cells hold each code whose label says that there is no answer."""
    codes = [code for code, text in texts.items() if means_no_answer(text)]
    # In a flag such as 0 "Accepted", 1 "Refused", the refusal is the answer.
    if not codes or any(
        texts.keys() == pair and column.dropna().isin(pair).all() for pair in ({0, 1}, {1, 2})
    ):
        return {}
    return {code: count for code in codes if (count := int((column == code).sum()))}


def _labelled(column: pd.Series, texts: Mapping[Any, str], ordered: bool) -> pd.Series | pd.Categorical:
    """The column as categories if every value has a label, and most labels say more than the number."""
    used = sorted(column.dropna().unique())
    if not used or not all(texts.get(code) for code in used):
        return column
    if 2 * sum(texts[code] == cell_text(code) for code in used) > len(used):
        return column  # such as ages, with 89 labelled "89 or older"
    # Two codes that share a label are still two categories.
    counts = Counter(texts[code].casefold() for code in used)
    names = [
        f"{texts[code]} ({cell_text(code)})" if counts[texts[code].casefold()] > 1 else texts[code]
        for code in used
    ]
    codes = _Codes(zip(names, map(float, used), strict=True)) if column.dtype.kind in "iuf" else None
    positions = pd.Index(used).get_indexer(column)
    return pd.Categorical.from_codes(
        positions, dtype=pd.CategoricalDtype(pd.Index(names, name=codes), ordered)
    )
