"""Tables for a terminal or for Markdown, and strict JSON."""

import io
import json
import math
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import rich.box
import rich.console
import rich.table

from civlearn.arrays import Interval
from civlearn.experiments.store import Run
from civlearn.experiments.trial import Trial


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def text(self) -> str:
        grid = rich.table.Table(
            box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        for position, name in enumerate(self.header):
            # Figures are never broken across lines. Only a column of prose is.
            prose = any(len(row[position]) > 32 for row in self.rows)
            grid.add_column(name, no_wrap=not prose, overflow="fold")
        for row in self.rows:
            grid.add_row(*map(printable, row))
        sink = io.StringIO()
        width = max(110, shutil.get_terminal_size((160, 0)).columns)
        rich.console.Console(file=sink, width=width, markup=False, emoji=False, color_system=None).print(grid)
        lines = [line.rstrip() for line in sink.getvalue().splitlines()]
        return "\n".join([printable(self.title), "", *lines, *map(printable, self.notes)])

    def markdown(self) -> str:
        lines = [f"| {' | '.join(map(_escape, row))} |" for row in (self.header, *self.rows)]
        lines.insert(1, "|" + "---|" * len(self.header))
        notes = "\n".join(f"- {_escape(note)}" for note in self.notes)
        return "\n\n".join(filter(None, [f"**{_escape(self.title)}**", "\n".join(lines), notes]))


def printable(text: str) -> str:
    """One line, with control characters spelled out so that a terminal does not obey them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in " ".join(text.split()))


def _escape(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def number(value: float | None) -> str:
    """Three significant digits, and every digit before the point."""
    if value is None:
        return ""
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e15 else f"{value:#.3g}"


def span(interval: Interval | None) -> str:
    return "" if interval is None else f"{number(interval[0])} to {number(interval[1])}"


def unfinished(runs: Mapping[Trial, Run]) -> list[str]:
    """A line for each reason that some runs have no result."""
    counts = Counter((t.method.name, run.status, run.note) for t, run in runs.items() if run.status != "done")
    return [f"{name}: {count} {status} ({note})" for (name, status, note), count in counts.items()]


def strict_json(records: Iterable[Mapping[str, Any]]) -> str:
    """`{"results": [...]}`, with null for what is not finite."""

    def finite(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(finite, value))
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps({"results": finite(list(records))}, allow_nan=False)
