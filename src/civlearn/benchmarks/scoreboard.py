"""The scoreboard: error, coverage, width and verdicts on simulated studies with a known effect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from civlearn.benchmarks.repeats import Cell, Repeats, repeat
from civlearn.comparison.cases import Simulated
from civlearn.comparison.methods import find_methods
from civlearn.comparison.runner import Runner
from civlearn.comparison.tables import Table, number
from civlearn.datasets.scenarios import CORE
from civlearn.datasets.simulation import SCENARIOS
from civlearn.io.frames import find_name

_VERDICTS = ("identified", "weak", "not_identified", "unchecked")
_GROUPS = {"core": [scenario.__name__ for scenario in CORE], "all": list(SCENARIOS)}
_GROUPS["stress"] = [name for name in SCENARIOS if name not in _GROUPS["core"]]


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
        header = ["scenario", "method", "runs", "mean error", "coverage", "median width", *verdicts]
        sizes = list(dict.fromkeys(cell.rows for cell in self.cells))
        return [
            Table(
                f"{rows:,} rows",
                header,
                [_row(record, verdicts) for record in records if record["rows"] == rows],
                self.notes if rows == sizes[-1] else (),
            )
            for rows in sizes
        ]


def scoreboard(
    scenarios: Iterable[str], rows: Sequence[int], methods: Iterable[str], repeats: Repeats, runner: Runner
) -> Scoreboard:
    """Score `methods` beside adjustment and the oracle. Every row of a study is used in its fit."""
    found = [find_name(name, [*SCENARIOS, *_GROUPS], "scenario") for name in scenarios]
    names = [member for name in found for member in _GROUPS.get(name, [name])]
    designs = [Simulated(name, size, seed=0) for size in rows for name in names]
    chosen = [method.name for method in find_methods(methods)]
    return Scoreboard(*repeat(designs, ["adjustment", *chosen, "oracle"], repeats, runner))


def _summarise(cell: Cell) -> dict[str, Any]:
    errors, covered = cell.scores("error_within"), cell.scores("covered")
    widths = [run.interval[1] - run.interval[0] for run in cell.done if run.interval]
    verdicts = [run.verdict for run in cell.done if run.verdict]
    return {
        "mean_error": fmean(errors) if errors else None,
        "coverage": fmean(covered) if covered else None,
        "median_width": median(widths) if widths else None,
        "verdicts": {name: verdicts.count(name) / len(verdicts) for name in _VERDICTS if verdicts},
    }


def _row(record: dict[str, Any], verdicts: Sequence[str]) -> list[str]:
    def share(value: float | None) -> str:
        return "" if value is None else f"{value:.2f}"

    return [
        *(record["scenario"], record["method"], str(record["runs"])),
        *(number(record["mean_error"]), share(record["coverage"]), number(record["median_width"])),
        *(share(record["verdicts"].get(name)) for name in verdicts),
    ]
