"""The paper's simulation study: its Tables 1, 2, 4 and 5."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev
from typing import Any

from civlearn.benchmarks import printed
from civlearn.benchmarks.repeats import Cell, Repeats, repeat
from civlearn.comparison.cases import Simulated
from civlearn.comparison.runner import Runner
from civlearn.comparison.tables import Table

_HELD_OUT_SHARE = 0.3
_CONDITIONING = ("X1", "X2")  # what the paper tells its IV baselines, with the instrument S
_TITLES = {
    "error_out": "Table 1. Absolute ACE error, out of sample",
    "pehe_out": "Table 2. Root PEHE, out of sample",
    "error_within": "Table 4. Absolute ACE error, within sample",
    "pehe_within": "Table 5. Root PEHE, within sample",
    "expected_pehe_out": "Root PEHE against the expected effect, out of sample",
    "expected_pehe_within": "Root PEHE against the expected effect, within sample",
}


@dataclass(frozen=True)
class PaperBenchmark:
    cells: list[Cell]
    notes: list[str]

    def records(self) -> list[dict[str, Any]]:
        return [
            cell.record() | {"seconds": _seconds(cell)} | {score: summarise(cell, score) for score in _TITLES}
            for cell in self.cells
        ]

    def tables(self) -> list[Table]:
        def of_score(score: str) -> Table:
            key = "mean ± standard deviation" + " (the paper's printed mean)" * (score in printed.SIMULATED)
            return self._table(f"{_TITLES[score]}: {key}", lambda cell: _figures(cell, score))

        timing = self._table(
            "Median seconds of processor time for a fit, on one thread",
            lambda cell: f"{_seconds(cell):.2f}" if cell.done else "",
            self.notes,
        )
        return [*map(of_score, _TITLES), timing]

    def by_method(self) -> dict[str, list[Cell]]:
        methods = dict.fromkeys(cell.method for cell in self.cells)
        return {method: [cell for cell in self.cells if cell.method == method] for method in methods}

    def _table(self, title: str, show: Callable[[Cell], str], notes: Sequence[str] = ()) -> Table:
        sizes = dict.fromkeys(f"{cell.rows:,} rows" for cell in self.cells)
        rows = [[method, _counts(cells), *map(show, cells)] for method, cells in self.by_method().items()]
        return Table(title, ["method", "runs", *sizes], rows, notes)


def paper_benchmark(
    rows: Sequence[int], methods: Iterable[str], repeats: Repeats, runner: Runner
) -> PaperBenchmark:
    designs = [
        Simulated("paper", size, 0, round(_HELD_OUT_SHARE * size), _CONDITIONING) for size in sorted(rows)
    ]
    return PaperBenchmark(*repeat(designs, methods, repeats, runner))


def summarise(cell: Cell, score: str) -> dict[str, float | None]:
    values = cell.scores(score)
    means = printed.SIMULATED.get(score, {}).get(printed.counterpart(cell.method))
    return {
        "mean": fmean(values) if values else None,
        "sd": stdev(values) if len(values) > 1 else None,
        "printed": means[printed.ROWS.index(cell.rows)] if means and cell.rows in printed.ROWS else None,
    }


def _figures(cell: Cell, score: str) -> str:
    formats = {"mean": "{:.2f}", "sd": "± {:.2f}", "printed": "({:.2f})"}
    summary = summarise(cell, score)
    if summary["mean"] is None:
        return ""
    return " ".join(formats[name].format(value) for name, value in summary.items() if value is not None)


def _seconds(cell: Cell) -> float | None:
    # The median, because a process's first fit of a network also compiles it.
    return median(run.seconds or 0.0 for run in cell.done) if cell.done else None


def _counts(cells: Sequence[Cell]) -> str:
    counts = [str(len(cell.done)) for cell in cells]
    return counts[0] if len(set(counts)) == 1 else "/".join(counts)
