"""A result as values that strict JSON can hold."""

import math
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np

from civlearn.report import wording
from civlearn.result import AnswerRow, Findings
from civlearn.section import Section

_FIELDS = (
    *("estimate", "interval", "confidence_set", "classical_set", "std_error", "p_value", "level"),
    *("verdict", "reason", "assumption", "estimand", "strategy", "is_adjusted", "adjusted", "raw"),
    *("instruments", "instrument_source", "instrument_count", "first_stage", "reduced_form", "suggested"),
    *("explanations", "covariance", "rows", "clusters", "covariates", "absorbed", "notes", "diagnostics"),
)


def to_dict(result: Findings) -> dict[str, Any]:
    return plain(
        {
            **{name: getattr(result, name) for name in _FIELDS},
            "treatment": result.treatment.name,
            "treated": result.treatment.levels[1] if result.treatment.binary else None,
            "outcome": result.outcome.name,
            "event": result.outcome.levels[1] if result.outcome.binary else None,
            "units": wording.units(result),
            "method": result.call.method,
            "seed": result.call.seed,
            "answers": {row.key: _answer(row) for row in result.answer_rows},
            "details": {section.key: _section(section) for section in result.sections},
            "candidates": result.candidates.reset_index().to_dict("records"),
        }
    )


def _answer(row: AnswerRow) -> dict[str, Any]:
    low, high = row.confidence_set.hull
    return {name: value for name, value in vars(row).items() if name != "key"} | {"low": low, "high": high}


def _section(section: Section) -> dict[str, Any]:
    columns = [name or "label" for name in section.columns]
    rows = [dict(zip(columns, row, strict=True)) for row in section.rows]
    return {"title": section.title, "text": section.text, "brief": section.brief, "rows": rows}


def plain(value: Any) -> Any:
    """Records become dictionaries, and a number that is missing or infinite becomes None."""
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value
