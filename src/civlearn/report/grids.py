"""Any frame of figures as the cells of a table on the page."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
import pandas as pd

from civlearn.report import wording
from civlearn.result import Findings

_HEADINGS = {"std_error": "Standard error", "std_dev": "Standard deviation", "p_value": "p-value"}
_PROSE = 30  # characters in a cell, above which its column reads as sentences


@dataclass(frozen=True)
class Grid:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    @property
    def prose(self) -> set[int]:
        """The columns, after the labels, that hold sentences."""
        return {j for row in self.rows for j, text in enumerate(row) if j and len(text) > _PROSE}


def grid(frame: pd.DataFrame, result: Findings) -> Grid:
    """The columns `low` and `high` become one interval, at the result's level. Empty columns go."""
    paired = {"low", "high"} <= set(frame.columns)
    columns = [("", [*map(str, frame.index)])]
    for name, values in frame.items():
        if paired and name == "low":
            ends = zip(values, frame["high"], strict=True)
            intervals = ["" if pd.isna(list(pair)).any() else wording.interval(pair) for pair in ends]
            columns.append((wording.interval_name(result), intervals))
        elif not (paired and name == "high"):
            columns.append((_heading(name), [*map(wording.p_value if name == "p_value" else _text, values)]))
    header, cells = zip(columns[0], *(column for column in columns[1:] if any(column[1])), strict=True)
    return Grid(header, tuple(zip(*cells, strict=True)))


def stages(result: Findings) -> Grid:
    """The first stage and the reduced form, if the result has them."""
    both = {
        f"First stage, on {result.treatment.name}": result.first_stage,
        f"Reduced form, on {result.outcome.name}": result.reduced_form,
    }
    rows = {label: (one.estimate, one.std_error, *one.interval) for label, one in both.items() if one}
    return grid(
        pd.DataFrame.from_dict(rows, "index", columns=["estimate", "std_error", "low", "high"]), result
    )


def _heading(name: object) -> str:
    words = _HEADINGS.get(str(name)) or str(name).replace("_", " ")
    return words if words.startswith("p-") else words[:1].upper() + words[1:]


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    return wording.cell(float(value)) if isinstance(value, Real) else str(value)
