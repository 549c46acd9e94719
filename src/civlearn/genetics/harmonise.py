"""Making the outcome's association refer to the same allele as the exposure's."""

import numpy as np
import pandas as pd

from civlearn.arrays import Flags, Floats

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_AMBIGUOUS = 0.08  # a frequency this near a half cannot tell a palindromic SNP's strands apart


def align(snps: pd.DataFrame) -> tuple[Floats, Flags]:
    """The sign for each outcome's slope, 0 where the alleles differ; and whether the strand is ambiguous.

    An A/T or C/G SNP reads the same on both strands, so only its frequencies can align it.
    """
    effect, other, their_effect, their_other = (
        snps[f"{field}.{side}"].fillna("").str.upper().to_numpy(object)
        for side in ("exposure", "outcome")
        for field in ("effect_allele", "other_allele")
    )
    known = (effect != "") & (other != "") & (effect != other)

    def match(first: Floats, second: Floats) -> Floats:
        return known * (
            1.0 * ((effect == first) & (other == second)) - ((effect == second) & (other == first))
        )

    same_strand = match(their_effect, their_other)
    other_strand = match(_complement(their_effect), _complement(their_other))
    palindromic = (same_strand != 0) & (other_strand != 0)
    ours, theirs = (
        snps[name].where(snps[name].between(0, 1)).to_numpy() - 0.5 if name in snps else np.nan
        for name in ("eaf.exposure", "eaf.outcome")
    )
    clear = np.minimum(np.abs(ours), np.abs(theirs)) > _AMBIGUOUS
    by_frequency = np.where(clear, np.sign(ours * theirs), 1.0)
    return np.where(palindromic, by_frequency, same_strand + other_strand), palindromic & ~clear


def _complement(alleles: Floats) -> Floats:
    """Of single bases. An insertion on the other strand has another anchor base, so it cannot be matched."""
    return np.array([one.translate(_COMPLEMENT) if len(one) == 1 else "" for one in alleles], dtype=object)
