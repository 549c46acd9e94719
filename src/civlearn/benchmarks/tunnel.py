"""Named candidates on a physical system whose effects are known: the light tunnel of the Causal Chambers.

Its controls were set at random and no sensor causes another, so each sensor's effect on another is 0
(Gamella, Peters and Buehlmann, 2025). Hiding one of the light's colours hides a confounder.
"""

import math
from dataclasses import asdict, dataclass
from itertools import permutations, product
from typing import Any

from civlearn.api import estimate
from civlearn.arrays import Interval
from civlearn.comparison.tables import Table
from civlearn.io.frames import as_frame

SENSORS = ("current", "ir_1", "vis_1", "ir_2", "vis_2", "ir_3", "vis_3")
COLOURS = ("red", "green", "blue")
CONTROLS = (*COLOURS, "pol_1", "pol_2", "l_11", "l_12", "l_21", "l_22", "l_31", "l_32")
_BEHIND_POLARISERS = ("ir_3", "vis_3")


@dataclass(frozen=True)
class Trial:
    treatment: str
    outcome: str
    hidden: str
    verdict: str
    estimate: float
    interval: Interval

    @property
    def has_valid_pair(self) -> bool:
        """The two polarisers move the treatment and not the outcome."""
        return self.treatment in _BEHIND_POLARISERS and self.outcome not in _BEHIND_POLARISERS

    @property
    def result(self) -> str:
        low, high = self.interval
        if low <= 0 <= high:
            return "unbounded" if math.isinf(high - low) else "bounded, holds 0"
        return "identified, misses 0" if self.verdict == "identified" else "weak, misses 0"


@dataclass(frozen=True)
class TunnelBenchmark:
    trials: list[Trial]

    def records(self) -> list[dict[str, Any]]:
        return [
            asdict(one) | {"has_valid_pair": one.has_valid_pair, "result": one.result} for one in self.trials
        ]

    def tables(self) -> list[Table]:
        results = ("bounded, holds 0", "unbounded", "weak, misses 0", "identified, misses 0")
        parts = {
            "the two polarisers are valid": [one.result for one in self.trials if one.has_valid_pair],
            "the rest": [one.result for one in self.trials if not one.has_valid_pair],
            "all": [one.result for one in self.trials],
        }
        rows = [[name, *map(str, (len(part), *map(part.count, results)))] for name, part in parts.items()]
        return [Table("The light tunnel, where every effect is 0", ["designs", "count", *results], rows)]


def tunnel_benchmark(data: Any) -> TunnelBenchmark:
    """Each ordered pair of sensors, with one colour hidden and the other controls named as candidates."""
    frame, trials = as_frame(data), []
    for (treatment, outcome), hidden in product(permutations(SENSORS, 2), COLOURS):
        named = [control for control in CONTROLS if control != hidden]
        result = estimate(frame, treatment, outcome, covariates=named, candidates=named)
        trials.append(Trial(treatment, outcome, hidden, result.verdict, result.estimate, result.interval))
    return TunnelBenchmark(trials)
