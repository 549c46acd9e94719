"""The record of one run, and the folder that keeps finished ones."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from civlearn.arrays import Interval
from civlearn.errors import InputError
from civlearn.output import PathLike, atomic_path, check_outputs


@dataclass(frozen=True)
class Run:
    status: Literal["done", "skipped", "failed"]
    note: str = ""  # why it was skipped or failed, or else the warnings that it raised
    estimate: float | None = None
    interval: Interval | None = None
    verdict: str | None = None
    seconds: float | None = None  # of processor time
    scores: dict[str, float] = field(default_factory=dict)


class Store:
    """One small JSON file for each run, so that several benchmarks can share a folder."""

    def __init__(self, folder: PathLike) -> None:
        self._folder = Path(folder).expanduser()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot store runs in {folder}: {error.strerror}.") from error
        check_outputs([self._path("run")])

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.json"

    def read(self, key: str) -> Run | None:
        """The stored run, or None if it is absent or damaged."""
        try:
            record = json.loads(self._path(key).read_bytes())
            return Run(**record | {"interval": record["interval"] and tuple(record["interval"])})
        except OSError, ValueError, TypeError, KeyError:
            return None

    def write(self, key: str, run: Run) -> None:
        with atomic_path(self._path(key)) as path:
            path.write_text(json.dumps(asdict(run)), encoding="utf-8")
