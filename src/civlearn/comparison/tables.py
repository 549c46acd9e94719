"""Tables for a terminal or for Markdown, and strict JSON."""

import io
import json
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import rich.box
import rich.console
import rich.table

from civlearn.arrays import Interval
from civlearn.comparison.store import Run
from civlearn.comparison.trial import Trial
from civlearn.errors import printable
from civlearn.report.markup import markdown_table
from civlearn.report.plain import plain

_PROSE = 32  # letters in a cell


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
        needed = 0
        for position, name in enumerate(self.header):
            # Figures are never broken across lines. Only a column of prose is.
            longest = max(len(row[position]) for row in (self.header, *self.rows))
            prose, needed = longest > _PROSE, needed + min(longest, _PROSE) + 2
            grid.add_column(name, no_wrap=not prose, overflow="fold")
        for row in self.rows:
            grid.add_row(*map(printable, row))
        sink = io.StringIO()
        width = max(110, needed, shutil.get_terminal_size((160, 0)).columns)
        rich.console.Console(file=sink, width=width, markup=False, emoji=False, color_system=None).print(grid)
        lines = [line.rstrip() for line in sink.getvalue().splitlines()]
        return "\n".join([printable(self.title), "", *lines, *map(printable, self.notes)])

    def markdown(self) -> str:
        return markdown_table(self.title, self.header, self.rows, self.notes)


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
    return json.dumps({"results": plain(list(records))}, allow_nan=False)
