"""Runs pieces of work in fresh processes, one at a time."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

_WORK = ("-m", "civlearn.benchmarks.speed.work")
_LONG_SECONDS = 5


@dataclass(frozen=True)
class Timing:
    seconds: float | None = None  # None if the work failed, and `note` then says why
    megabytes: float | None = None
    estimate: float | None = None
    interval: list[float] | None = None
    parts: dict[str, float] = field(default_factory=dict)
    note: str = ""


@dataclass(frozen=True)
class Stopwatch:
    scratch: Path
    data: Path | None  # a folder of real studies
    repeats: int

    def real(self, name: str) -> str | None:
        """The whole path of a real study's file, if it is there."""
        return str(path) if self.data and (path := self.data.resolve() / name).exists() else None

    def time(self, work: str, table: str) -> Timing:
        """`work` is a program's name, and perhaps its one argument after a space."""
        path = self.scratch / table  # a table given by its whole path is used as it is
        if table and not path.exists():
            written = self._run([*_WORK, str(path), "write", str(self.data or "")])
            if written.seconds is None:
                return written
        return self.time_python([*_WORK, str(path), *work.split(" ", 1)])

    def time_python(self, arguments: list[str]) -> Timing:
        """The median run; or the only one, if it is long."""
        runs = [self._run(arguments)]
        if (runs[0].seconds or _LONG_SECONDS) < _LONG_SECONDS:
            runs += [self._run(arguments) for _ in range(self.repeats - 1)]
        return sorted(runs, key=lambda run: run.seconds or float("inf"))[len(runs) // 2]

    def _run(self, arguments: list[str]) -> Timing:
        start = time.perf_counter()
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode:
            return Timing(note=(done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1])
        measured = json.loads(done.stdout.splitlines()[-1]) if arguments[:2] == list(_WORK) else {}
        return replace(Timing(seconds), **measured)
