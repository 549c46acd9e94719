"""The partitions of a Parquet data set or a Dask frame, and who works on them."""

import os
import pickle
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from civlearn.errors import InputError
from civlearn.io.frames import as_frame

LARGEST_LOADED = 150_000_000  # cells
_PART_CELLS = 12_000_000
_THREADS = 4  # each holds a partition, so this bounds the memory
_WAVE = 8  # partitions for each of a cluster's threads, whose results are awaited together
_GLIMPSED_CELLS, _GLIMPSED_ROWS = 20_000_000, 200_000

Work = Callable[[pd.DataFrame, Any], Any]  # of a partition and its own argument


@dataclass(frozen=True)
class Parts(ABC):
    header: tuple[str, ...]
    client: Any  # of a Dask cluster; None for this process's threads
    source: str | None

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _delayed(self, columns: Sequence[str]) -> list[Any]:
        """Each partition as a Dask task."""

    def map(self, work: Work, columns: Sequence[str], arguments: Sequence[Any]) -> Iterator[Any]:
        """In the partitions' order, so that no sum depends on the workers."""
        import cloudpickle
        import dask

        threads = _THREADS if self.client is None else max(sum(self.client.nthreads().values()), 1)
        where = (
            {"scheduler": self.client} if self.client else {"scheduler": "threads", "num_workers": threads}
        )
        shared = dask.delayed(cloudpickle.dumps(work) if self.client else work, traverse=False)
        tasks = [
            dask.delayed(_work_on)(shared, part, dask.delayed(argument, traverse=False))
            for part, argument in zip(self._delayed(columns), arguments, strict=True)
        ]
        for start in range(0, len(tasks), _WAVE * threads):
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
                done = dask.compute(*tasks[start : start + _WAVE * threads], **where)
            yield from done

    def glimpse(self) -> pd.DataFrame:
        """Rows drawn from every partition, on which the columns' kinds are judged."""
        rows = min(_GLIMPSED_ROWS, _GLIMPSED_CELLS // max(len(self.header), 1))
        return joined(self.map(_draw, self.header, [-(-rows // max(len(self), 1))] * len(self)))


@dataclass(frozen=True)
class _Parquet(Parts):
    pieces: Sequence[Callable[[Sequence[str]], pd.DataFrame]]

    def __len__(self) -> int:
        return len(self.pieces)

    def _delayed(self, columns: Sequence[str]) -> list[Any]:
        import dask

        return [dask.delayed(piece, name=None, pure=False)(tuple(columns)) for piece in self.pieces]

    def map(self, work: Work, columns: Sequence[str], arguments: Sequence[Any]) -> Iterator[Any]:
        if self.client is not None:
            yield from super().map(work, columns, arguments)
            return
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        with ThreadPoolExecutor(min(_THREADS, cores)) as pool:
            yield from pool.map(
                lambda piece, argument: work(piece(columns), argument), self.pieces, arguments
            )


@dataclass(frozen=True)
class _Dask(Parts):
    frame: Any

    def __len__(self) -> int:
        return int(self.frame.npartitions)

    def _delayed(self, columns: Sequence[str]) -> list[Any]:
        stored = dict(zip(self.header, self.frame.columns, strict=True))
        return list(self.frame[[stored[name] for name in columns]].to_delayed())


def open_parts(data: Any, scheduler: Any = None) -> Parts | None:
    """None if the table is to be loaded whole."""
    if type(data).__module__.startswith("dask") and hasattr(data, "npartitions") and hasattr(data, "columns"):
        if scheduler == "none":
            return None
        return _Dask(tuple(map(str, data.columns)), _client(scheduler), None, data)
    path = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    if scheduler == "none" or path is None or not (path.is_dir() or _is_parquet(path)):
        if scheduler not in (None, "none") and (path is None or path.exists()):
            raise InputError("A scheduler works on a Parquet file or folder, or on a Dask frame.")
        return None
    from civlearn.design.large.parquet import ParquetTable

    table = ParquetTable.open(path)
    if scheduler is None and table.rows * len(table.header) <= LARGEST_LOADED:
        return None
    pieces = [
        partial(table.reader, piece) for piece in table.pieces(_PART_CELLS // max(len(table.header), 1))
    ]
    if not pieces:
        raise InputError(f"Cannot read {data}. It has no rows of data.")
    return _Parquet(table.header, _client(scheduler), str(path.resolve()), pieces)


def joined(frames: Iterator[pd.DataFrame]) -> pd.DataFrame:
    listed = list(frames)
    return pd.concat([frame for frame in listed if len(frame)] or listed[:1], ignore_index=True)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq") and path.is_file()


def _client(scheduler: Any) -> Any:
    """The client that was given, one for an address, or else the active one."""
    if scheduler == "threads" or (scheduler is None and "distributed" not in sys.modules):
        return None
    try:
        from distributed import Client, default_client
    except ImportError as error:
        raise InputError("A Dask cluster needs Dask: pip install 'civlearn[cluster]'.") from error
    if scheduler is None:
        try:
            return default_client()
        except ValueError:
            return None
    if isinstance(scheduler, Client):
        return scheduler
    if not isinstance(scheduler, str) or ":" not in scheduler:
        raise InputError(
            f"The scheduler must be a Dask client, its address, 'threads' or 'none', not {scheduler!r}."
        )
    try:
        return Client(scheduler, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler!r}.") from error


def _work_on(work: Work | bytes, frame: pd.DataFrame, argument: Any) -> Any:
    return (pickle.loads(work) if isinstance(work, bytes) else work)(as_frame(frame), argument)


def _draw(frame: pd.DataFrame, rows: int) -> pd.DataFrame:
    return frame.take(
        np.sort(np.random.default_rng(0).choice(len(frame), min(rows, len(frame)), replace=False))
    )
