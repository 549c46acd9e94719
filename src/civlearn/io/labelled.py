"""Stata, SPSS and SAS files, with their labels and declared missing values."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from civlearn.errors import InputError
from civlearn.io import outline
from civlearn.io.outline import Request

_READERS: dict[str, Any] = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


def read_labelled(path: Path, request: Request) -> pd.DataFrame:
    # A transport file states no row count, so only its 80-byte records show that it was cut.
    if path.suffix.lower() == ".xpt" and path.stat().st_size % 80:
        raise InputError("It is cut short or is not a SAS transport file.")
    wanted = None
    if request.columns is not None:
        wanted = outline.chosen(_load(path, request, metadataonly=True)[1].column_names, request.columns)
    frame, meta = _load(path, request, usecols=wanted, dates_as_pandas_datetime=True)
    frame = frame.infer_objects()  # Stata's integers come as objects when some are missing.
    codes = {}
    for name, labels in meta.variable_value_labels.items():
        ordered = meta.variable_measure.get(name) == "ordinal"
        if name in frame and (labelled := apply_labels(frame[name], labels, ordered)):
            frame[name], codes[name] = labelled
    frame.attrs["labels"] = meta.column_names_to_labels
    frame.attrs["codes"] = codes
    return frame


def apply_labels(
    column: pd.Series, labels: dict[Any, str], ordered: bool = False
) -> tuple[pd.Categorical, dict[str, float]] | None:
    """The column as categories with each one's numeric code, or None unless every value has a label."""
    used = sorted(column.dropna().unique())
    if not used or not all(labels.get(code, "").strip() for code in used):
        return None
    texts = [labels[code].strip() for code in used]
    # Two codes that share a label are still two categories.
    counts = Counter(text.casefold() for text in texts)
    names = [
        f"{text} ({outline.cell_text(code)})" if counts[text.casefold()] > 1 else text
        for code, text in zip(used, texts, strict=True)
    ]
    categories = pd.Categorical.from_codes(pd.Index(used).get_indexer(column), names, ordered=ordered)
    if not pd.api.types.is_numeric_dtype(column):
        return categories, {}
    return categories, {name: float(code) for name, code in zip(names, used, strict=True)}


def _load(path: Path, request: Request, **options: Any) -> tuple[pd.DataFrame, Any]:
    try:
        with path.open("rb") as file:
            return _READERS[path.suffix.lower()](file, encoding=request.encoding, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(
            f"It is damaged, is not a {path.suffix} file, or needs --encoding, such as cp1252 ({error})."
        ) from error
