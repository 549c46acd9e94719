"""Which column plays which part."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from civlearn.errors import InputError
from civlearn.io.cells import MISSING_TEXT
from civlearn.io.frames import Name, Names, find_name, find_names

MAX_COLUMNS = 2_000

_ROW_NUMBER_NAME = re.compile(r"(unnamed: ?\d+|rownames?|index|\.\.\.1|__index_level_\d+__)?", re.IGNORECASE)
_IDENTIFIER_NAME = re.compile(r"(.*[\W_])?(id|ID|Id|uuid|seqn|SEQN)|.*[a-z](Id|ID)")
_JOINED_ID_NAME = re.compile(r"(?!.*(aid|bid|acid|lipid|fluid|liquid|grid)$).*id", re.IGNORECASE)
_DATE_NAME = re.compile(r"(?!.*(to.?date|candidate|mandate)$)(date[\W_].*|.*(date|dte))", re.IGNORECASE)
# A trend or a rank is a real covariate, although it counts like row numbers.
_TREND_NAME = re.compile(
    r"(.*[\W_])?(year|yr|quarter|month|week|day|period|time|trend|t|age|rank)s?", re.IGNORECASE
)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?"  # 2024-02-01
    r"|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d\d(\d\d)?"  # 01/02/2024, 1 Feb 24
    r"|\d\d[A-Za-z]{3}\d{4}|[A-Za-z]{3,9}\.? \d\d?, \d{4})([ T].*)?"  # 01feb2024, Feb 1, 2024
)
_FEW_VALUES = 20  # a column with no more says too little about a row to identify it


@dataclass(frozen=True)
class Roles:
    treatment: str
    outcome: str
    covariates: tuple[str, ...]  # the candidates among them
    instruments: tuple[str, ...]
    candidates: tuple[str, ...]
    clusters: tuple[str, ...]
    weights: str | None
    categorical: tuple[str, ...]
    excluded: tuple[str, ...]
    left_out: dict[str, str]  # column: why it is not a default covariate
    absorb: tuple[str, ...] = ()
    other_treatments: tuple[str, ...] = ()
    outcome_proxies: tuple[str, ...] = ()  # the treatment's proxies are the instruments

    @property
    def endogenous(self) -> tuple[str, ...]:
        return (*self.other_treatments, *self.outcome_proxies)


def assign_roles(
    frame: pd.DataFrame,
    *,
    treatment: Names,
    outcome: Name,
    covariates: Names | None = None,
    instruments: Names | None = None,
    candidates: Names | None = None,
    proxies: Mapping[str, Names] | None = None,
    absorb: Names | None = None,
    cluster: Names | None = None,
    weights: Name | None = None,
    exclude: Names | None = None,
    categorical: Names | None = None,
) -> Roles:
    known = list(frame.columns)
    if proxies is not None and not (
        isinstance(proxies, Mapping) and set(proxies) == {"treatment", "outcome"}
    ):
        raise InputError('Give the proxies as {"treatment": [...], "outcome": [...]}.')
    named = {
        "the treatment": find_names(treatment, known),
        "a treatment proxy": find_names(proxies and proxies["treatment"], known),
        "an outcome proxy": find_names(proxies and proxies["outcome"], known),
        "the outcome": (find_name(outcome, known),),
        "an instrument": find_names(instruments, known),
        "a candidate": find_names(candidates, known),
        "the cluster": find_names(cluster, known),
        "the weights": find_names(weights, known),
        "an excluded column": find_names(exclude, known),
    }
    role_of: dict[str, str] = {}
    for role, columns in named.items():
        for column in columns:
            if role_of.setdefault(column, role) != role:
                raise InputError(f"Column {column!r} is named as both {role_of[column]} and {role}.")
    if named["an instrument"] and named["a candidate"]:
        raise InputError("Name instruments (all are valid) or candidates (most are valid), not both.")
    if proxies is not None and not (named["a treatment proxy"] and named["an outcome proxy"]):
        raise InputError("Proxies need at least one column for the treatment and one for the outcome.")
    if proxies is not None and (named["an instrument"] or named["a candidate"]):
        raise InputError("Name proxies, instruments or candidates: only one of the three.")
    if not named["the treatment"] or (len(named["the treatment"]) > 1 and not named["an instrument"]):
        raise InputError("Name one treatment, or several together with their instruments.")
    if len(named["the cluster"]) > 2 or len(named["the weights"]) > 1:
        raise InputError("The cluster takes one column or two, and the weights one.")
    absorbed = find_names(absorb, known)
    for column in absorbed:
        if role_of.setdefault(column, "a fixed effect") not in ("a fixed effect", "the cluster"):
            raise InputError(f"Column {column!r} is named as both {role_of[column]} and a fixed effect.")

    as_categories = find_names(categorical, known)
    chosen = [c for c in known if c not in role_of] if covariates is None else find_names(covariates, known)
    chosen = [column for column in chosen if column not in absorbed]
    if len(chosen) > MAX_COLUMNS:
        raise InputError(
            f"There are {len(chosen):,} covariates, and the limit is {MAX_COLUMNS:,}. Name fewer."
        )
    for column in chosen:
        # Candidates are covariates, and a cluster may also be a fixed effect.
        if role_of.get(column, "a candidate") not in ("a candidate", "the cluster"):
            raise InputError(f"Column {column!r} is named as both {role_of[column]} and a covariate.")
    left_out = {}
    if covariates is None:
        reasons = {
            column: _why_not_a_covariate(frame[column]) for column in chosen if column not in as_categories
        }
        left_out = {column: reason for column, reason in reasons.items() if reason}
    return Roles(
        treatment=named["the treatment"][0],
        outcome=named["the outcome"][0],
        covariates=tuple(c for c in dict.fromkeys([*chosen, *named["a candidate"]]) if c not in left_out),
        instruments=named["an instrument"] or named["a treatment proxy"],
        candidates=named["a candidate"],
        clusters=named["the cluster"],
        weights=next(iter(named["the weights"]), None),
        categorical=as_categories,
        excluded=named["an excluded column"],
        left_out=left_out,
        absorb=absorbed,
        other_treatments=named["the treatment"][1:],
        outcome_proxies=named["an outcome proxy"],
    )


def _why_not_a_covariate(column: pd.Series) -> str | None:
    name = str(column.name).strip()
    if column.dtype.kind == "M":
        return "a date"
    spaced = column.iloc[:: max(1, len(column) // 20_000)]
    sample = spaced.dropna()
    if sample.empty or sample.dtype.kind in "bmc":
        return None
    if sample.dtype.kind not in "iuf":
        sample = sample.astype(str).str.strip()
        sample = sample[~sample.str.lower().isin(MISSING_TEXT)]
        numbers = pd.to_numeric(sample, errors="coerce")
        if numbers.isna().any():
            return _why_not_text(sample, name)
        sample = numbers
    numbers = sample.to_numpy(dtype=float)
    if (numbers != np.round(numbers)).any():
        return None
    distinct = len(np.unique(numbers))
    if distinct <= _FEW_VALUES or _TREND_NAME.fullmatch(name):
        return None
    if _DATE_NAME.fullmatch(name):
        return "a date"
    unique = distinct == len(numbers)
    # A measurement taken on only some rows can be distinct on each of them by chance.
    counts_rows = unique and len(numbers) >= 0.9 * len(spaced)
    if (unique and _ROW_NUMBER_NAME.fullmatch(name)) or (counts_rows and np.ptp(numbers) <= len(column)):
        return "row numbers"
    # Amounts such as incomes can also be distinct whole numbers, but they do not rise in small steps.
    serial = counts_rows and np.median(np.diff(np.sort(numbers))) <= 2 * len(column) / len(spaced)
    if serial or _IDENTIFIER_NAME.fullmatch(name) or (unique and _JOINED_ID_NAME.fullmatch(name)):
        return "an identifier"
    return None


def _why_not_text(sample: pd.Series, name: str) -> str | None:
    distinct = sample.drop_duplicates()
    if distinct.head(200).map(lambda text: bool(_DATE.fullmatch(text))).mean() > 0.8:
        return "a date"
    if distinct.str.fullmatch(r"[^A-Za-z]*\d[.,]\d[^A-Za-z]*|[-+$€£]?\d+%?").mean() >= 0.5:
        return None  # numbers with a stray word or symbol, which parsing refuses by name
    if len(distinct) > max(_FEW_VALUES, len(sample) / 2) or (
        len(distinct) > 100 and _IDENTIFIER_NAME.fullmatch(name)
    ):
        return "free text" if distinct.str.contains(" ").mean() > 0.5 else "an identifier"
    return None
