"""From one or two tables to the SNPs that are used, with a count of every one that is not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from civlearn import phrases
from civlearn.errors import InputError
from civlearn.genetics import columns, independence
from civlearn.genetics.columns import SIDES
from civlearn.genetics.harmonise import align
from civlearn.genetics.slopes import Slopes
from civlearn.genetics.tables import Source
from civlearn.io.cells import to_number

GENOME_WIDE = 5e-8
_MOST_SELECTED = 1_000_000
_PLAINLY_SELECTED = 4.0  # a list whose every SNP exceeds this many standard errors was chosen for that
_FIGURES = [f"{field}.{side}" for side in SIDES for field in ("beta", "se")]
_ALLELES = [f"{field}.{side}" for side in SIDES for field in ("effect_allele", "other_allele")]
# The ways to name a SNP, best first, and the fields that each needs.
_WAYS = {"SNP": ("SNP",), "pos": ("chr", "pos"), "variant_id": ("variant_id",)}
_OF_A_SIDE = ("beta", "se", "effect_allele", "other_allele", "eaf", "id")


@dataclass(frozen=True)
class Study:
    names: tuple[str, ...]
    slopes: Slopes
    threshold: float  # the standard errors by which these same slopes on the exposure were chosen, or 0
    notes: tuple[str, ...]


@dataclass
class _Tally:
    notes: list[str]

    def note(self, count: int, why: str) -> None:
        if count:
            self.notes.append(f"Dropped {phrases.counted(count, 'SNP')} {why}.")

    def drop(self, snps: pd.DataFrame, unwanted: Iterable[bool], why: str) -> pd.DataFrame:
        kept = snps[~np.asarray(unwanted, dtype=bool)]
        self.note(len(snps) - len(kept), why)
        self.require(kept)
        return kept

    def require(self, snps: pd.DataFrame) -> None:
        if snps.empty:
            raise InputError(" ".join(["No SNP is left to use.", *self.notes]))


def gather(
    exposure: Source,
    outcome: Source | None,
    named: Mapping[str, str],
    p_threshold: float | None,
    clump_kb: float | None,
) -> Study:
    columns.check_names(named)
    ours = columns.locate(exposure.header, "exposure", named, shared=outcome is None)
    theirs = columns.locate((outcome or exposure).header, "outcome", named, shared=outcome is None)
    tally = _Tally([*exposure.notes, *(outcome.notes if outcome else ())])
    sides = {"exposure": ours} if outcome else {"exposure": ours, "outcome": theirs}
    snps, p_threshold = _select(exposure, sides, p_threshold, tally)
    if outcome:
        snps = _join(snps, outcome, theirs, tally)
    for side in SIDES:
        if f"id.{side}" in snps and len(traits := snps[f"id.{side}"].dropna().unique()) > 1:
            raise InputError(
                f"The table holds several {side}s ({phrases.names(list(traits))}). Give one at a time."
            )

    snps = tally.drop(snps, ~snps["kept"], "whose mr_keep is not true")
    unusable = snps[_FIGURES].isna().any(axis=1) | (snps[_FIGURES[1::2]] <= 0).any(axis=1)
    snps = tally.drop(snps, unusable, "without an association or a positive standard error")
    if outcome or _needs_aligning(snps):
        snps = _harmonise(snps, tally)
    snps = _once_each(snps, tally)
    if clump_kb is not None:
        if not independence.has_positions(snps):
            raise InputError("Clumping needs each SNP's chromosome and position.")
        snps = tally.drop(snps, snps[["chr", "pos"]].isna().any(axis=1), "with no position to clump by")
        snps = tally.drop(
            snps, ~independence.leads(snps, clump_kb), f"within {clump_kb:,g} kb of a stronger one"
        )
    tally.notes += independence.check_pruned(snps)

    slopes = Slopes.oriented(*snps[_FIGURES].to_numpy().T)
    if not slopes.x.any():
        raise InputError("Every SNP's association with the exposure is zero.")
    threshold = 0.0 if "pval.selection" in ours else _threshold(slopes, p_threshold)
    return Study(tuple(snps["name"]), slopes, threshold, tuple(tally.notes))


def _score(p_value: float | pd.Series) -> np.ndarray:
    return -ndtri(np.asarray(p_value) / 2)


def _side(batch: pd.DataFrame, located: Mapping[str, str], side: str) -> pd.DataFrame:
    snps = columns.standardise(batch, located)
    flags: pd.Series | bool = True
    if "mr_keep" in snps:
        said = snps.pop("mr_keep")
        flags = said.isin([word for word in said.dropna().unique() if to_number(word) == 1])
    return snps.rename(columns={field: f"{field}.{side}" for field in _OF_A_SIDE}).assign(kept=flags)


def _select(
    source: Source, sides: Mapping[str, Mapping[str, str]], p_threshold: float | None, tally: _Tally
) -> tuple[pd.DataFrame, float | None]:
    """The exposure's SNPs that pass the threshold, which for a whole GWAS is genome-wide significance."""
    parts, read = [], 0
    for batch in source.batches(*sides.values()):
        snps = _side(batch, sides["exposure"], "exposure")
        if "outcome" in sides:
            other = _side(batch, sides["outcome"], "outcome")
            snps = snps.assign(
                **other.drop(columns=snps.columns, errors="ignore"), kept=snps.kept & other.kept
            )
        # A printed p-value has more digits than the ratio of two rounded figures, unless it underflows.
        score = (snps["beta.exposure"] / snps["se.exposure"]).abs()
        if "pval.selection" in snps:
            score = _score(snps["pval.selection"])
        elif "pval" in snps:
            score = score.where(~(snps["pval"] > 0), _score(snps["pval"]))
        parts.append(snps.assign(score=score).set_axis(range(read + 1, read + 1 + len(snps))))
        read += len(snps)
        if p_threshold is None and read > independence.MOST_SNPS:
            p_threshold = GENOME_WIDE
            parts = [pd.concat(parts)]
        if p_threshold is not None:
            parts[-1] = parts[-1][parts[-1]["score"] >= _score(p_threshold)]
        if sum(map(len, parts)) > _MOST_SELECTED:
            raise InputError(f"More than {_MOST_SELECTED:,} SNPs pass the threshold. Choose a smaller one.")
    snps = pd.concat(parts)
    tally.note(read - len(snps), f"whose p-value is not below {p_threshold or 1:g}")
    tally.require(snps)
    name = pd.Series([f"row {row}" for row in snps.index], index=snps.index)
    for identifier in reversed(_identifiers(snps).values()):
        name = identifier.fillna(name)
    return snps.assign(name=name), p_threshold


def _identifiers(snps: pd.DataFrame) -> dict[str, pd.Series]:
    ways = [way for way, fields in _WAYS.items() if set(fields) <= set(snps)]
    return {way: columns.places(snps) if way == "pos" else snps[way] for way in ways}


def _join(snps: pd.DataFrame, outcome: Source, located: Mapping[str, str], tally: _Tally) -> pd.DataFrame:
    """The exposure's SNPs beside the outcome's rows for them."""
    usable = (way for way, keys in _identifiers(snps).items() if keys.notna().any())
    way = next((way for way in usable if set(_WAYS[way]) <= set(located)), None)
    if way is None:
        raise InputError(
            "The two tables must both name their SNPs by SNP (or rsid), or by chromosome and position."
        )
    snps = snps.assign(key=_identifiers(snps)[way].str.lower())
    wanted, parts = snps["key"].dropna().unique(), []
    for batch in outcome.batches(located):
        keys = columns.standardise(batch, {field: located[field] for field in _WAYS[way]})
        keys = _identifiers(keys)[way].str.lower()
        found = keys.isin(wanted).to_numpy(bool)
        parts.append(_side(batch[found], located, "outcome").assign(key=keys[found].array))
    theirs = pd.concat(parts)
    snps = tally.drop(snps, ~snps["key"].isin(theirs["key"]), "that the outcome's table lacks")
    new = [
        name for name in theirs if name.endswith(".outcome") or (name in ("chr", "pos") and name not in snps)
    ]
    joined = snps.reset_index(names="row").merge(
        theirs[["key", "kept", *new]], on="key", suffixes=("", "_too")
    )
    return joined.assign(kept=joined["kept"] & joined["kept_too"]).set_index("row")


def _needs_aligning(snps: pd.DataFrame) -> bool:
    """One table is harmonised already unless its alleles say otherwise."""
    pairs = [pair for pair in zip(_ALLELES[:2], _ALLELES[2:], strict=True) if set(pair) <= set(snps)]
    return any((snps[ours].str.upper() != snps[theirs].str.upper()).any() for ours, theirs in pairs)


def _harmonise(snps: pd.DataFrame, tally: _Tally) -> pd.DataFrame:
    if lacking := [name for name in _ALLELES if name not in snps]:
        raise InputError(
            f"The associations cannot be aligned without {phrases.names(lacking)}. If they are harmonised "
            "already, give one table with beta.exposure, se.exposure, beta.outcome and se.outcome."
        )
    sign, ambiguous = align(snps)
    snps = snps.assign(sign=sign, ambiguous=ambiguous, **{"beta.outcome": sign * snps["beta.outcome"]})
    # A site with several alleles has a row for each. Those that do not match are no loss if one does.
    snps = snps[(sign != 0) | ~snps.index.isin(snps.index[sign != 0])]
    snps = tally.drop(snps, snps["sign"] == 0, "whose alleles are missing or differ between the two studies")
    return tally.drop(
        snps, snps["ambiguous"], "that are palindromic, with no frequencies that settle the strand"
    )


def _once_each(snps: pd.DataFrame, tally: _Tally) -> pd.DataFrame:
    snps = tally.drop(snps, snps.duplicated(["name", *_FIGURES]), "that repeat an earlier row")
    return tally.drop(snps, snps.duplicated("name", keep=False), "that share a name but not their figures")


def _threshold(slopes: Slopes, p_threshold: float | None) -> float:
    weakest = float(np.sqrt(slopes.strength.min()))
    asked = float(_score(p_threshold or 1.0))
    evident = float(_score(GENOME_WIDE)) if weakest > _PLAINLY_SELECTED else 0.0
    return min(weakest, max(asked, evident))
