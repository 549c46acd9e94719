"""A Mendelian randomisation in words, for the terminal and the page."""

from civlearn import phrases
from civlearn.genetics.findings import MendelianResult
from civlearn.report import wording
from civlearn.report.terminal import labelled

METHODS = {
    "plurality": "Plurality (default)",
    "ivw": "IVW",
    "debiased_ivw": "Debiased IVW",
    "egger": "Egger",
    "weighted_median": "Weighted median",
}
CHECKS = {"strength": "Mean F", "cochran_q": "Cochran's Q", "egger_intercept": "Egger's intercept"}
UNITS = "in the outcome's units, per unit of the exposure"
_DOUBTED = 0.5


def title(result: MendelianResult) -> str:
    return f"Mendelian randomisation with {phrases.counted(result.rows, 'SNP')}"


def estimates(result: MendelianResult) -> list[tuple[str, str, str, str]]:
    """A header, and a row for each estimator. An effect that is not identified has no estimate."""
    rows = [("", "Estimate", "Standard error", f"{phrases.percent(result.level)} interval")]
    for row in result.answer_rows:
        hidden = row is result.answer_rows[0] and result.verdict == "not_identified"
        figures = ("", "") if hidden else (wording.cell(row.estimate), wording.cell(row.std_error))
        rows.append((METHODS[row.key], *figures, str(row.confidence_set)))
    return rows


def summary(result: MendelianResult) -> str:
    doubted = [result.snps[j] for j in result.chance_valid.argsort() if result.chance_valid[j] < _DOUBTED]
    known = result.verdict != "not_identified"
    answer = {
        "Effect": [f"{phrases.number(result.estimate)} {UNITS}" if known else "unknown"],
        f"{phrases.percent(result.level)} interval": [
            f"{result.confidence_set} (p-value {wording.p_value(result.p_value)})"
        ],
        "Verdict": [f"{result.verdict.replace('_', ' ')}. {result.reason}"],
        "Assumption": [result.assumption],
    }
    checks = [
        f"{CHECKS[key]} {phrases.number(check.statistic)}"
        + ("" if check.p_value is None else f" (p-value {wording.p_value(check.p_value)})")
        for key, check in result.diagnostics.items()
        if check.statistic is not None
    ]
    rest = {"Checks": checks, "Doubted SNPs": [phrases.names(doubted)], "Notes": list(result.notes)}
    table = [
        f"  {name:20}{estimate:>11}{error:>16}  {ends}" for name, estimate, error, ends in estimates(result)
    ]
    return "\n".join([title(result), *labelled(answer), "", *table, "", *labelled(rest)])
