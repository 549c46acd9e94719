"""Runs pieces of work in fresh processes, one at a time."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

_WORK = ("-m", "civlearn.benchmarks.speed.work")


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

    def time(self, work: str, table: str, *, cold: bool = False, once: bool = False) -> Timing:
        """The median run. `cold` gives every run an empty cache of compiled programs."""
        path = self.scratch / table  # a table given by its whole path is used as it is
        if table and not path.exists():
            written = self._run([*_WORK, "write", str(path), str(self.data or "")], cold=False)
            if written.seconds is None:
                return written
        return self.time_python([*_WORK, work, str(path)], cold=cold, once=once)

    def time_python(self, arguments: list[str], *, cold: bool = False, once: bool = False) -> Timing:
        runs = [self._run(arguments, cold) for _ in range(1 if once else self.repeats)]
        return sorted(runs, key=lambda run: run.seconds or float("inf"))[len(runs) // 2]

    def _run(self, arguments: list[str], cold: bool) -> Timing:
        environment = dict(os.environ)
        if cold:
            environment["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(dir=self.scratch)
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, env=environment, check=False
        )
        seconds = time.perf_counter() - start
        if done.returncode:
            return Timing(note=(done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1])
        measured = json.loads(done.stdout.splitlines()[-1]) if arguments[:2] == list(_WORK) else {}
        return replace(Timing(seconds), **measured)
