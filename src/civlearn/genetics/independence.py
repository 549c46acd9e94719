"""Every estimator here takes the SNPs to be independent. Without genotypes, only distance can show that."""

import bisect
from collections import defaultdict

import numpy as np
import pandas as pd

from civlearn import phrases
from civlearn.arrays import Flags
from civlearn.errors import InputError
from civlearn.genetics.columns import SIDES, chromosomes

MOST_SNPS = 10_000
ADVICE = (
    "The SNPs must be independent: clump them against a reference panel first, or keep the strongest in each "
    "region with --clump-kb 10000 (clump_kb=10_000 in Python)."
)
_NEAR_KB = 100
_GENOME_KB = 3e6
_TOLERATED = 0.1  # the share of near neighbours, beyond chance, that a list of distinct signals may have


def has_positions(snps: pd.DataFrame) -> bool:
    return "chr" in snps and "pos" in snps


def leads(snps: pd.DataFrame, window_kb: float) -> Flags:
    """The SNPs with no stronger lead within the window. One with no position is its own lead."""
    kept = np.ones(len(snps), dtype=bool)
    taken: dict[str, list[float]] = defaultdict(list)
    chromosome, position = chromosomes(snps).fillna("").to_numpy(object), snps["pos"].to_numpy() / 1000
    for row in np.lexsort((position, -snps["score"].to_numpy())):
        if chromosome[row] and not np.isnan(position[row]):
            others = taken[chromosome[row]]
            place = bisect.bisect_left(others, position[row] - window_kb)
            kept[row] = place == len(others) or others[place] > position[row] + window_kb
            if kept[row]:
                others.insert(place, position[row])
    return kept


def check_pruned(snps: pd.DataFrame) -> list[str]:
    """Refuse SNPs that are plainly in linkage disequilibrium. Gives a note if a few may be."""
    count = len(snps)
    if count > MOST_SNPS:
        raise InputError(f"{count:,} SNPs are more than the {MOST_SNPS:,} that can be independent. {ADVICE}")
    if has_positions(snps) and snps["pos"].notna().any():
        repeats, sign = int((~leads(snps, _NEAR_KB)).sum()), f"lie within {_NEAR_KB} kb of a stronger one"
        chance = count * _NEAR_KB / _GENOME_KB
    else:
        repeats, sign, chance = _copies(snps), "repeat another's figures exactly", 0.0
    if repeats > max(1, (_TOLERATED + chance) * count):
        raise InputError(f"These SNPs are not pruned: {repeats:,} of {count:,} {sign}. {ADVICE}")
    if not repeats:
        return []
    return [f"Of {phrases.counted(count, 'SNP')}, {repeats:,} {sign}. Check that they are independent."]


def _copies(snps: pd.DataFrame) -> int:
    """SNPs with another's four figures, beyond those that rounding gives when the two sides are shuffled."""
    exposure, outcome = (snps[[f"beta.{side}", f"se.{side}"]].abs().to_numpy() for side in SIDES)
    shuffled = np.random.default_rng(0).permutation(outcome)
    seen, by_chance = (len(np.unique(np.c_[exposure, other], axis=0)) for other in (outcome, shuffled))
    return max(by_chance - seen, 0)
