"""What `civlearn.mendelian` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from civlearn.arrays import Floats, Interval
from civlearn.genetics.slopes import Slopes
from civlearn.inference.checks import Diagnostic
from civlearn.inference.confidence import ConfidenceSet
from civlearn.output import PathLike, atomic_path, check_outputs
from civlearn.report.plain import plain
from civlearn.result import AnswerRow

_FIELDS = (
    *("estimate", "interval", "confidence_set", "std_error", "p_value", "level"),
    *("verdict", "reason", "assumption", "rows", "notes", "diagnostics"),
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MendelianResult:
    """An exposure's effect from summary statistics, in the outcome's units per unit of the exposure.

    Attributes:
        answer_rows: `answers` as records; the first is the default.
        p_value: For no effect: one minus the lowest level whose interval holds zero.
        level: Of every interval.
        verdict: "identified", "weak" or "not_identified".
        diagnostics: "strength", "cochran_q" and "egger_intercept", each with a statistic and a note.
        notes: How many SNPs were dropped, and why.
        snps: The names of those that were used.
        slopes: Their harmonised associations.
        chance_valid: Each one's chance of being in the valid group.
        sources: The files that were read, which no output may overwrite.
    """

    answer_rows: tuple[AnswerRow, ...]
    p_value: float
    level: float
    verdict: str
    diagnostics: dict[str, Diagnostic]
    notes: tuple[str, ...]
    snps: tuple[str, ...]
    slopes: Slopes
    chance_valid: Floats
    sources: tuple[Path, ...] = ()

    @property
    def estimate(self) -> float:
        """The effect: the posterior's median."""
        return self.answer_rows[0].estimate

    @property
    def std_error(self) -> float | None:
        """That of a normal whose usual interval is as wide; None if the interval is unbounded."""
        return self.answer_rows[0].std_error

    @property
    def confidence_set(self) -> ConfidenceSet:
        """The pieces of `interval`."""
        return self.answer_rows[0].confidence_set

    @property
    def interval(self) -> Interval:
        """At `level`. The ends may be infinite."""
        return self.confidence_set.hull

    @property
    def reason(self) -> str:
        """Why that is the verdict."""
        return self.answer_rows[0].evidence

    @property
    def assumption(self) -> str:
        """What the estimate rests on."""
        return self.answer_rows[0].assumption

    @property
    def rows(self) -> int:
        """How many SNPs were used."""
        return len(self.snps)

    @property
    def answers(self) -> pd.DataFrame:
        """The default ("plurality") beside "ivw", "debiased_ivw", "egger" and "weighted_median"."""
        rows = self.answer_rows
        return pd.DataFrame(
            [(r.estimate, *r.confidence_set.hull, r.assumption, r.evidence, r.std_error) for r in rows],
            index=pd.Index([row.key for row in rows], name="key"),
            columns=["estimate", "low", "high", "assumption", "evidence", "std_error"],
        ).astype({"std_error": float})

    @property
    def candidates(self) -> pd.DataFrame:
        """For each SNP, strongest first: its ratio (`effect`), its F, and its chance of being valid.

        The last four columns are its harmonised associations, for the allele that raises the exposure.
        """
        slopes = self.slopes
        low, high = zip(*(one.hull for one in slopes.each_alone(self.level)), strict=True)
        figures = {"effect": slopes.ratio, "low": low, "high": high, "strength": slopes.strength}
        figures["exclusion_probability"] = self.chance_valid
        figures |= {"beta.exposure": slopes.x, "se.exposure": slopes.x_error}
        figures |= {"beta.outcome": slopes.y, "se.outcome": slopes.y_error}
        table = pd.DataFrame(figures, index=pd.Index(self.snps, name="SNP"))
        return table.sort_values("strength", ascending=False, kind="stable")

    def summary(self) -> str:
        """The answer, the usual estimators and the checks, on one screen."""
        from civlearn.genetics.text import summary

        return summary(self)

    def to_frame(self) -> pd.DataFrame:
        """Each estimator's `estimate`, `std_error`, `low` and `high`."""
        return self.answers[["estimate", "std_error", "low", "high"]]

    def to_dict(self) -> dict[str, Any]:
        """Values that strict JSON can hold. A number that is missing or infinite is None."""
        tables = {
            "answers": self.answers.to_dict("index"),
            "candidates": self.candidates.reset_index().to_dict("records"),
        }
        return plain({name: getattr(self, name) for name in _FIELDS} | tables)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page, with scatter and funnel plots."""
        from civlearn.genetics.page import page_html

        check_outputs([path], self.sources)
        with atomic_path(path) as temporary:
            temporary.write_text(page_html(self), encoding="utf-8")

    def __repr__(self) -> str:
        return self.summary()
