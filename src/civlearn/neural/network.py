"""A multilayer perceptron whose one forward function runs in JAX to train and in NumPy to predict.

Inside a network, features lie on the second-last axis and rows on the last, so that the long axis
is the contiguous one. Leading axes stack networks of one shape, which then compile as one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Tensor = Any  # a NumPy or a JAX array

_BLOCK_ROWS = 2048  # keeps a block's hidden layers in the processor's cache
_LOG_SCALE_LIMIT = 4.0


def elu(x: Tensor) -> Tensor:
    xp = x.__array_namespace__()
    return xp.maximum(x, xp.exp(xp.minimum(x, 0.0)) - 1.0)


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logit / 2)


def bounded_log_scale(raw: Tensor) -> Tensor:
    """The bound keeps a column that can be predicted exactly from driving the loss to minus infinity."""
    return _LOG_SCALE_LIMIT * raw.__array_namespace__().tanh(raw / _LOG_SCALE_LIMIT)


@dataclass(frozen=True, eq=False)
class Network:
    """ELU layers, a linear last layer and, if `shortcuts` holds a matrix, a linear path beside them."""

    weights: tuple[np.ndarray, ...]  # each (*stack, outputs, inputs)
    biases: tuple[np.ndarray, ...]  # each (*stack, outputs, 1)
    shortcuts: tuple[np.ndarray, ...]

    def __call__(self, x: Tensor, activation: Callable[[Tensor], Tensor] = elu) -> Tensor:
        """Map (*stack, inputs, rows) to (*stack, outputs, rows)."""
        hidden = x
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            hidden = activation(weight @ hidden + bias)
        output = self.weights[-1] @ hidden + self.biases[-1]
        for shortcut in self.shortcuts:
            output = output + shortcut @ x
        return output

    def predict(self, *columns: np.ndarray) -> np.ndarray:
        """Map tables or vectors of n rows, set side by side, to (n, outputs). Not for a stack."""
        rows = len(columns[0])
        output = np.empty((rows, len(self.biases[-1])), np.float32)
        for start in range(0, rows, _BLOCK_ROWS):
            block = np.column_stack([part[start : start + _BLOCK_ROWS] for part in columns])
            output[start : start + _BLOCK_ROWS] = self(block.astype(np.float32, copy=False).T).T
        return output

    def unstack(self, index: int) -> Network:
        parts = (self.weights, self.biases, self.shortcuts)
        return Network(*(tuple(array[index] for array in part) for part in parts))

    def trim(self, inputs: int, outputs: int) -> Network:
        """The network on its first `inputs` inputs, the rest being zero, giving its first `outputs`."""
        weights = [self.weights[0][:, :inputs], *self.weights[1:]]
        weights[-1] = weights[-1][:outputs]
        return Network(
            tuple(weight.copy() for weight in weights),
            (*self.biases[:-1], self.biases[-1][:outputs]),
            tuple(shortcut[:outputs, :inputs].copy() for shortcut in self.shortcuts),
        )


def linear_network(weight: np.ndarray, bias: np.ndarray | float = 0.0) -> Network:
    return Network((weight.astype(np.float32),), (np.full(len(weight), bias, np.float32)[:, None],), ())


def new_network(
    rng: np.random.Generator,
    inputs: int,
    hidden: Sequence[int],
    outputs: int,
    *,
    shortcut: bool = False,
    stack: tuple[int, ...] = (),
    padded_inputs: int | None = None,
) -> Network:
    """Random starting weights. `padded_inputs` makes room for further inputs that are always zero."""

    def matrix(width_in: int, width_out: int, fan_in: int, gain: float) -> np.ndarray:
        scale = gain / np.sqrt(max(fan_in, 1))
        return rng.normal(0, scale, (*stack, width_out, width_in)).astype(np.float32)

    widths = [padded_inputs or inputs, *hidden, outputs]
    fans = [inputs, *hidden]
    # Small outputs start every distribution near the standard one, and a shortcut's network near linear.
    gains = [1.0] * len(hidden) + [0.1 if shortcut and hidden else 0.3]
    return Network(
        tuple(map(matrix, widths[:-1], widths[1:], fans, gains, strict=True)),
        tuple(np.zeros((*stack, width, 1), np.float32) for width in widths[1:]),
        (matrix(widths[0], outputs, inputs, 0.3),) if shortcut and hidden else (),
    )
