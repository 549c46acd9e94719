"""Ctrl-C, a full disk and a lack of memory."""

import errno
import gc
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from civlearn.cli import graph, main
from civlearn.interrupts import interruptible


@pytest.fixture(autouse=True)
def _usual_handler():
    """A test runner in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def in_the_collector():
    def press(*_):
        gc.callbacks.remove(press)
        signal.raise_signal(signal.SIGINT)

    gc.callbacks.append(press)
    gc.collect()


def as_an_import_error():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError("initialisation failed") from None


@pytest.mark.parametrize("press", [in_the_collector, as_an_import_error])
def test_ctrl_c_stops_the_work_wherever_it_lands(press):
    steps = 0
    with pytest.raises(KeyboardInterrupt), interruptible():
        press()
        while (steps := steps + 1) < 500:
            time.sleep(0.01)
    assert steps < 500
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_cleaning_up_is_not_interrupted_again():
    cleaned = False
    with pytest.raises(KeyboardInterrupt), interruptible():
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            time.sleep(0.3)
            cleaned = True
    assert cleaned


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MemoryError(), "Out of memory"),
        (RuntimeError("RESOURCE_EXHAUSTED: allocating 8 GB"), "Out of memory"),
        (
            OSError(errno.ENOSPC, "No space left on device", "store/a.json"),
            "Cannot write store/a.json: No space",
        ),
    ],
)
def test_what_the_machine_lacks_takes_one_line(monkeypatch, capsys, error, message):
    def fail(_):
        raise error

    monkeypatch.setattr(graph, "_run", fail)
    assert main(["graph", "a.txt"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output():
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run(
            [sys.executable, "-m", "civlearn", "--version"],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": ""},
        )
    assert (ended.returncode, ended.stderr) == (
        1,
        "civlearn: Cannot write the output: No space left on device.\n",
    )
