"""Each feature's arguments, on the `features` table, for timing through the API and the command."""

from typing import Any

_CONTROLS = [f"X{j}" for j in range(1, 7)]
_PLAIN = {"treatment": "W", "outcome": "Y", "covariates": _CONTROLS}
_NAMED = _PLAIN | {"instruments": ["Z"]}
_JUDGES = _PLAIN | {"instruments": ["judge"], "categorical": ["judge"]}

FEATURES: dict[str, dict[str, Any]] = {
    "nothing named": _PLAIN | {"covariates": [*_CONTROLS, "Z"]},
    "assume instrument": _PLAIN | {"covariates": [*_CONTROLS, "Z"], "assume": "instrument"},
    "the treated": _PLAIN | {"assume": "unconfounded", "target": "treated"},
    "candidates": _PLAIN | {"candidates": ["Z", "Z2", "X1"]},
    "a named instrument": _NAMED,
    "a yes/no outcome": _NAMED | {"outcome": "event"},
    "fixed effects, two-way clusters": _NAMED | dict.fromkeys(("absorb", "cluster"), ("firm", "year")),
    "a formula": {"formula": "Y ~ X1 * X2 + I(X3**2) + C(year) | firm | W ~ Z", "method": "linear"},
    "two treatments": _PLAIN | {"treatment": ["W", "dose"], "instruments": ["Z", "Z2"]},
    "LIML, 50 judges": _JUDGES | {"method": "liml"},
    "UJIVE, 50 judges": _JUDGES | {"method": "ujive"},
    "proxies": _PLAIN | {"proxies": {"treatment": ["before"], "outcome": ["after"]}},
}


def command(options: dict[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        pairs = [f"{key}={','.join(item)}" for key, item in value.items()] if isinstance(value, dict) else []
        for text in pairs or [value if isinstance(value, str) else ",".join(value)]:
            words += [f"--{name}", text]
    return words
