"""What every second stage starts from: residuals for which E[z (y - effect * w)] = 0."""

from dataclasses import dataclass

from civlearn.arrays import Floats
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.inference.projection import SparseResiduals


@dataclass(frozen=True)
class Scores:
    design: Design
    columns: RowFunction  # the instruments, the outcome and the treatment, each less what the controls fit
    count: int  # of instruments
    absorbed: int  # parameters that the controls used up, apart from fixed effects
    regressors: RowFunction | None = None  # the controls, where `columns` are least-squares residuals on them
    gram: Floats | None = None  # of `columns`, if it is known already
    # With a two-valued treatment, one such instrument and good overlap, z is 1, and w and y are each
    # row's doubly robust estimate of the instrument's effect on them.
    doubly_robust: bool = False
    propensity: RowFunction | None = None  # of a single two-valued instrument
    drift: float = 0.0  # how far the controls' last step moved the estimate, if they had not settled by then
    raw: RowFunction | None = None  # the standardised instruments, before any controls

    @property
    def is_weighted(self) -> bool:
        """Whether `comparison` gives weights that are in the scores already, and not their instrument."""
        return False

    def comparison(self) -> tuple[RowFunction, RowFunction | None]:
        """With one instrument: each row's weight in the estimate, and the controls that those balance."""
        return lambda block: self.columns(block)[:, 0], self.regressors

    def z(self, block: Sample) -> Floats:
        return self.columns(block)[:, :-2]

    def z_times(self, matrix: Floats) -> RowFunction:
        if isinstance(self.columns, SparseResiduals):
            return self.columns.times(matrix)
        return lambda block: (matrix.T @ self.z(block).T).T

    def outcomes(self, block: Sample) -> Floats:
        """The last two columns alone, which costs far less where the instruments are many."""
        if isinstance(self.columns, SparseResiduals):
            return self.columns.plain.residuals(block)
        return self.columns(block)[:, -2:]

    def y(self, block: Sample) -> Floats:
        return self.outcomes(block)[:, 0]

    def w(self, block: Sample) -> Floats:
        return self.outcomes(block)[:, 1]
