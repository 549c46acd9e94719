"""Value labels, and the codes that mean missing."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from civlearn.io.arrow import LARGEST_EXACT
from civlearn.io.cells import MISSING_TEXT, cell_text, tidy, to_numbers, yes_no
from civlearn.io.scales import beside_answers, beside_two_answers, beyond_amounts
from civlearn.io.words import means_no_answer

_NOTED_COLUMNS = 8
_MOST_CODES = 10  # a column with more values that lack a label is a quantity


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


def interpret(frame: pd.DataFrame, missing: frozenset[str], is_tidy: bool) -> None:
    """Blank what means missing, make fully labelled columns categorical and complete `attrs`, in place.

    Args:
        frame: As a reader returns it, with any "labels", "value_labels" and "notes" in `attrs`.
        missing: The caller's own missing values, in lower case. Each may be a number or a label.
        is_tidy: Whether the reader has already tidied the text.
    """
    found, frame.attrs = frame.attrs, {}
    labels: Mapping[str, ValueLabels] = found.get("value_labels", {})
    numbers = {number for number in to_numbers(sorted(missing)) if not np.isnan(number)} if missing else set()
    unanswered: dict[str, Counter[str]] = {}
    for name, column in frame.items():
        if not is_tidy and pd.api.types.infer_dtype(column) == "string":
            text = pa.array(column, pa.large_string(), from_pandas=True)
            frame[name] = column = tidy(text, MISSING_TEXT | missing).to_pandas()
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        # An ordered category would score "Don't know" as a step of its scale.
        is_scale = is_category and column.cat.ordered
        if not (missing or is_scale or name in labels):
            continue
        if is_category:
            texts = {level: cell_text(level) for level in column.cat.categories}
        else:
            texts = {code: cell_text(text) for code, text in labels.get(name, ValueLabels({})).texts.items()}
        blank = numbers | {code for code, text in texts.items() if text.lower() in missing}
        if is_scale or name in labels:
            counts = _unanswered(column, texts)
            blank |= counts.keys()
            for code, count in counts.items():
                unanswered.setdefault(name, Counter())[texts.get(code) or cell_text(code)] += count
        if is_category:
            column = column.cat.set_categories([level for level in texts if level not in blank])
        elif column.dtype.kind != "b" and (blanked := column.isin(blank)).any():
            is_long = column.dtype.kind in "iu" and column.abs().max() >= LARGEST_EXACT
            column = (column.convert_dtypes() if is_long else column).mask(blanked)
        frame[name] = _labelled(column, texts, labels[name].ordered) if name in labels else column
    frame.attrs = {
        "labels": {name: text for name, text in found.get("labels", {}).items() if text and name in frame},
        "codes": {name: codes for name, column in frame.items() if (codes := stored_codes(column))},
        "unanswered": {name: dict(counts) for name, counts in unanswered.items()},
        "notes": found.get("notes", []) + _unanswered_note(unanswered),
    }


def _unanswered_note(unanswered: Mapping[str, Counter[str]]) -> list[str]:
    shown = [
        f"{sum(counts.values()):,} in {name!r} ({', '.join(map(repr, counts))})"
        for name, counts in list(unanswered.items())[:_NOTED_COLUMNS]
    ]
    if more := len(unanswered) - len(shown):
        shown.append(f"and some in {more:,} more column{'s' * (more > 1)}")
    return [f"Codes whose label gives no answer are missing: {'; '.join(shown)}."] if shown else []


def _unanswered(column: pd.Series, texts: Mapping[Any, str]) -> dict[Any, int]:
    """How many cells hold each code whose label says that there is no answer."""
    codes = [code for code, text in texts.items() if means_no_answer(text)]
    codes += beside_answers(column, texts) if texts else []
    codes += beyond_amounts(column, texts) if column.dtype.kind in "if" else []
    # In a flag such as 0 "Accepted", 1 "Refused", the refusal is the answer.
    if not codes or any(
        texts.keys() == pair and column.dropna().isin(pair).all() for pair in ({0, 1}, {1, 2})
    ):
        return {}
    return {code: count for code in codes if (count := int((column == code).sum()))}


def _labelled(column: pd.Series, texts: Mapping[Any, str], ordered: bool) -> pd.Series | pd.Categorical:
    """The column as categories if every value has a label, and most labels say more than the number."""
    used = sorted(column.dropna().unique())
    if not used or (unlabelled := sum(not texts.get(code) for code in used)) > _MOST_CODES:
        return column
    if unlabelled == 1 and used == [1, 2] and (said := yes_no([texts.get(1) or texts[2]])):
        texts, unlabelled = {code: texts.get(code) or ("No" if said[0] else "Yes") for code in used}, 0
    texts = {code: texts.get(code) or cell_text(code) for code in used}
    # As numbers, 1 "Yes", 2 "No" and a bare 9 would pass for a dose.
    if unlabelled and not beside_two_answers([*texts.values()]):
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
