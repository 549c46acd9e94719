"""The scoreboard: how often an answer is right, useful or harmful, on studies with a known effect."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from civlearn.benchmarks.repeats import Cell, Repeats, repeat
from civlearn.comparison.cases import Simulated
from civlearn.comparison.methods import find_methods
from civlearn.comparison.runner import Runner
from civlearn.comparison.tables import Table, number
from civlearn.datasets.nothing_hidden import NOTHING_HIDDEN
from civlearn.datasets.scenarios import CORE
from civlearn.datasets.simulation import NAMES, SCENARIOS
from civlearn.datasets.stress import STRESS
from civlearn.datasets.worlds import KINDS
from civlearn.io.frames import find_name

_VERDICTS = ("identified", "weak", "not_identified", "unchecked")
_RATES = ("coverage", "useful", "halved", "harm", "confidently_wrong")
_GROUPS = {
    "core": [scenario.__name__ for scenario in CORE],
    "stress": [scenario.__name__ for scenario in STRESS],
    "nothing_hidden": [*(scenario.__name__ for scenario in NOTHING_HIDDEN), "placebo"],
    "worlds": list(KINDS),
    "all": list(NAMES),
}
_KEY = (
    "Adjusted: adjustment's mean error. Useful: the data bound the effect, and rightly. Halved: the "
    "error is under half of adjustment's. Harm: it is over three standard errors beyond adjustment's. "
    "Confidently wrong: identified, yet the interval misses."
)


@dataclass(frozen=True)
class Scoreboard:
    cells: list[Cell]
    notes: list[str]

    def records(self) -> list[dict[str, Any]]:
        return [cell.record() | _summarise(cell) for cell in self.cells]

    def tables(self) -> list[Table]:
        # The oracle is skipped wherever no column is an instrument, which the notes say.
        records = [record for record in self.records() if record["runs"] or record["failed"]]
        verdicts = [
            name for name in _VERDICTS if name != "unchecked" or any(r["verdicts"].get(name) for r in records)
        ]
        shares = [name.replace("_", " ") for name in (*_RATES, *verdicts)]
        sizes = list(dict.fromkeys(cell.rows for cell in self.cells))
        return [
            Table(
                "Each study's own number of rows" if rows is None else f"{rows:,} rows",
                ["scenario", "method", "runs", "mean error", "adjusted", "median width", *shares],
                [_row(record, verdicts) for record in records if record["rows"] == rows],
                [_KEY, *self.notes] if rows == sizes[-1] else (),
            )
            for rows in sizes
        ]


def scoreboard(
    scenarios: Iterable[str],
    rows: Sequence[int],
    methods: Iterable[str],
    repeats: Repeats,
    runner: Runner,
    *,
    alone: bool = False,
) -> Scoreboard:
    """Score `methods`, `alone` or beside adjustment and the oracle. With no `rows`, at the usual sizes."""
    found = [find_name(name, [*NAMES, *_GROUPS], "scenario") for name in scenarios]
    names = [member for name in found for member in _GROUPS.get(name, [name])]
    designs = [Simulated(name, size, seed=0) for name in names for size in rows or _usual_sizes(name)]
    chosen = [method.name for method in find_methods(methods)]
    return Scoreboard(
        *repeat(designs, chosen if alone else ["adjustment", *chosen, "oracle"], repeats, runner)
    )


def _usual_sizes(name: str) -> Sequence[int | None]:
    if name not in SCENARIOS:
        return [None]
    return [10_000] if name in _GROUPS["nothing_hidden"] else [1_400, 14_000]


def _summarise(cell: Cell) -> dict[str, Any]:
    def mean(values: Sequence[float]) -> float | None:
        return fmean(values) if values else None

    runs = [
        (run.interval[1] - run.interval[0], run.scores["covered"], run.verdict)
        for run in cell.done
        if run.interval
    ]
    verdicts = [run.verdict for run in cell.done if run.verdict]
    return {
        "mean_error": mean(cell.scores("error_within")),
        "adjusted_error": mean(cell.scores("adjusted_error")),
        "median_width": median(width for width, _, _ in runs) if runs else None,
        "coverage": mean(cell.scores("covered")),
        "useful": mean(
            [covered and math.isfinite(w) and said != "not_identified" for w, covered, said in runs]
        ),
        "halved": mean(cell.scores("halved")),
        "harm": mean(cell.scores("harmed")),
        "confidently_wrong": mean(
            [said == "identified" and not covered for _, covered, said in runs if said]
        ),
        "verdicts": {name: verdicts.count(name) / len(verdicts) for name in _VERDICTS if verdicts},
    }


def _row(record: dict[str, Any], verdicts: Sequence[str]) -> list[str]:
    shares = [*(record[name] for name in _RATES), *map(record["verdicts"].get, verdicts)]
    return [
        *(record["scenario"], record["method"], str(record["runs"])),
        *(number(record[name]) for name in ("mean_error", "adjusted_error", "median_width")),
        *("" if share is None else f"{100 * share:.3g}%" for share in shares),
    ]
