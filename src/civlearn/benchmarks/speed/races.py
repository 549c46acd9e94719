"""What the speed benchmark times, and its tables."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from civlearn.benchmarks.speed.features import FEATURES, command
from civlearn.benchmarks.speed.stopwatch import Stopwatch, Timing
from civlearn.errors import InputError, unknown_name
from civlearn.progress import progress

if TYPE_CHECKING:
    from civlearn.comparison.tables import Table


@dataclass(frozen=True)
class Race:
    work: str
    ours: Timing
    peers: dict[str, Timing] = field(default_factory=dict)

    def speedup(self, peer: Timing) -> float | None:
        return peer.seconds / self.ours.seconds if peer.seconds and self.ours.seconds else None


_ORTHOIV = {
    "OrthoIV, defaults": "orthoiv auto",
    "OrthoIV, LightGBM": "orthoiv lightgbm",
    "OrthoIV, linear learners": "orthoiv linear",
}
_PYFIXEST = {
    "pyfixest, defaults": "pyfixest defaults",
    "pyfixest, lean": "pyfixest lean",
    "pyfixest, lean, LSMR": "pyfixest lsmr",
}
# The work, its table, our program, and each peer's.
_PEERS = (
    ("nothing named, 14,000 rows", "heterogeneous-14000.csv", "default", _ORTHOIV),
    (
        "a named instrument, 401(k)",
        "pension.csv",
        "named",
        {"DoubleML, LightGBM": "doubleml lightgbm", "DoubleML, linear learners": "doubleml linear"},
    ),
    (
        "conditional effects, 401(k)",
        "pension.csv",
        "conditional",
        {"LinearDRIV, defaults": "lineardriv auto", "LinearDRIV, linear learners": "lineardriv linear"},
    ),
    (
        "named instruments, a million rows (the fit)",
        "heterogeneous-1000000.parquet",
        "named_fit auto",
        {"OrthoIV, linear learners": "orthoiv_fit linear", "OrthoIV, LightGBM": "orthoiv_fit lightgbm"},
    ),
    (
        "2SLS, a million rows (the fit)",
        "plurality-1000000.parquet",
        "named_fit linear",
        {"linearmodels": "linearmodels", "pyfixest, lean": "pyfixest lean"},
    ),
    ("2SLS, 200,000 rows, 900 + 50 effects (the fit)", "panel-200000-900-50.parquet", "panel", _PYFIXEST),
    ("2SLS, a million rows, 100,000 + 900 (the fit)", "panel-1000000-100000-900.parquet", "panel", _PYFIXEST),
    (
        "2SLS, workers and firms, few movers (the fit)",
        "movers-500000-100000-5000.parquet",
        "panel",
        _PYFIXEST,
    ),
)


def _peers(watch: Stopwatch) -> Iterator[Race]:
    for work, table, ours, peers in _PEERS:
        yield Race(
            work, watch.time(ours, table), {name: watch.time(theirs, table) for name, theirs in peers.items()}
        )
    if census := watch.real("ak91.csv.gz"):
        rivals = {name: watch.time(f"liml {name}", census) for name in ("ivmodels", "linearmodels")}
        yield Race("LIML, 329,509 rows, 180 instruments (the fit)", watch.time("census", census), rivals)


def _scale(watch: Stopwatch) -> Iterator[Race]:
    yield Race("import civlearn", watch.time_python(["-c", "import civlearn"]))
    yield Race("civlearn --help", watch.time_python(["-m", "civlearn", "--help"]))
    sizes = [("heterogeneous", 10**power, 20) for power in (4, 5, 6, 7)] + [("wide", 14_000, 500)]
    for scenario, rows, columns in sizes:
        table = f"{scenario}-{rows}-{columns}.parquet"
        yield Race(f"nothing named, {rows:,} rows by {columns}", watch.time("default", table))
    yield Race(
        "nothing named, 300,000 rows, a 1,000-level category",
        watch.time("default", "sites-300000-1000.parquet"),
    )
    yield Race("refusing 2,500 columns", watch.time("refusal", "heterogeneous-5000-2500.csv"))


def _features(watch: Stopwatch) -> Iterator[Race]:
    for name, options in FEATURES.items():
        for rows in (10_000, 1_000_000):
            table = f"features-{rows}.parquet"
            in_python = watch.time(f"feature {name}", table)
            words = ["-m", "civlearn", "estimate", str(watch.scratch / table), *command(options)]
            yield Race(f"{name}, {rows:,} rows", in_python, {"the command": watch.time_python(words)})


def _rest(watch: Stopwatch) -> Iterator[Race]:
    for suffix in ("csv", "csv.gz", "parquet", "dta", "sav", "xpt", "rds", "xlsx"):
        for rows in (10_000, 100_000 if suffix == "xlsx" else 1_000_000):
            yield Race(
                f"read {suffix}, {rows:,} rows", watch.time("read", f"heterogeneous-{rows}-20.{suffix}")
            )
    for rows in (10_000, 1_000_000):
        timing = watch.time("after_the_fit", f"heterogeneous-{rows}-20.parquet")
        if timing.seconds is None:
            yield Race(f"after the fit, {rows:,} rows", timing)
        for use, seconds in timing.parts.items():
            yield Race(f"{use}, {rows:,} rows", Timing(seconds))
    yield Race("graph search, 500 nodes", watch.time("graph", ""))


PARTS: dict[str, tuple[str, Callable[[Stopwatch], Iterator[Race]]]] = {
    "peers": ("Beside the peers (the simulated effect is 2, but 1 for 2SLS)", _peers),
    "scale": ("Scale (the simulated effect is 2)", _scale),
    "features": (
        "Each feature with its summary: the call alone, and the whole command (the effect is 1)",
        _features,
    ),
    "rest": ("Reading 22 columns, and using a result", _rest),
}


@dataclass(frozen=True)
class SpeedBenchmark:
    races: dict[str, list[Race]]

    def records(self) -> list[dict[str, Any]]:
        return [
            {
                "part": part,
                **asdict(race),
                "speedup": {name: race.speedup(one) for name, one in race.peers.items()},
            }
            for part, races in self.races.items()
            for race in races
        ]

    def tables(self) -> "list[Table]":
        # Imported only now: a child process's peak memory starts from its parent's.
        from civlearn.comparison.tables import Table, number, span

        def cells(timing: Timing) -> list[str]:
            ends = timing.interval
            answer = number(timing.estimate) + (f" ({span((ends[0], ends[1]))})" if ends else "")
            return [number(timing.seconds) or "failed", number(timing.megabytes), answer]

        tables = []
        for part, races in self.races.items():
            header, rows = (
                ["work", "seconds", "peak MB", "estimate"],
                [[race.work, *cells(race.ours)] for race in races],
            )
            if part == "features":
                header.append("the command")
                rows = [[*row, cells(*race.peers.values())[0]] for row, race in zip(rows, races, strict=True)]
            elif part == "peers":
                header, rows = ["work", "program", *header[1:], "times slower"], []
                for race in races:
                    rows.append([race.work, "civlearn", *cells(race.ours), ""])
                    rows += [
                        ["", name, *cells(one), number(race.speedup(one))] for name, one in race.peers.items()
                    ]
            failures = [
                f"{race.work}: {t.note}"
                for race in races
                for t in (race.ours, *race.peers.values())
                if t.note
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
