"""Several results side by side, as a journal prints them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, overload

import pandas as pd

from civlearn import phrases
from civlearn.errors import InputError
from civlearn.inference.confidence import Estimate
from civlearn.report import markup, wording
from civlearn.report.markup import Words
from civlearn.result import AnswerRow, Findings

Results = Findings | Iterable[Findings] | Mapping[Any, Findings]

_WRITERS = {"latex": markup.latex_table, "markdown": markup.markdown_table, "html": markup.html_table}


@dataclass(frozen=True)
class _Line:
    """A row of the table. It is printed if it has a label, and is in the frame if it has a key."""

    key: str | None
    label: str | None
    values: Sequence[Any]  # one for each result; None where it has none
    show: Callable[..., str] = Words
    beside: Sequence[Any] = ()  # a second argument of `show` for each result

    def printed(self) -> tuple[str, ...]:
        if self.label is None:
            return ()
        arguments = zip(*filter(None, (self.values, self.beside)), strict=True)
        return self.label, *("" if given[0] is None else self.show(*given) for given in arguments)


@overload
def table(
    results: Results, format: Literal["frame"], *, coefficients: bool = ..., title: str | None = ...
) -> pd.DataFrame: ...
@overload
def table(
    results: Results, format: str = ..., *, coefficients: bool = ..., title: str | None = ...
) -> str: ...
def table(
    results: Results, format: str = "latex", *, coefficients: bool = False, title: str | None = None
) -> str | pd.DataFrame:
    """Several results in columns, with standard errors in parentheses.

    An effect that is not identified has no estimate: its column shows what each assumption would give.

    Args:
        results: One result, a list of them, or a mapping from column titles to results, such as a fit with
            several treatments returns.
        format: "latex" (a float that needs no package), "markdown", "html" or "frame".
        coefficients: Whether to add the covariates' coefficients, for the results that have them.
        title: The caption. By default it names the treatment and the outcome.

    Returns:
        The text, or for "frame" a pandas frame with the unrounded numbers.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling().data
        >>> options = {"covariates": [], "method": "linear"}
        >>> fits = {
        ...     name: civlearn.estimate(card, "educ", "lwage", instruments=name, **options)
        ...     for name in ("nearc4", "smsa66")
        ... }
        >>> civlearn.table(fits, "frame").loc["rows"].to_dict()
        {'nearc4': 3010, 'smsa66': 3010}
        >>> print(civlearn.table(fits, "markdown").splitlines()[4])
        | educ | 0.1881 | 0.2459 |
    """
    if format != "frame" and format not in _WRITERS:
        raise InputError(f"`format` is {format!r}, and must be one of {', '.join(_WRITERS)} or frame.")
    titles, fits = _columns(results)
    panels = [
        [line for line in lines if any(value is not None for value in line.values)]
        for lines in (
            _effects(fits),
            _stages(fits),
            _coefficients(fits) if coefficients else [],
            _samples(fits),
        )
    ]
    if format == "frame":
        kept = [line for lines in panels for line in lines if line.key is not None]
        cells = [[math.nan if value is None else value for value in line.values] for line in kept]
        return pd.DataFrame(cells, index=[line.key for line in kept], columns=titles, dtype=object)
    rows: list[tuple[str, ...]] = []
    for lines in panels:
        for position, (label, *texts) in enumerate(filter(None, map(_Line.printed, lines))):
            rows.append((markup.Opening(label) if rows and not position else label, *texts))
    caption = _caption(fits) if title is None else title
    return _WRITERS[format](caption, ("", *titles), rows, _notes(titles, fits))


def _columns(results: Results) -> tuple[list[str], list[Findings]]:
    if isinstance(results, Mapping):
        titles, fits = [str(name) for name in results], list(results.values())
    else:
        fits = list(results) if isinstance(results, Iterable) else [results]
        titles = [f"({position + 1})" for position in range(len(fits))]
    if not fits or not all(isinstance(fit, Findings) for fit in fits):
        raise InputError("A table needs results of `civlearn.estimate`: one, a list, or a mapping by title.")
    return titles, fits


def _effects(fits: list[Findings]) -> list[_Line]:
    treatments, outcomes = ([getattr(fit, role).name for fit in fits] for role in ("treatment", "outcome"))
    headlines = [None if fit.verdict == "not_identified" else fit for fit in fits]
    lines = [
        _Line("outcome", "Outcome" if _differ(outcomes) else None, outcomes),
        _Line("treatment", "Treatment" if _differ(treatments) else None, treatments),
        *_with_errors("estimate", "Effect" if _differ(treatments) else treatments[0], headlines, "std_error"),
        *(
            _Line(
                None,
                name,
                [fit.confidence_set if wording.interval_name(fit) == name else None for fit in fits],
                str,
            )
            for name in dict.fromkeys(map(wording.interval_name, fits))
        ),
        *(_Line(name, None, [fit.interval[end] for fit in fits]) for end, name in enumerate(("low", "high"))),
        _Line("level", None, [fit.level for fit in fits]),
        _Line("p_value", "p-value", [fit and fit.p_value for fit in headlines], _p_value),
    ]
    # The other answers that have an estimate, such as the adjusted one and 2SLS.
    answers = [{row.key: row for row in fit.answer_rows if not math.isnan(row.estimate)} for fit in fits]
    others = {
        key: row
        for fit, rows in zip(headlines, answers, strict=True)
        for key, row in rows.items()
        if row.std_error is not None and (fit is None or row.estimate != fit.estimate)
    }
    for key, row in others.items():
        lines += _with_errors(
            key, f"Assuming {wording.assumption_name(row)}", [one.get(key) for one in answers]
        )
    return lines


def _stages(fits: list[Findings]) -> list[_Line]:
    return [
        *_with_errors("first_stage", "First stage", [fit.first_stage for fit in fits]),
        _Line(
            "first_stage_f",
            "First-stage F",
            [fit.checks["strength"].statistic for fit in fits],
            phrases.f_statistic,
        ),
        *_with_errors("reduced_form", "Reduced form", [fit.reduced_form for fit in fits]),
    ]


def _coefficients(fits: list[Findings]) -> list[_Line]:
    by_term = [*map(_own_coefficients, fits)]
    if not any(by_term) and not any(fit.call.method == "linear" for fit in fits):
        raise InputError("None of these results has coefficients. A fit with method='linear' has them.")
    terms = dict.fromkeys(term for one in by_term for term in one)
    return [
        line
        for term in terms
        for line in _with_errors(f"coefficient[{term}]", str(term), [one.get(term) for one in by_term])
    ]


def _own_coefficients(fit: Findings) -> dict[str, Any]:
    """Only those of the fit itself: a result may also hold the 2SLS that it is compared with."""
    found = fit.details.get("coefficients")
    rows = {} if found is None else {row.Index: row for row in found.itertuples()}
    own = rows.pop(fit.treatment.name, None)
    return rows if own is not None and math.isclose(own.estimate, fit.estimate) else {}


def _samples(fits: list[Findings]) -> list[_Line]:
    count = "{:,}".format
    return [
        _Line("instrument_count", "Instruments", [fit.instrument_count or None for fit in fits], count),
        _Line("covariates", "Covariates", [len(fit.covariates) for fit in fits], count),
        *(
            _Line(None, f"Fixed effects: {name}", ["yes" if name in fit.absorbed else "no" for fit in fits])
            for name in dict.fromkeys(name for fit in fits for name in fit.absorbed)
        ),
        _Line("absorbed", None, [", ".join(fit.absorbed) or None for fit in fits]),
        _Line("rows", "Rows", [fit.rows for fit in fits], count),
        _Line("clusters", "Clusters", [fit.clusters for fit in fits], count),
        _Line("covariance", None, [fit.covariance or None for fit in fits]),
        _Line("method", "Method", [fit.call.method for fit in fits]),
        _Line("verdict", "Verdict", [fit.verdict for fit in fits], lambda name: name.replace("_", " ")),
    ]


def _with_errors(
    key: str, label: str, figures: Sequence[Findings | AnswerRow | Estimate | None], error_key: str = ""
) -> list[_Line]:
    estimates, errors = ([getattr(one, name, None) for one in figures] for name in ("estimate", "std_error"))
    return [
        _Line(key, label, estimates, _as_precise_as, errors),
        _Line(error_key or f"{key}_std_error", "", errors, lambda error: f"({_as_precise_as(error, error)})"),
    ]


def _as_precise_as(value: float, error: float | None) -> str:
    """To the place of the standard error's third figure."""
    if error is None or not 1e-6 < error < 1e9 or not abs(value) < 1e12:
        return wording.cell(value)
    return f"{value:z,.{max(2 - math.floor(math.log10(error)), 0)}f}"


def _p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _differ(values: Iterable[str]) -> bool:
    return len(set(values)) > 1


def _caption(fits: list[Findings]) -> str:
    treatments, outcomes = (
        phrases.names(list(dict.fromkeys(getattr(fit, role).name for fit in fits)))
        for role in ("treatment", "outcome")
    )
    return f"Effect of {treatments} on {outcomes}"


def _notes(titles: list[str], fits: list[Findings]) -> list[str]:
    """What is too long for a cell. Columns that share a note are named in it, unless all do."""
    notes = ["Standard errors are in parentheses."]
    for start, texts in (
        ("Effects{} are", [wording.units(fit) for fit in fits]),
        ("Covariance{}:", [fit.covariance for fit in fits]),
        ("Instruments{}:", [fit.instrument_source if fit.instruments else "" for fit in fits]),
    ):
        for text in filter(None, dict.fromkeys(texts)):
            sharing = [title for title, own in zip(titles, texts, strict=True) if own == text]
            where = "" if len(sharing) == len(fits) else f" under {', '.join(sharing)}"
            notes.append(f"{start.format(where)} {text}.")
    return notes
