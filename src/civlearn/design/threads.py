"""Blocks of rows spread over the cores. Results keep their order, so no sum depends on the threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any

_FEWEST_BLOCKS, _MOST_THREADS = 4, 8
_SPREADING = threading.Lock()  # held by the one call that is using the cores
_LIMITING, _allowed = threading.Lock(), [1]


def each_block[T](function: Callable[[slice], T], blocks: Sequence[slice], take: Callable[[T], None]) -> None:
    """Hand `take` each block's result in turn. Threads are as many as BLAS was allowed."""
    take(function(blocks[0]))  # alone, so that whatever `function` works out on first use is done once
    if len(blocks) < _FEWEST_BLOCKS or not _SPREADING.acquire(blocking=False):
        for block in blocks[1:]:
            take(function(block))
        return
    try:
        with one_blas_thread() as threads, ThreadPoolExecutor(threads) as pool:
            for future in _a_few_ahead(pool, function, blocks[1:], threads):
                take(future.result())
    finally:
        _SPREADING.release()


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Yields the threads that BLAS was allowed. On tall, narrow matrices its own only get in the way."""
    if not _LIMITING.acquire(blocking=False):  # an outer call, or another thread's, will restore the limit
        yield _allowed[0]
        return
    try:
        blas = _blas()
        _allowed[0] = min([library.num_threads for library in blas.lib_controllers] + [_MOST_THREADS])
        with blas.limit(limits=1):
            yield _allowed[0]
    finally:
        _LIMITING.release()


def _a_few_ahead[T](
    pool: ThreadPoolExecutor, function: Callable[[slice], T], blocks: Sequence[slice], ahead: int
) -> Iterator[Future[T]]:
    """Only a few results wait in memory, and Ctrl-C waits for only a few blocks."""
    waiting = deque[Future[T]]()
    for block in blocks:
        waiting.append(pool.submit(copy_context().run, function, block))  # NumPy's error settings go along
        if len(waiting) > ahead:
            yield waiting.popleft()
    yield from waiting


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
