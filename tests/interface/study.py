"""A small study with a known effect, shared by the interface tests."""

import json
from typing import Any

import numpy as np
import pandas as pd

import civlearn

EFFECT = 2.0
ROWS = 400
SMALL_NETWORKS = {
    "network": civlearn.NetworkSettings(width=8, c_size=2, f_size=2, min_steps=30, max_steps=30),
    "deepiv": civlearn.DeepIVSettings(layers=(8,), tuned=False, min_steps=30, max_steps=30),
}


def table(rows: int = ROWS, seed: int = 0) -> pd.DataFrame:
    """`z` is a valid instrument for `w`, whose effect on `y` is hidden behind a confounder."""
    rng = np.random.default_rng(seed)
    hidden, z = rng.normal(size=rows), rng.integers(0, 2, rows)
    age, region = rng.normal(40, 9, rows).round(1), rng.choice(["north", "south", "None"], rows)
    w = (1.5 * z + 0.6 * hidden + rng.normal(0, 0.5, rows) > 0.7).astype(int)
    y = EFFECT * w + hidden + 0.05 * age + (region == "north") + rng.normal(0, 0.5, rows)
    return pd.DataFrame({"y": y.round(4), "w": w, "z": z, "age": age, "region": region})


def fit(data: Any, **options: Any) -> civlearn.Result:
    """2SLS with the instrument named, unless the options say otherwise."""
    defaults = {"treatment": "w", "outcome": "y", "instruments": "z", "method": "linear"}
    return civlearn.estimate(data, **defaults | options)


def figures(result: civlearn.Result) -> np.ndarray:
    return np.array([result.estimate, *result.interval, result.adjusted.estimate, *result.adjusted.interval])


def answers(result: civlearn.Result, rows: pd.DataFrame) -> dict[str, Any]:
    """What a saved model must keep on giving."""
    return {
        "verdict": result.verdict,
        "figures": figures(result).tolist(),
        "effect": result.effect(rows).tolist(),
        "effect_interval": np.array(result.effect_interval(rows)).tolist(),
        "transform": result.transform(rows).to_numpy().tolist(),
    }


def strict_json(text: str) -> Any:
    def refuse(constant: str) -> None:
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)
