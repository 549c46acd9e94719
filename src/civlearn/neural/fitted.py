"""Trained models as plain records. They predict in NumPy, so using one never imports JAX."""

from dataclasses import dataclass

import numpy as np

from civlearn.neural.network import Network


@dataclass(frozen=True, eq=False)
class Encoders:
    """The posterior means of a trained DVAE."""

    s: Network
    c: Network
    f: Network
    losses: np.ndarray  # the training loss, averaged over at most 100 equal stretches

    def encode(
        self, x: np.ndarray, visible: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """S, C and F, each (n, its size). `visible` is the gate, built as it was for training."""
        visible = x if visible is None else visible
        return self.s.predict(x), self.c.predict(visible), self.f.predict(visible)
