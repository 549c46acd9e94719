"""Running many trials: reuse what is stored, spread the rest, and store each as it finishes."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial

import joblib

from civlearn.comparison.keys import arrays_key, code_key, data_key
from civlearn.comparison.pools import on_cluster, on_processes
from civlearn.comparison.store import Run, Store
from civlearn.comparison.trial import Trial, attempt
from civlearn.errors import InputError
from civlearn.output import PathLike
from civlearn.progress import progress


@dataclass(frozen=True)
class Runner:
    workers: int | None = None  # local processes; by default, one for each core
    scheduler: str | None = None  # the address of a Dask scheduler, to use instead
    store: PathLike | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise InputError("Give a number of local workers or a scheduler's address, not both.")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"The number of workers must be at least 1, not {self.workers}.")

    def run(self, trials: Sequence[Trial]) -> dict[Trial, Run]:
        """Each trial's run, in the order given. A stored failure is tried again."""
        store = None if self.store is None else Store(self.store)
        runs, keys = _plan(trials)
        waiting: dict[str, Trial] = {}
        for trial, key in keys.items():
            stored = store.read(key) if store else None
            if stored is None or stored.status == "failed":
                waiting[key] = trial
            else:
                runs[trial] = stored

        jobs = {key: partial(attempt, trial, code_key(trial.method.family)) for key, trial in waiting.items()}
        if self.scheduler is None:
            finished = on_processes(jobs, self.workers or joblib.cpu_count())
        else:
            finished = on_cluster(jobs, self.scheduler)
        with closing(finished), progress("Fitting", len(jobs)) as advance:
            for key, run in finished:
                runs[waiting[key]] = run
                if store:
                    store.write(key, run)
                advance(1)
        return {trial: runs[trial] for trial in trials}


def _plan(trials: Sequence[Trial]) -> tuple[dict[Trial, Run], dict[Trial, str]]:
    """The trials that cannot run, and the key of each other."""
    of_data, of_arrays = cache(data_key), cache(arrays_key)
    skipped, keys = {}, {}
    for trial in trials:
        method, case = trial.method, trial.case
        if method.instrumented and not case.problem().instruments:
            skipped[trial] = Run("skipped", "needs a named instrument")
        elif reason := method.missing_library():
            skipped[trial] = Run("skipped", reason)
        else:
            arrays = of_arrays(case, method.instrumented) if method.is_baseline else None
            keys[trial] = f"{method.name}-{joblib.hash((code_key(method.family), of_data(case), arrays))}"
    return skipped, keys
