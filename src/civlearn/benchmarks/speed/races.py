"""What the speed benchmark times, and its tables."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from civlearn.benchmarks.speed.stopwatch import Stopwatch, Timing
from civlearn.errors import InputError, unknown_name
from civlearn.progress import progress

if TYPE_CHECKING:
    from civlearn.comparison.tables import Table


@dataclass(frozen=True)
class Race:
    work: str
    ours: Timing
    peer_name: str = ""
    peer: Timing | None = None

    @property
    def speedup(self) -> float | None:
        return (
            self.peer.seconds / self.ours.seconds
            if self.peer and self.peer.seconds and self.ours.seconds
            else None
        )


def _peers(watch: Stopwatch) -> Iterator[Race]:
    table, rival = "heterogeneous-14000.csv", "OrthoIV, told the instruments"
    orthoiv = watch.time("orthoiv", table, once=True)
    yield Race(
        "nothing named, 14,000 rows, very first run", watch.time("default", table, cold=True), rival, orthoiv
    )
    watch.time("default", table, once=True)
    yield Race("the same, later runs", watch.time("default", table), rival, orthoiv)
    paper = watch.time("paper", "paper-14000.csv", cold=True, once=True)
    yield Race("the paper's recipe, 14,000 rows, very first run", paper, "the same OrthoIV run", orthoiv)
    for work, ours, name, theirs, table in (
        ("named instrument, 401(k)", "named", "DoubleML IIVM, LightGBM", "doubleml", "pension.csv"),
        (
            "conditional effects and intervals, 401(k)",
            "conditional",
            "LinearDRIV",
            "lineardriv",
            "pension.csv",
        ),
        (
            "2SLS, a million rows, the fit alone",
            "linear",
            "linearmodels",
            "linearmodels",
            "plurality-1000000.parquet",
        ),
    ):
        yield Race(
            work, watch.time(ours, table), name, watch.time(theirs, table, once=theirs == "lineardriv")
        )
    pandas = watch.time_python(["-c", "import pandas"])
    yield Race("import civlearn", watch.time_python(["-c", "import civlearn"]), "import pandas", pandas)
    yield Race("civlearn --help", watch.time_python(["-m", "civlearn", "--help"]), "import pandas", pandas)


def _scale(watch: Stopwatch) -> Iterator[Race]:
    sizes = [("heterogeneous", 10**power, 20) for power in (4, 5, 6, 7)] + [("wide", 14_000, 500)]
    for scenario, rows, columns in sizes:
        table = f"{scenario}-{rows}-{columns}.parquet"
        yield Race(
            f"nothing named, {rows:,} rows by {columns}", watch.time("default", table, once=rows > 10**6)
        )
    if watch.data is not None and (census := watch.data.resolve() / "ak91.csv.gz").exists():
        yield Race("census, 329,509 rows, nothing named", watch.time("census", str(census)))
        yield Race("census, quarter of birth named", watch.time("census_named", str(census)))


def _rest(watch: Stopwatch) -> Iterator[Race]:
    for suffix in ("csv", "csv.gz", "parquet", "dta", "sav", "xpt", "rds", "xlsx"):
        for rows in (10_000, 100_000 if suffix == "xlsx" else 1_000_000):
            yield Race(
                f"read {suffix}, {rows:,} rows", watch.time("read", f"heterogeneous-{rows}-20.{suffix}")
            )
    for rows in (10_000, 1_000_000):
        timing = watch.time("after_the_fit", f"heterogeneous-{rows}-20.parquet", once=True)
        if timing.seconds is None:
            yield Race(f"after the fit, {rows:,} rows", timing)
        for use, seconds in timing.parts.items():
            yield Race(f"{use}, {rows:,} rows", Timing(seconds))
    yield Race("graph search, 500 nodes", watch.time("graph", ""))


PARTS: dict[str, tuple[str, Callable[[Stopwatch], Iterator[Race]]]] = {
    "peers": ("Beside the peers (the simulated effect is 2, but 1 for 2SLS)", _peers),
    "scale": ("Scale (the simulated effect is 2)", _scale),
    "rest": ("Reading 22 columns, and using a result", _rest),
}


@dataclass(frozen=True)
class SpeedBenchmark:
    races: dict[str, list[Race]]

    def records(self) -> list[dict[str, Any]]:
        return [
            {"part": part, **asdict(race), "speedup": race.speedup}
            for part, races in self.races.items()
            for race in races
        ]

    def tables(self) -> "list[Table]":
        # Imported only now: a child process's peak memory starts from its parent's.
        from civlearn.comparison.tables import Table, number, span

        def cells(timing: Timing, with_answer: bool) -> list[str]:
            ends = timing.interval
            answer = number(timing.estimate) + (f" ({span((ends[0], ends[1]))})" if ends else "")
            return [number(timing.seconds) or "failed", number(timing.megabytes), *[answer] * with_answer]

        tables = []
        for part, races in self.races.items():
            answers = part != "rest"
            header = ["work", "seconds", "peak MB", *["estimate"] * answers]
            rows = [[race.work, *cells(race.ours, answers)] for race in races]
            if part == "peers":
                header += ["peer", *header[1:], "times faster"]
                for row, race in zip(rows, races, strict=True):
                    row += [race.peer_name, *cells(race.peer or Timing(), answers), number(race.speedup)]
            failures = [
                f"{race.work}: {t.note}" for race in races for t in (race.ours, race.peer) if t and t.note
            ]
            tables.append(Table(PARTS[part][0], header, rows, failures))
        return tables


def speed_benchmark(parts: Sequence[str], data: Path | None, repeats: int) -> SpeedBenchmark:
    for part in parts:
        if part not in PARTS:
            raise unknown_name("part", part, PARTS)
    if repeats < 1:
        raise InputError("The number of repeats must be at least 1.")
    races = {}
    for part in parts:
        with tempfile.TemporaryDirectory() as scratch, progress(f"Timing: {part}"):
            races[part] = list(PARTS[part][1](Stopwatch(Path(scratch), data, repeats)))
    return SpeedBenchmark(races)
