"""Stata, SPSS and SAS files, with their labels and declared missing values."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from civlearn.errors import InputError
from civlearn.io import outline
from civlearn.io.labels import ValueLabels
from civlearn.io.outline import Request

_READERS: dict[str, Any] = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


def read_labelled(path: Path, request: Request) -> pd.DataFrame:
    """The stored values, with their labels in `attrs`."""
    # A transport file states no row count, so only its 80-byte records show that it was cut.
    if path.suffix.lower() == ".xpt" and path.stat().st_size % 80:
        raise InputError("It is cut short or is not a SAS transport file.")
    wanted = None
    if request.columns is not None:
        wanted = outline.chosen(_load(path, request, metadataonly=True)[1].column_names, request.columns)
    frame, meta = _load(path, request, usecols=wanted, dates_as_pandas_datetime=True)
    frame = frame.infer_objects()  # Stata's integers come as objects when some are missing.
    frame.attrs["labels"] = meta.column_names_to_labels
    frame.attrs["value_labels"] = {
        name: ValueLabels(labels, ordered=meta.variable_measure.get(name) == "ordinal")
        for name, labels in meta.variable_value_labels.items()
    }
    return frame


def _load(path: Path, request: Request, **options: Any) -> tuple[pd.DataFrame, Any]:
    try:
        with path.open("rb") as file:
            return _READERS[path.suffix.lower()](file, encoding=request.encoding, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(
            f"It is damaged, is not a {path.suffix} file, or needs --encoding, such as cp1252 ({error})."
        ) from error
