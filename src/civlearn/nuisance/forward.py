"""A least-squares fit that grows a few columns at a time."""

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.rows import Rows
from civlearn.inference.least_squares import side_by_side, solve

ROWS_TO_SEE = 6000  # with fewer, a term can be too faint to stand out and yet large enough to bias
_SMALL = 100_000  # numbers


class ForwardFit:
    """Columns are held less the fixed effects and times the root of the weights, so sums are plain."""

    def __init__(self, base: Floats, target: Floats, rows: Rows) -> None:
        self.rows, self.target = rows, target
        self.design, target = self._held(base), self._held(target)
        self._gram = self.design.T @ self.design
        self._inverse = solve(self._gram, np.eye(len(self._gram)))
        self.left = target - self.design @ solve(self._gram, self.design.T @ target)

    @property
    def pulls(self) -> Floats:
        """The weighted residuals, whose product with a raw column is its score."""
        return self.rows.weigh(self.left, power=0.5)

    @property
    def is_small(self) -> bool:
        """Whether it is so quick that even unlikely terms are worth trying."""
        return self.design.size < _SMALL

    @property
    def noise(self) -> float:
        return (
            float(self.left @ self.left) / max(len(self.left) - self.rows.absorbed - len(self._gram), 1)
            + 1e-300
        )

    def fresh(self, columns: Floats) -> Floats:
        """What the fit does not already hold of each column. Zero, if that is only rounding error."""
        values = self._held(columns)
        fresh = values - ((self._inverse @ (self.design.T @ values)).T @ self.design.T).T
        fresh[:, _squares(fresh) <= 1e-6 * _squares(values)] = 0.0
        return np.asfortranarray(fresh)

    def gains(self, columns: Floats) -> tuple[Floats, Floats]:
        """Each column's squared t statistic if it alone were added, and its design effect.

        That is the factor, 1 or more, by which clusters and uneven noise have shrunk the statistic.
        """
        fresh = self.fresh(columns)
        sizes, moments = _squares(fresh) + 1e-300, self.left @ fresh
        products = self.rows.unit_sums(fresh * (self.left[:, None] - fresh * (moments / sizes)))
        inflation = np.maximum(_squares(products) / sizes / self.noise, 1.0)
        return moments**2 / sizes / self.noise / inflation, inflation

    def explained(self, columns: Floats) -> float:
        """The sum of squares that the columns together would remove."""
        fresh = self.fresh(columns)
        moments = self.left @ fresh
        return float(moments @ solve(fresh.T @ fresh, moments))

    def surprise(self, columns: Floats) -> float:
        """By how many standard errors the columns together explain more than they would of uneven noise."""
        fresh = self.fresh(columns)
        moments, inverse = self.left @ fresh, solve(fresh.T @ fresh, np.eye(fresh.shape[1]))
        by_chance = np.einsum("ij,ij->i", fresh @ inverse, fresh) @ self.left**2
        return float((moments @ inverse @ moments / (by_chance + 1e-300) - 1) * np.sqrt(fresh.shape[1] / 2))

    def held_share(self, sums: Floats) -> Floats:
        """The sum of squares that the fit already holds of each column, given its products with `design`."""
        return np.einsum("ij,ij->i", sums @ self._inverse, sums)

    def add(self, columns: Floats) -> None:
        values = self._held(columns)
        crossed = self.design.T @ values
        self._gram = np.block([[self._gram, crossed], [crossed.T, values.T @ values]])
        self._inverse = solve(self._gram, np.eye(len(self._gram)))
        self.design = side_by_side(self.design, values)
        self.left = self.left - self.design @ solve(self._gram, self.design.T @ self.left)

    def pick(self, columns: Floats, bars: Floats, room: int, last: int | None = None) -> list[int]:
        """Columns in turn, while one's robust score passes its bar. Picking the column `last` ends it."""
        fresh, left = self.fresh(columns), self.left
        picks: list[int] = []
        sizes = _squares(fresh)
        negligible = 1e-6 * sizes
        while len(picks) < room and last not in picks:
            products = self.rows.unit_sums(fresh * left[:, None])
            scores = np.abs(products.sum(axis=0)) / np.sqrt(_squares(products) + 1e-300)
            margins = np.where(sizes > negligible, scores - bars, -1.0)
            if margins[best := int(margins.argmax())] < 0:
                break
            picks.append(best)
            direction = fresh[:, best] / np.sqrt(sizes[best])
            left = left - direction * (direction @ left)
            fresh -= np.outer(direction @ fresh, direction).T
            sizes = _squares(fresh)
        return picks

    def _held(self, values: Floats) -> Floats:
        return self.rows.weigh(self.rows.within(values), power=0.5)


def _squares(columns: Floats) -> Floats:
    return np.einsum("ij,ij->j", columns, columns)
