"""One method on one case, as a worker process runs it."""

import io
import math
import os
import threading
import time
import warnings
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from numbers import Integral

from threadpoolctl import threadpool_limits

from civlearn.comparison.cases import Case
from civlearn.comparison.keys import code_key
from civlearn.comparison.methods import Method
from civlearn.comparison.problem import NotApplicable
from civlearn.comparison.store import Run
from civlearn.errors import InputError

# The clock, the thread limits and the warning filters belong to the process, and a Dask worker has threads.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Trial:
    method: Method
    case: Case

    def __post_init__(self) -> None:
        if not isinstance(self.case.seed, Integral) or not 0 <= self.case.seed < 2**31:
            raise InputError(
                f"A seed must be a whole number from 0 to {2**31 - 1:,}, not {self.case.seed!r}."
            )


def failure(error: BaseException) -> Run:
    return Run("failed", f"{type(error).__name__}: {error}")


def attempt(trial: Trial, expected_code: str) -> Run:
    """Run a trial on one thread. Whatever goes wrong is recorded and not raised."""
    os.environ["PJRT_NPROC"] = "1"  # the size of JAX's thread pool, read when it first computes
    # Without a terminal on standard error, a fit draws no progress bar over the benchmark's own.
    with _ONE_AT_A_TIME, redirect_stderr(io.StringIO()), warnings.catch_warnings(record=True) as caught:
        try:
            if code_key(trial.method.family) != expected_code:
                return Run("failed", "the worker's civlearn or its libraries differ from this process's")
            run = _measure(trial)
        except NotApplicable as reason:
            return Run("skipped", str(reason))
        except Exception as error:
            return failure(error)
    messages = (str(warning.message) for warning in caught if warning.category is UserWarning)
    return replace(run, note=" ".join(dict.fromkeys(messages)))


def _measure(trial: Trial) -> Run:
    with warnings.catch_warnings(action="ignore"):  # an import warns once, so it is no property of a run
        fit_method = trial.method.load()
    problem = trial.case.problem()
    with threadpool_limits(1):  # after loading, which brings the libraries whose threads it limits
        start = time.process_time()
        fit = fit_method(problem, trial.case.seed)
        seconds = time.process_time() - start
        scores = trial.case.score(fit)
    if not all(map(math.isfinite, [fit.estimate, *scores.values()])):
        return Run("failed", "the estimate is not finite")
    interval = None if fit.interval is None else (float(fit.interval[0]), float(fit.interval[1]))
    return Run("done", "", float(fit.estimate), interval, fit.verdict, seconds, scores)
