"""Ctrl-C that always arrives.

Python drops a KeyboardInterrupt that is raised inside a destructor or a garbage collector's callback, and
JAX runs such a callback at every collection. An interrupted import may also end as an ImportError.
"""

import _thread
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SECONDS_BETWEEN_TRIES = 0.1


@contextmanager
def interruptible() -> Iterator[None]:
    """After Ctrl-C, raise KeyboardInterrupt again and again until the block ends. Also a decorator.

    It does nothing outside the main thread, or where the program has a handler of its own.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    pressed = ended = False
    ending, usual_hook = threading.Lock(), sys.unraisablehook

    def repeat() -> None:
        while not ended:
            time.sleep(_SECONDS_BETWEEN_TRIES)
            with ending:
                if not ended:
                    _thread.interrupt_main()

    def interrupt(*_: Any) -> None:
        nonlocal pressed
        if not pressed:
            pressed = True
            _thread.start_new_thread(repeat, ())  # `threading` takes locks that the main thread may hold
        if not ended and not _cleaning_up():
            raise KeyboardInterrupt

    def report_others(dropped: Any) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            usual_hook(dropped)

    try:
        sys.unraisablehook = report_others
        signal.signal(signal.SIGINT, interrupt)
        yield
    except Exception:
        if not pressed:
            raise
    finally:
        ended = True
        with ending:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            sys.unraisablehook = usual_hook
    if pressed:
        raise KeyboardInterrupt


def _cleaning_up() -> bool:
    """Whether an earlier interrupt is being handled, as when a half-written file is removed."""
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
