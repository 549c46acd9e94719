"""Spreading jobs over local processes or a Dask cluster. Each yields runs as they finish."""

import signal
from collections import deque
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait

from joblib.externals.loky import ProcessPoolExecutor, process_executor

from civlearn.comparison.store import Run
from civlearn.comparison.trial import failure
from civlearn.errors import InputError

Jobs = Mapping[str, Callable[[], Run]]
Finished = Generator[tuple[str, Run]]

_IDLE_SECONDS = 60  # after which a worker leaves, so that none outlives a killed benchmark for long
_CONNECT_SECONDS = 10


def on_processes(jobs: Jobs, workers: int) -> Finished:
    """Even one worker is a process of its own, so that a crash costs one run and threads are always alike."""
    waiting = deque(jobs)
    while waiting:
        pool = ProcessPoolExecutor(
            min(workers, len(waiting)), timeout=_IDLE_SECONDS, initializer=_start_worker
        )
        running: dict[Future[Run], str] = {}
        try:
            while waiting or running:
                # No backlog in the pool: it cannot be ended cleanly with one, and a crash has few suspects.
                while waiting and len(running) < workers:
                    future = pool.submit(jobs[waiting[0]])
                    running[future] = waiting.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    run = future.result()
                    yield running.pop(future), run
        except BrokenExecutor:
            if workers == 1:
                for key in running.values():
                    yield key, Run("failed", "its process died, perhaps for lack of memory")
            else:  # going on alone finds the job at fault, and leaves it all the memory
                waiting.extend(running.values())
                workers = 1
        finally:
            pool.shutdown(kill_workers=bool(running))


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it and ends its workers
    # Loky restarts a worker that grows by 300 MB, which loading one more library and compiling can do.
    process_executor._MAX_MEMORY_LEAK_SIZE = 2 * 10**9


def on_cluster(jobs: Jobs, address: str) -> Finished:
    """Dask itself hands the jobs of a lost worker to another."""
    try:
        import distributed
    except ImportError as error:
        raise InputError("A scheduler needs Dask: pip install 'civlearn[cluster]'.") from error
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from error
    with client:
        keys = {client.submit(job, key=f"civlearn-{key}-{client.id}"): key for key, job in jobs.items()}
        for future in distributed.as_completed(keys, loop=client.loop):
            try:
                run = future.result()
            except Exception as error:  # a job that kills every worker it is given, or a lost scheduler
                run = failure(error)
            yield keys[future], run
