"""A value that is worked out when it is first needed."""

from collections.abc import Callable
from typing import Any

from civlearn.interrupts import interruptible


class Deferred[T]:
    _value: T

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute: Callable[[], T] | None = compute

    @classmethod
    def of(cls, value: T) -> Deferred[T]:
        known = cls.__new__(cls)
        known._compute, known._value = None, value
        return known

    def get(self) -> T:
        if (compute := self._compute) is not None:
            with interruptible():
                self._value = compute()
            self._compute = None  # lets go of the rows
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred.of, (self.get(),)
