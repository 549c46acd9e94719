"""A result as values that strict JSON can hold."""

import math
from dataclasses import asdict, is_dataclass
from typing import Any

from civlearn.report import wording
from civlearn.result import Findings

_FIELDS = (
    *(
        "estimate",
        "interval",
        "confidence_set",
        "classical_set",
        "std_error",
        "verdict",
        "reason",
        "assumption",
    ),
    *("estimand", "is_adjusted", "adjusted", "raw", "instruments", "explanations", "rows", "clusters"),
    *("covariates", "notes"),
)


def to_dict(result: Findings) -> dict[str, Any]:
    return plain(
        {
            **{name: getattr(result, name) for name in _FIELDS},
            "treatment": result.treatment.name,
            "treated": result.treatment.levels[1] if result.treatment.binary else None,
            "outcome": result.outcome.name,
            "units": wording.units(result),
            "method": result.call.method,
            "seed": result.call.seed,
            "diagnostics": result.diagnostics,
            "candidates": result.candidates.reset_index().to_dict("records"),
        }
    )


def plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
