"""One kind of record in a saved model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Fields = dict[str, Any]


@dataclass(frozen=True)
class Record:
    """The names here are the file format. The classes behind them are free to change."""

    name: str
    kind: type
    fields: str  # by spaces; "stored=attribute" where the two differ
    version_1: str | None = None  # its name in version 1
    upgrade: Callable[[Fields], Fields] = dict  # from version 1's fields. One left out takes its default.

    @property
    def attributes(self) -> dict[str, str]:
        """For each stored field, the attribute that holds it."""
        return {word.split("=")[0]: word.split("=")[-1] for word in self.fields.split()}
