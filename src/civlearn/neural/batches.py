"""Drawing training batches on the host, in shapes that do not depend on the table's."""

import numpy as np

from civlearn.errors import InputError


def is_binary(values: np.ndarray) -> bool:
    return bool(np.all((values == 0) | (values == 1)))


def require_binary_treatment(w: np.ndarray, method: str) -> None:
    if not is_binary(w):
        raise InputError(f"{method} needs a binary treatment.")


def padded_width(width: int) -> int:
    """The bucket that holds `width` columns. Tables in one bucket share one compiled program."""
    step = max(16, 2 ** (width - 1).bit_length() // 4)
    return max(1, -(-width // step)) * step


def gather(table: np.ndarray, rows: np.ndarray, width: int) -> np.ndarray:
    """`table[rows]` in single precision, with zeros appended up to `width` columns."""
    batch = np.zeros((*rows.shape, width), np.float32)
    batch[..., : table.shape[1]] = table[rows]
    return batch


def gaussian_noise(rng: np.random.Generator, rows: np.ndarray, size: int) -> np.ndarray:
    """`size` standard normal draws for each of `rows`, as (..., size, batch)."""
    return rng.standard_normal((*rows.shape[:-1], size, rows.shape[-1]), np.float32)


class RowSampler:
    """Draws from `rows` with replacement, in proportion to their entries in `weights`."""

    def __init__(self, rows: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.rows = rows
        self._weights = weights
        self._cumulative = None if weights is None else np.cumsum(weights[rows], dtype=np.float64)
        if len(rows) == 0 or (self._cumulative is not None and not self._cumulative[-1] > 0):
            raise InputError("A network has no rows with a positive weight to train on.")

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        if self._cumulative is None:
            return self.rows[rng.integers(len(self.rows), size=shape)]
        points = rng.random(shape) * self._cumulative[-1]
        return self.rows[np.searchsorted(self._cumulative, points, side="right")]

    def subset(self, rng: np.random.Generator, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """At most `limit` rows that stand for them all, and their weights."""
        if len(self.rows) > limit:
            return self.draw(rng, (limit,)), np.ones(limit)
        return self.rows, np.ones(len(self.rows)) if self._weights is None else self._weights[self.rows]
