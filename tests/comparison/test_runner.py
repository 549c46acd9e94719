import os
import shutil
import signal
import socket
import sys
from dataclasses import replace
from functools import partial

import pytest
from distributed import LocalCluster

from civlearn.comparison import keys, pools, runner
from civlearn.comparison.cases import Observed, Simulated
from civlearn.comparison.methods import METHODS
from civlearn.comparison.runner import Runner
from civlearn.comparison.store import Run, Store
from civlearn.comparison.trial import Trial, attempt
from civlearn.errors import InputError

TRIALS = [Trial(METHODS["dml"], Simulated("paper", 400, seed, held_out=100)) for seed in range(8)]


def untimed(runs):
    return [replace(run, seconds=None) for run in runs.values()]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    runs = Runner(workers=1, store=folder).run(TRIALS)
    assert len({run.estimate for run in runs.values()}) == len(TRIALS)
    return folder, runs


def test_results_do_not_depend_on_the_number_of_workers(first):
    assert untimed(Runner(workers=2).run(TRIALS)) == untimed(first[1])


def test_only_missing_torn_and_failed_runs_are_redone(first, started, tmp_path):
    folder = shutil.copytree(first[0], tmp_path / "runs")
    missing, torn, failed = sorted(folder.iterdir())[:3]
    missing.unlink()
    torn.write_bytes(torn.read_bytes()[:40])
    Store(folder).write(failed.stem, Run("failed", "no memory"))
    assert untimed(Runner(store=folder).run(TRIALS)) == untimed(first[1])
    assert sorted(started) == [missing.stem, torn.stem, failed.stem]


def test_an_interrupted_benchmark_keeps_what_had_finished(monkeypatch, tmp_path):
    def interrupted(jobs, workers):
        yield next(iter(jobs)), Run("done", estimate=1.0)
        raise KeyboardInterrupt

    monkeypatch.setattr(runner, "on_processes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Runner(store=tmp_path).run(TRIALS)
    assert [Store(tmp_path).read(path.stem).estimate for path in tmp_path.iterdir()] == [1.0]


def test_other_settings_or_data_are_not_mistaken_for_a_stored_run(started, tmp_path):
    case = TRIALS[0].case
    problem = case.problem()
    edited = replace(problem, data=problem.data.assign(X3=problem.data["X3"].round(3)))
    cases = [
        case,
        replace(case, held_out=101),
        Observed(problem, 0),
        Observed(problem, 1),
        Observed(edited, 0),
    ]
    for each in [*cases, Observed(case.problem(), 0)]:
        Runner(store=tmp_path).run([Trial(METHODS["dml"], each)])
    assert len(started) == len(cases)


def test_changed_code_changes_the_keys_of_the_methods_that_use_it(monkeypatch, tmp_path):
    package = shutil.copytree(keys.PACKAGE, tmp_path / "civlearn", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(keys, "PACKAGE", package)

    def current():
        return {
            name: keys.code_key.__wrapped__(METHODS[name].family) for name in ("civlearn", "deepiv", "dml")
        }

    def changed_by(path, line):
        before = current()
        with (package / path).open("a") as file:
            file.write(line)
        return {name for name, key in current().items() if key != before[name]}

    assert changed_by("strategies/search/settings.py", "LIMIT = 1\n") == {"civlearn"}
    assert changed_by("neural/training.py", "LIMIT = 1\n") == {"civlearn", "deepiv"}
    assert changed_by("comparison/baselines/orthogonal.py", "LIMIT = 1\n") == {"dml"}
    assert changed_by("comparison/cases.py", "# a comment\n") == set()


def test_a_worker_with_other_code_refuses_the_run(started):
    assert "differ" in attempt(TRIALS[0], "another version").note


def test_a_failure_or_a_skip_is_recorded_and_the_rest_go_on(started, monkeypatch):
    def broken(data, seed):
        raise ArithmeticError("singular")

    monkeypatch.setattr("civlearn.comparison.baselines.orthogonal.cf", broken)
    monkeypatch.setitem(sys.modules, "stochtree", None)  # as if it were not installed
    case = Simulated("no_instrument", 200, 0)
    runs = Runner().run([Trial(METHODS[name], case) for name in ("cf", "bart", "orthoiv", "drl", "dml")])
    assert [(run.status, run.note) for run in runs.values()] == [
        ("failed", "ArithmeticError: singular"),
        ("skipped", "needs stochtree (pip install 'civlearn[baselines]')"),
        ("skipped", "needs a named instrument"),
        ("skipped", "needs a binary treatment"),
        ("done", ""),
    ]


def test_a_job_that_kills_its_process_costs_only_itself():
    fine = partial(Run, "done")
    runs = dict(pools.on_processes({"a": fine, "b": partial(os._exit, 1), "c": fine}, workers=2))
    assert {key: run.status for key, run in runs.items()} == {"a": "done", "b": "failed", "c": "done"}


def test_a_cluster_that_loses_a_worker_gives_the_same_results(first, monkeypatch, tmp_path):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        killed, write = [], Store.write

        def write_then_kill(store, key, run):
            write(store, key, run)
            busy = [worker.name for worker in list(cluster.scheduler.workers.values()) if worker.processing]
            if busy and not killed:
                killed.append(cluster.workers[busy[0]].pid)
                os.kill(killed[0], signal.SIGKILL)

        monkeypatch.setattr(Store, "write", write_then_kill)
        runs = Runner(scheduler=cluster.scheduler_address, store=tmp_path).run(TRIALS)
    assert killed
    assert untimed(runs) == untimed(first[1])


def test_an_unreachable_scheduler_is_bad_input(monkeypatch):
    monkeypatch.setattr(pools, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # ours, and not listening
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            Runner(scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}").run(TRIALS[:1])


def test_a_scheduler_without_dask_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"civlearn\[cluster\]"):
        Runner(scheduler="unused").run(TRIALS[:1])
