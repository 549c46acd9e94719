"""What the timed programs share."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

VALID = ["X1", "X2", "X3"]  # the instruments of `heterogeneous` and `plurality`
PANEL_FORMULA = "Y ~ " + " + ".join(f"X{j}" for j in range(1, 11)) + " | first + second | W ~ Z"

Measured = dict[str, Any]


def timed(work: Callable[[], Any]) -> tuple[Any, Measured]:
    start = time.perf_counter()
    value = work()
    return value, {"seconds": time.perf_counter() - start}


def timed_fit(fit: Callable[[Any], Measured], data: Any) -> Measured:
    """The fit alone. One on a tenth comes first, so that no library pays for its late imports."""
    fit(data.head(len(data) // 10))
    answer, measured = timed(lambda: fit(data))
    return measured | answer


def frame(path: Path) -> Any:
    import pandas as pd

    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
