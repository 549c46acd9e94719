"""A titled table with the sentences that read it: how a strategy adds to the report."""

from dataclasses import dataclass

import pandas as pd

Cell = str | float | int


@dataclass(frozen=True, repr=False)
class Section:
    """Plain values in the table's own units, so that any section can be shown and saved.

    Attributes:
        key: Its name in `Result.details`.
        title: Its heading in the report.
        text: A few sentences that say how to read it.
        columns: The table's column names. The first is that of the rows' labels.
        rows: The table's cells. A missing number is NaN.
        brief: One sentence for the printed summary, if the section deserves one.
    """

    key: str
    title: str
    text: str
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[Cell, ...], ...] = ()
    brief: str = ""

    @classmethod
    def of(cls, key: str, title: str, text: str, table: pd.DataFrame, brief: str = "") -> Section:
        """A section whose rows are labelled by the index of `table`."""
        columns = (str(table.index.name or ""), *map(str, table.columns))
        return cls(key, title, text, columns, tuple(table.itertuples(name=None)), brief)

    def frame(self) -> pd.DataFrame:
        """The table, indexed by its rows' labels."""
        label, *names = self.columns or ("",)
        index = pd.Index([row[0] for row in self.rows], name=label or None)
        return pd.DataFrame([row[1:] for row in self.rows], index=index, columns=names)

    def __repr__(self) -> str:
        return "\n".join([self.title, self.text, *([self.frame().to_string()] if self.rows else [])])
