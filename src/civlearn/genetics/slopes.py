"""Each SNP's associations with the exposure and the outcome, from two independent samples."""

from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Floats
from civlearn.inference.confidence import ConfidenceSet, anderson_rubin, critical_value


@dataclass(frozen=True, repr=False)
class Slopes:
    """Per copy of the allele that raises the exposure: on the exposure (x) and on the outcome (y)."""

    x: Floats
    x_error: Floats
    y: Floats
    y_error: Floats

    @classmethod
    def oriented(cls, x: Floats, x_error: Floats, y: Floats, y_error: Floats) -> Slopes:
        return cls(np.abs(x), x_error, np.where(x == 0, np.abs(y), np.sign(x) * y), y_error)

    def __repr__(self) -> str:
        return f"Slopes({len(self):,} SNPs)"

    def __len__(self) -> int:
        return len(self.x)

    @property
    def ratio(self) -> Floats:
        """Wald's estimate from each SNP alone; NaN where its slope on the exposure is zero."""
        return self.y / np.where(self.x == 0, np.nan, self.x)

    @property
    def strength(self) -> Floats:
        """Each SNP's F."""
        return (self.x / self.x_error) ** 2

    @property
    def pairs(self) -> Floats:
        """(SNPs, 2), with the outcome first."""
        return np.column_stack([self.y, self.x])

    @property
    def covariances(self) -> Floats:
        """(SNPs, 2, 2), of `pairs`."""
        return np.column_stack([self.y_error, self.x_error])[:, :, None] ** 2 * np.eye(2)

    def each_alone(self, level: float) -> list[ConfidenceSet]:
        """Fieller's set for each SNP's ratio."""
        critical = critical_value(1e12, level)
        return [
            anderson_rubin(pair[:, None], covariance[:, None, :, None], critical)
            for pair, covariance in zip(self.pairs, self.covariances, strict=True)
        ]
