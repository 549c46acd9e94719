"""Every method that applies, on one table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from civlearn.comparison.cases import Observed
from civlearn.comparison.methods import METHODS, find_methods
from civlearn.comparison.problem import Problem
from civlearn.comparison.runner import Runner
from civlearn.comparison.store import Run
from civlearn.comparison.tables import Table, number, span
from civlearn.comparison.trial import Trial
from civlearn.design.prepare import prepare
from civlearn.design.roles import assign_roles
from civlearn.errors import printable
from civlearn.io.frames import Name, Names, as_frame, with_index
from civlearn.io.values import parse
from civlearn.output import PathLike, atomic_path

_NOTE_PREFIXES = {"done": "warning", "skipped": "skipped", "failed": "failed"}


@dataclass(frozen=True, repr=False)
class Comparison:
    """Each method's estimate of the average effect, in the outcome's units per unit of treatment."""

    title: str
    runs: Mapping[str, Run]
    notes: tuple[str, ...]  # what was dropped, left out or recoded

    def records(self) -> list[dict[str, Any]]:
        return [
            {
                "method": name,
                "status": run.status,
                "estimate": run.estimate,
                "low": run.interval and run.interval[0],
                "high": run.interval and run.interval[1],
                "verdict": run.verdict,
                "assumption": METHODS[name].assumption,
                "seconds": run.seconds,
                # A note may quote the user's text. After a word of ours, it is no spreadsheet formula.
                "note": run.note and f"{_NOTE_PREFIXES[run.status]}: {printable(run.note)}",
            }
            for name, run in self.runs.items()
        ]

    @property
    def table(self) -> pd.DataFrame:
        """One row for each method, with those that were skipped or failed."""
        numeric = dict.fromkeys(["estimate", "low", "high", "seconds"], float)
        return pd.DataFrame(self.records()).astype(numeric).set_index("method")

    def tables(self) -> list[Table]:
        rows = [
            [name, number(run.estimate), span(run.interval), run.verdict or "", METHODS[name].assumption]
            for name, run in self.runs.items()
            if run.status == "done"
        ]
        header = ["method", "estimate", "95% interval", "verdict", "assumes that"]
        return [Table(self.title, header, rows, [*self.notes, *self.method_notes()])]

    def method_notes(self) -> list[str]:
        """What went unsaid in the table, with the methods that share a note on one line."""
        shared: dict[str, list[str]] = {}
        for record in self.records():
            shared.setdefault(record["note"], []).append(record["method"])
            if record["verdict"] == "not_identified":
                shared.setdefault("not identified, so its estimate is the adjusted one", []).append(
                    record["method"]
                )
        return [f"{', '.join(names)}: {note}" for note, names in shared.items() if note]

    def plot(self, path: PathLike) -> None:
        """Write the forest plot, as PNG, SVG or PDF by the path's extension."""
        from civlearn.comparison.plots import forest_plot, save

        save(forest_plot(self.title, self.runs), path)

    def to_csv(self, path: PathLike) -> None:
        with atomic_path(path) as temporary:
            self.table.to_csv(temporary)

    def __repr__(self) -> str:
        return self.tables()[0].text()


def compare(
    data: Any,
    treatment: Name,
    outcome: Name,
    *,
    covariates: Names | None = None,
    instruments: Names | None = None,
    exclude: Names | None = None,
    categorical: Names | None = None,
    treated: str | None = None,
    methods: str | Iterable[str] | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    store: PathLike | None = None,
) -> Comparison:
    """Estimate one effect with every method that applies. Columns are named as for `civlearn.estimate`.

    Args:
        data: A frame, an array or a file's path.
        treatment: Its column.
        outcome: Its column.
        covariates: Columns fixed before the treatment. By default, all the others.
        exclude: Columns to leave out of the default covariates.
        categorical: Columns whose numbers are codes.
        treated: The value of a two-valued treatment that counts as treated.
        seed: Fixes each method's randomness.
        instruments: Told to the IV baselines and the oracle. The other methods see them as covariates.
        methods: Names such as "dml" or "civlearn". By default, all.
        workers: How many local processes to use. By default, one for each core.
        scheduler: The address of a Dask scheduler, to use instead of local processes.
        store: A folder that keeps each method's result, so that an interrupted comparison resumes.

    Examples:
        >>> import civlearn
        >>> data = civlearn.datasets.pension().data
        >>> found = civlearn.compare(data, "p401k", "nettfa", instruments="e401k", methods="oracle")
        >>> found.runs["oracle"].verdict
        'identified'
    """
    chosen = find_methods(METHODS if methods is None else methods)
    runner = Runner(workers, scheduler, store)
    frame = as_frame(with_index(data))
    roles = assign_roles(
        frame,
        treatment=treatment,
        outcome=outcome,
        covariates=covariates,
        instruments=instruments,
        exclude=exclude,
        categorical=categorical,
    )
    sample = prepare(frame, roles, treated)  # refuses bad input once, before any method starts
    for name in roles.instruments:
        # Only the IV methods would drop these rows, and all must answer for the same ones.
        frame = frame[~np.isnan(parse(frame[name], as_category=name in roles.categorical).numbers)]
    columns = (*roles.covariates, *roles.instruments)
    problem = Problem(
        frame[[roles.treatment, roles.outcome, *columns]],
        roles.treatment,
        roles.outcome,
        columns,
        roles.instruments,
        categorical=tuple(name for name in roles.categorical if name in columns),
        treated=treated,
    )
    case = Observed(problem, seed)
    runs = runner.run([Trial(method, case) for method in chosen])
    levels = sample.treatment.levels
    contrast = f"{levels[1]!r} against {levels[0]!r}" if sample.treatment.binary else "per unit"
    return Comparison(
        f"Effect of {roles.treatment!r} ({contrast}) on {roles.outcome!r}, from {sample.rows.count:,} rows",
        {trial.method.name: run for trial, run in runs.items()},
        sample.notes,
    )
