import pytest

from civlearn.comparison import runner


@pytest.fixture
def started(monkeypatch):
    """Runs jobs in this process, and lists the ones that were started."""
    seen = []

    def in_process(jobs, workers):
        for key, job in jobs.items():
            seen.append(key)
            yield key, job()

    monkeypatch.setenv("PJRT_NPROC", "1")  # a job sets it, and this has it restored afterwards
    monkeypatch.setattr(runner, "on_processes", in_process)
    return seen
