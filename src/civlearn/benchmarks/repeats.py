"""Repeating methods over seeds, and gathering the runs of each cell of a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from civlearn.comparison.cases import Simulated
from civlearn.comparison.methods import find_methods
from civlearn.comparison.runner import Runner
from civlearn.comparison.store import Run
from civlearn.comparison.tables import unfinished
from civlearn.comparison.trial import Trial
from civlearn.design.design import MIN_ROWS
from civlearn.errors import InputError


@dataclass(frozen=True)
class Repeats:
    count: int
    first_seed: int
    fewer: Mapping[str, int] = field(default_factory=dict)  # a lower count for each slow method

    def __post_init__(self) -> None:
        if min([self.count, *self.fewer.values()]) < 1:
            raise InputError("The number of repeats must be at least 1.")


@dataclass(frozen=True)
class Cell:
    """One method's runs at one size of one scenario."""

    scenario: str
    rows: int | None  # None if each study has its own
    method: str
    runs: list[Run]

    @property
    def done(self) -> list[Run]:
        return [run for run in self.runs if run.status == "done"]

    def scores(self, name: str) -> list[float]:
        return [run.scores[name] for run in self.done if name in run.scores]

    def record(self) -> dict[str, object]:
        counts = {status: sum(run.status == status for run in self.runs) for status in ("failed", "skipped")}
        return {
            "scenario": self.scenario,
            "rows": self.rows,
            "method": self.method,
            "runs": len(self.done),
            **counts,
        }


def repeat(
    designs: Sequence[Simulated], methods: Iterable[str], repeats: Repeats, runner: Runner
) -> tuple[list[Cell], list[str]]:
    """Run every method on every design, at each seed. Gives the cells, and notes on what did not finish."""
    chosen, designs = find_methods(methods), list(dict.fromkeys(designs))
    limits = {find_methods(name)[0]: count for name, count in repeats.fewer.items()}
    if not designs:
        raise InputError("Name at least one scenario and one number of rows.")
    if any(design.rows is not None and design.rows - design.held_out < MIN_ROWS for design in designs):
        raise InputError(f"Too few rows: each fit needs at least {MIN_ROWS}.")
    cells = {(d, method): Cell(d.scenario, d.rows, method.name, []) for d in designs for method in chosen}
    # Seed by seed, so that an interrupted benchmark has already touched every cell.
    cell_of = {
        Trial(method, replace(design, seed=repeats.first_seed + index)): cell
        for index in range(repeats.count)
        for (design, method), cell in cells.items()
        if index < limits.get(method, repeats.count)
    }
    runs = runner.run(list(cell_of))
    for trial, run in runs.items():
        cell_of[trial].runs.append(run)
    return list(cells.values()), unfinished(runs)
