"""Columns less their least-squares fit on the controls and the fixed effects."""

from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.inference.least_squares import side_by_side, solve


@dataclass(frozen=True)
class Projection:
    residuals: RowFunction
    gram: Floats  # of the residuals
    regressors: RowFunction  # less the fixed effects
    bread: Floats  # the inverse of their Gram matrix
    slopes: Floats  # (regressors, columns)
    parameters: int  # used up, apart from the fixed effects


def project(design: Design, regressors: RowFunction, targets: RowFunction) -> Projection:
    """The first regressor is the intercept."""
    moments, effects = design.within_gram(lambda block: side_by_side(regressors(block), targets(block)))
    width = design.width(regressors)
    gram, crossed = moments[:width, :width], moments[:width, width:]
    bread = solve(gram, np.eye(width)) * np.outer(*[np.diag(gram) > 0] * 2)
    slopes = bread @ crossed
    slopes += bread @ (crossed - gram @ slopes)  # undoes the ridge in `solve`

    def residuals(block: Sample) -> Floats:
        return targets(block).reshape(block.count, -1) - (slopes.T @ regressors(block).T).T

    varying = np.diag(gram) > 0
    within = design.less_effects(regressors, effects[:, :width])
    return Projection(
        residuals=design.cached(
            design.less_effects(residuals, effects[:, width:] - effects[:, :width] @ slopes)
        ),
        gram=moments[width:, width:] - crossed.T @ slopes,
        regressors=(lambda block: within(block) * varying) if design.absorbed else regressors,
        bread=bread,
        slopes=slopes,
        parameters=round(float(np.sum(bread * gram))) + bool(design.absorbed),
    )


def project_instruments(design: Design, regressors: RowFunction) -> Projection:
    """The instruments, the outcome and the treatment. Sparse instruments, such as judges, stay sparse."""
    if not isinstance(design, Sample) or design.indicators is None:
        return project(design, regressors, lambda block: side_by_side(block.z, block.y, block.w))
    plain, raw = (
        project(design, regressors, lambda block: side_by_side(block.y, block.w)),
        design.indicators.raw,
    )
    own, effects = design.rows.sparse_within_gram(raw)
    crossed = design.total(
        lambda b: raw[b.position].T @ b.rows.weigh(side_by_side(plain.regressors(b), plain.residuals(b)))
    )
    slopes, moved = plain.bread @ crossed[:, :-2].T, crossed[:, -2:]
    gram = np.block([[own - crossed[:, :-2] @ slopes, moved], [moved.T, plain.gram]])
    residuals = SparseResiduals(design, plain, slopes, effects)
    return replace(plain, residuals=residuals, gram=gram, slopes=np.c_[slopes, plain.slopes])


@dataclass(frozen=True)
class SparseResiduals:
    """The columns of `project_instruments`, from which products are taken without forming them."""

    design: Sample
    plain: Projection  # of the outcome and the treatment
    slopes: Floats  # of the instruments on the regressors
    effects: Floats  # and on the fixed effects

    def __call__(self, block: Sample) -> Floats:
        return side_by_side(self.times(None)(block), self.plain.residuals(block))

    def times(self, matrix: Floats | None) -> RowFunction:
        """The instruments' residuals, multiplied by `matrix` if there is one."""
        slopes, effects = (part if matrix is None else part @ matrix for part in (self.slopes, self.effects))

        def product(block: Sample) -> Floats:
            assert block.indicators is not None
            values = block.indicators.raw.toarray() if matrix is None else block.indicators.raw @ matrix
            values -= self.plain.regressors(block) @ slopes
            return values

        return self.design.less_effects(product, effects)
