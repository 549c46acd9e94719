"""The frame of covariates that the analyst's own estimator is given."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from civlearn.arrays import Floats, Ints
from civlearn.design.columns import level_codes
from civlearn.design.design import Sample


def named_columns(sample: Sample, features: Ints, learner: Any) -> pd.DataFrame:
    """In the table's order and units. A category has a 0/1 column `name_level` for each level but one.

    A category or a fixed effect that the learner names, as a `ColumnTransformer` does, is one column of text.
    """
    layout, columns = sample.covariates, dict[str, Any]()
    named = {text for value in learner.get_params().values() for text in _listed(value)}
    place = {name: position for position, name in enumerate(layout.source_columns)}
    for j in sorted(features, key=lambda j: (place.get(layout.features[j].column, len(place)), j)):
        feature = layout.features[j]
        name, values = feature.column, sample.x[:, j] * feature.scale + feature.center
        if name in named and name in layout.levels:
            levels = (*layout.levels[name], "missing")  # whose flag has the level -1
            text = columns.setdefault(name, np.full(sample.count, levels[0], dtype=object))
            text[values > 0.5] = levels[feature.level]
            continue
        if feature.kind in ("level", "missing"):
            name += "_missing" if feature.kind == "missing" else f"_{layout.levels[name][feature.level]}"
        while name in columns:
            name += "_"
        columns[name] = _rounded(values, feature.scale)
    for name in (name for name in sample.absorbed if name in named and name in sample.groupings):
        own = sample.groupings[name]
        columns[name] = np.array([*own.levels, "missing"], dtype=object)[level_codes(own)]
    # A covariate that this fit must not use, such as a suggested instrument, is there but says nothing.
    for name in layout.source_columns:
        if name in named and name not in columns:
            columns[name] = np.full(sample.count, layout.levels[name][0] if name in layout.levels else 0.0)
    return pd.DataFrame(columns)


def _listed(value: Any) -> Iterator[str]:
    """The texts in a list or a mapping, where estimators keep the names of columns."""
    if isinstance(value, list | tuple | dict | pd.Index | np.ndarray):
        # The first item of a pipeline's step, or of a transformer's entry, is only its label.
        is_entry = isinstance(value, tuple) and len(value) > 1 and hasattr(value[1], "fit")
        for item in list(value)[is_entry:]:
            yield from [item] if isinstance(item, str) else _listed(item)


def _rounded(values: Floats, scale: float) -> Floats:
    """Whole numbers come back from standardising with a rounding error."""
    whole = values.round()
    return np.where(np.abs(values - whole) < 1e-11 * scale, whole + 0.0, values)
