"""Stata, SPSS and SAS files, with their labels and declared missing values."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from civlearn.errors import InputError
from civlearn.io.labels import ValueLabels
from civlearn.io.request import Request

_READERS: dict[str, Any] = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


def read(path: Path, request: Request) -> pd.DataFrame:
    """The stored values, with their labels in `attrs`."""
    # A transport file states no row count, so only its 80-byte records show that it was cut.
    if path.suffix.lower() == ".xpt" and path.stat().st_size % 80:
        raise InputError("It is cut short or is not a SAS transport file.")
    load = partial(_READERS[path.suffix.lower()], encoding=request.encoding)
    try:
        with path.open("rb") as file:
            wanted = request.chosen(load(file, metadataonly=True)[1].column_names)
            file.seek(0)
            frame, meta = load(file, usecols=wanted, dates_as_pandas_datetime=True)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(
            f"It is damaged, is not a {path.suffix} file, or needs --encoding, such as cp1252 ({error})."
        ) from error
    frame = frame.infer_objects()  # Stata's integers come as objects when some are missing.
    frame.attrs["labels"] = meta.column_names_to_labels
    frame.attrs["value_labels"] = {
        name: ValueLabels(labels, ordered=meta.variable_measure.get(name) == "ordinal")
        for name, labels in meta.variable_value_labels.items()
    }
    return frame
