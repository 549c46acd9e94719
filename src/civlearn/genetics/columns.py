"""Which column of a table of summary statistics holds what, in TwoSampleMR's names or GWAS-SSF's."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from civlearn.errors import InputError, unknown_name
from civlearn.io.cells import to_numbers
from civlearn.io.names import find_name, fold

SIDES = ("exposure", "outcome")

# TwoSampleMR's name, which may end in .exposure or .outcome, and the other names for the same thing.
_TEXT = {
    "SNP": ("rsid", "rs_id"),
    "variant_id": (),
    "chr": ("chromosome",),
    "effect_allele": (),
    "other_allele": (),
    "mr_keep": (),
    "id": (),
}
NUMBERS = {
    "pos": ("base_pair_location", "position"),
    "beta": (),
    "odds_ratio": ("hazard_ratio",),
    "se": ("standard_error",),
    "eaf": ("effect_allele_frequency",),
    "pval": ("p_value",),
    "pval.selection": (),
}
_FIELDS = _TEXT | NUMBERS
_OF_THE_SNP = ("SNP", "variant_id", "chr", "pos", "mr_keep", "pval.selection")  # whichever side


def check_names(columns: Mapping[str, str]) -> None:
    known = [*_FIELDS, *(f"{field}.{side}" for field in _FIELDS for side in SIDES)]
    for name in columns:
        if name not in known:
            raise unknown_name("role for a column", str(name), known)


def locate(header: Iterable[str], side: str, named: Mapping[str, str], shared: bool) -> dict[str, str]:
    """The column of each field that the table has for one side. A `shared` table holds both sides."""
    header = list(header)
    by_folded = {fold(name): name for name in header}
    found = {}
    for field, others in _FIELDS.items():
        # A bare "ID" is as often the variant's as the trait's.
        bare = field != "id" and (not shared or field in _OF_THE_SNP)
        spellings = [field, *others] * bare + [f"{field}{mark}{side}" for mark in "._"]
        if field != "mr_keep":
            spellings.sort(key=lambda name: not name.endswith(side))
        if (name := named.get(f"{field}.{side}", named.get(field) if bare else None)) is not None:
            found[field] = find_name(name, header)
        elif name := next((name for name in map(fold, spellings) if name in by_folded), None):
            found[field] = by_folded[name]
    for field in ("beta", "se"):
        if field not in found and not (field == "beta" and "odds_ratio" in found):
            usual = "" if shared else f", {', '.join((field, *NUMBERS[field]))}"
            raise InputError(
                f"There is no column {field}.{side}{usual} for the {side}. "
                f"{'Give the outcome as a second table, or name' if shared else 'Name'} the column with "
                f"--columns {field}.{side}=NAME, or columns={{'{field}.{side}': 'NAME'}} in Python."
            )
    return found


def standardise(table: pd.DataFrame, located: Mapping[str, str]) -> pd.DataFrame:
    """The located columns under their fields' names. What is not a finite number is missing."""
    fields = {}
    for field, name in located.items():
        if field in NUMBERS:
            numbers = to_numbers(table[name])
            fields[field] = np.where(np.isfinite(numbers), numbers, np.nan)
        else:
            fields[field] = table[name].astype("string[pyarrow]").str.strip().replace("", None).array
    found = pd.DataFrame(fields)
    if "odds_ratio" in found and "beta" not in found:
        found["beta"] = np.log(found["odds_ratio"].where(found["odds_ratio"] > 0))
    return found


def places(snps: pd.DataFrame) -> pd.Series:
    """Such as "7:1234", whether the chromosome is written 7, 7.0 or chr7, and X or 23."""
    return chromosomes(snps) + ":" + snps["pos"].round().astype("Int64").astype("string[pyarrow]")


def chromosomes(snps: pd.DataFrame) -> pd.Series:
    return snps["chr"].str.upper().str.removeprefix("CHR").str.removesuffix(".0").replace("X", "23")
