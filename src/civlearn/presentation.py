"""What `civlearn.estimate` returns: the findings, with the ways to show and keep them."""

from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from civlearn.output import PathLike, check_outputs
from civlearn.report import plain, tables, terminal
from civlearn.result import Findings


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Findings):
    __doc__ = Findings.__doc__

    @classmethod
    def of(cls, findings: Findings) -> Result:
        """The same findings, able to print and save themselves."""
        return cls(**{field.name: getattr(findings, field.name) for field in fields(findings)})

    def summary(self) -> str:
        """The answer, its verdict and the answers by assumption, as text that fits a screen."""
        return terminal.summary(self)

    def to_dict(self) -> dict[str, Any]:
        """The answer in plain values that strict JSON can hold; an infinite end is None."""
        return plain.to_dict(self)

    def to_frame(self) -> pd.DataFrame:
        """The effect beside the adjusted and raw estimates, one a row."""
        return tables.to_frame(self)

    def to_markdown(self) -> str:
        """The table of `to_frame`, with its notes, in Markdown."""
        return tables.to_markdown(self)

    def to_latex(self) -> str:
        """The table of `to_frame`, with its notes, as a LaTeX float that needs no package."""
        return tables.to_latex(self)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page.

        Args:
            path: Where to write. It may not be the file that the rows came from.
        """
        from civlearn.report.page import write_report

        check_outputs([path], [self.source])
        write_report(self, path)

    def save(self, path: PathLike) -> None:
        """Write the whole result, without its rows, for `civlearn.load` and `civlearn predict`.

        Args:
            path: Where to write. It may not be the file that the rows came from.
        """
        from civlearn.storage import archive

        check_outputs([path], [self.source])
        archive.save(self, path)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from civlearn.report.page import notebook_html

        return notebook_html(self)


def load(path: PathLike) -> Result:
    """Open a model written by `Result.save`, by this release or an earlier one. No code in it is run.

    Args:
        path: The saved file.

    Raises:
        InputError: The file is missing, damaged, or from a newer release.

    Examples:
        >>> import civlearn, pathlib, tempfile
        >>> data = civlearn.simulate("plurality", 2_000).data
        >>> result = civlearn.estimate(data, "W", "Y", instruments="X1")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.save(path := pathlib.Path(folder) / "model.civ")
        ...     civlearn.load(path).interval == result.interval
        True
    """
    from civlearn.storage import archive

    return Result.of(archive.load(path))
