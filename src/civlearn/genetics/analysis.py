"""`civlearn.mendelian`."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

from civlearn.errors import InputError
from civlearn.genetics import estimators
from civlearn.genetics.default import default_answer
from civlearn.genetics.findings import MendelianResult
from civlearn.genetics.slopes import Slopes
from civlearn.genetics.study import gather
from civlearn.genetics.tables import Source
from civlearn.inference.confidence import ConfidenceSet
from civlearn.options import DEFAULT_LEVEL
from civlearn.result import AnswerRow

_USUAL = {
    "ivw": "Direct effects average zero and are unrelated to the SNPs' strength, and every SNP is strong.",
    "debiased_ivw": "Direct effects average zero and are unrelated to the SNPs' strength.",
    "egger": "Direct effects are unrelated to the SNPs' strength, which is measured without error.",
    "weighted_median": "Valid SNPs carry more than half of the weight, and every SNP is strong.",
}


def mendelian(
    exposure: Any,
    outcome: Any = None,
    *,
    level: float = DEFAULT_LEVEL,
    p_threshold: float | None = None,
    clump_kb: float | None = None,
    columns: Mapping[str, str] | None = None,
    reading: Mapping[str, Any] | None = None,
) -> MendelianResult:
    """Estimate an exposure's effect from the summary statistics of independent SNPs in two samples.

    The estimate allows for weak SNPs, for the winner's curse, and for balanced, directional and
    confounder-driven pleiotropy. IVW, debiased IVW, Egger and the weighted median stand beside it.

    Args:
        exposure: A frame or a file with TwoSampleMR's or GWAS-SSF's columns. Without `outcome` it holds both
            sides, as `beta.exposure`, `se.exposure`, `beta.outcome` and `se.outcome`.
        outcome: The outcome's table, which may be a whole GWAS. Its alleles are aligned to the exposure's.
        level: Of every interval.
        p_threshold: Keep SNPs whose p-value for the exposure (`pval.selection`, if there is one) is below
            this. The default keeps all of a list of up to 10,000, and is 5e-8 for a longer table.
        clump_kb: Keep only the strongest SNP within this many kilobases.
        columns: Your own names for columns, such as `{"beta.exposure": "ldl"}`.
        reading: Options of `civlearn.read` for the files, such as `{"sheet": 2}`.

    Examples:
        >>> import civlearn, numpy as np
        >>> rng = np.random.default_rng(0)
        >>> raises = rng.uniform(0.02, 0.08, 60)
        >>> direct = np.where(np.arange(60) < 15, 0.03, 0.0)
        >>> snps = {
        ...     "beta.exposure": rng.normal(raises, 0.004), "se.exposure": 0.004,
        ...     "beta.outcome": rng.normal(0.5 * raises + direct, 0.004), "se.outcome": 0.004,
        ... }
        >>> result = civlearn.mendelian(snps)
        >>> round(result.estimate, 1), result.verdict, round(float(result.answers.estimate["ivw"]), 1)
        (0.5, 'identified', 0.6)
    """
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, such as 0.9, not {level!r}.")
    if p_threshold is not None and not (isinstance(p_threshold, Real) and 0 < p_threshold <= 1):
        raise InputError(f"The p-value threshold must be above 0 and at most 1, not {p_threshold!r}.")
    if clump_kb is not None and not (isinstance(clump_kb, Real) and clump_kb > 0):
        raise InputError(f"The clumping distance must be a positive number of kilobases, not {clump_kb!r}.")
    first, second = (
        Source(exposure, reading or {}),
        None if outcome is None else Source(outcome, reading or {}),
    )
    study = gather(first, second, columns or {}, p_threshold, clump_kb)
    default = default_answer(study.slopes, study.threshold, level)
    notes = study.notes
    if study.threshold and len(study.slopes) >= estimators.FEWEST_TO_COMPARE:
        notes += (
            "Every SNP is significant for the exposure, so the default takes them to have been chosen in "
            "this sample and allows for the winner's curse. The other estimators do not.",
        )
    return MendelianResult(
        answer_rows=(default.row, *_usual_answers(study.slopes, level)),
        p_value=default.p_value,
        level=float(level),
        verdict=default.verdict,
        diagnostics=estimators.diagnostics(study.slopes),
        notes=notes,
        snps=study.names,
        slopes=study.slopes,
        chance_valid=default.chance_valid,
        sources=tuple(source.path.resolve() for source in (first, second) if source and source.path),
    )


def _usual_answers(slopes: Slopes, level: float) -> Iterator[AnswerRow]:
    line = estimators.egger(slopes)
    fits = (
        estimators.inverse_variance_weighted(slopes),
        estimators.debiased(slopes),
        line[1] if line else None,
        estimators.weighted_median(slopes),
    )
    for (key, assumption), fit in zip(_USUAL.items(), fits, strict=True):
        if fit is not None:
            evidence = f"p = {fit.p_value:.2g} for no effect."
            pieces = ConfidenceSet([fit.interval(level)])
            yield AnswerRow(key, fit.estimate, pieces, assumption, evidence, fit.std_error)
