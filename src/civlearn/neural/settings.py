"""The sizes and training schedules of the networks."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real

from civlearn.errors import InputError

_MAY_BE_ZERO = {"encoder_depth", "decoder_depth", "outcome_depth", "alpha", "beta", "weight_decay"}


def _check_number(name: str, value: object, *, whole: bool) -> int | float:
    """`value` as a plain Python number, so that settings made from NumPy scalars can be saved."""
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > 0 or (number == 0 and name in _MAY_BE_ZERO)):
            return int(number) if whole else number
    kind = "a whole number" if whole else "a number"
    bound = "of 0 or more" if name in _MAY_BE_ZERO else "above 0"
    raise InputError(f"The network setting {name} must be {kind} {bound}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How a network is trained: `epochs` passes over the rows, kept between two step counts."""

    epochs: int = 40
    min_steps: int = 150
    max_steps: int = 600
    batch_size: int = 128
    learning_rate: float = 0.01
    final_rate_share: float = 0.05  # the rate decays geometrically to this share of its start
    weight_decay: float = 0.4

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type in (int, float):
                object.__setattr__(
                    self, field.name, _check_number(field.name, value, whole=field.type is int)
                )
            elif field.type is bool and not isinstance(value, bool):
                raise InputError(f"The network setting {field.name} must be True or False, not {value!r}.")
        if self.min_steps > self.max_steps:
            raise InputError(
                f"The network setting min_steps ({self.min_steps}) exceeds max_steps ({self.max_steps})."
            )

    def steps(self, rows: int) -> int:
        """How many steps training takes on so many `rows`."""
        return min(max(math.ceil(self.epochs * rows / self.batch_size), self.min_steps), self.max_steps)


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Schedule):
    """The shape, loss and schedule of the DVAE that gives S, C and F (Cheng et al., 2023).

    Passing one as `network=` trains that DVAE behind the search's gate, for `transform` and DeepIV.
    Without it, S is linear. A depth counts hidden layers, so 0 is a linear map.

    Args:
        s_size: The number of coordinates of the instrument S.
        c_size: Of C, which reaches both the treatment and the outcome.
        f_size: Of F, which reaches only the outcome.
        width: Units in each hidden layer.
        encoder_depth: Of the encoders, and of the prior of C.
        decoder_depth: Of the decoder.
        outcome_depth: Of the outcome's head.
        shortcuts: Whether a linear path runs beside each network's hidden layers.
        alpha: The weight of the treatment's head in the loss.
        beta: The weight of the outcome's head.
        epochs: Passes over the rows.
        min_steps: The fewest steps that those passes may come to.
        max_steps: The most.
        batch_size: Rows in each step.
        learning_rate: Adam's first rate.
        final_rate_share: The share of that rate which is left at the end.
        weight_decay: Decoupled. It spares biases and linear paths.

    Examples:
        >>> import civlearn
        >>> from civlearn.datasets.simulation import simulate
        >>> settings = civlearn.NetworkSettings(c_size=2, f_size=2, max_steps=150)
        >>> data = simulate("paper", rows=14_000).data
        >>> list(civlearn.estimate(data, "W", "Y", network=settings).transform(data))
        ['S1', 'C1', 'C2', 'F1', 'F2']
    """

    s_size: int = 1
    c_size: int = 5
    f_size: int = 5
    width: int = 32
    encoder_depth: int = 2
    decoder_depth: int = 1
    # A linear outcome head makes the encoders do the bending, so that C and F serve a linear estimator.
    outcome_depth: int = 0
    shortcuts: bool = True
    alpha: float = 60.0
    beta: float = 30.0


@dataclass(frozen=True, kw_only=True)
class DeepIVSettings(Schedule):
    """The shape and schedule that DeepIV's two stages share (Hartford et al., 2017). Pass it as `deepiv=`.

    Args:
        layers: The width of each hidden layer.
        components: Of the mixture of normals that models a continuous treatment.
        shortcuts: Whether a linear path runs beside the hidden layers.
        control_variate: Whether the first stage's residual may absorb noise in the outcome.
        tuned: Whether to choose each stage's weight decay on held-out rows, and average several networks.
        epochs: Passes over the rows.
        min_steps: The fewest steps that those passes may come to.
        max_steps: The most.
        batch_size: Rows in each step.
        learning_rate: Adam's first rate.
        final_rate_share: The share of that rate which is left at the end.
        weight_decay: Decoupled. With `tuned`, multiples of it are tried.

    Examples:
        >>> import civlearn
        >>> from civlearn.datasets.simulation import simulate
        >>> settings = civlearn.DeepIVSettings(layers=(16,), tuned=False)
        >>> data = simulate("plurality", rows=5_000).data
        >>> result = civlearn.estimate(data, "W", "Y", instruments="X1", method="deepiv", deepiv=settings)
        >>> list(result.dose_response([0.0, 1.0]))
        ['dose', 'outcome']
    """

    layers: tuple[int, ...] = (32, 32)
    components: int = 3
    shortcuts: bool = True
    control_variate: bool = True
    tuned: bool = True
    min_steps: int = 500
    max_steps: int = 1000
    learning_rate: float = 0.02
    final_rate_share: float = 0.02

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.layers, tuple | list):
            raise InputError(f"The network setting layers must be a tuple of widths, not {self.layers!r}.")
        widths = tuple(_check_number("layers", width, whole=True) for width in self.layers)
        object.__setattr__(self, "layers", widths)


GATED = NetworkSettings()
READINGS = NetworkSettings(width=16, encoder_depth=1, max_steps=400, batch_size=256, weight_decay=0.01)
PAPER = NetworkSettings(
    s_size=1,
    c_size=3,
    f_size=2,
    width=100,
    encoder_depth=2,
    decoder_depth=3,
    outcome_depth=3,
    shortcuts=False,
    alpha=100,
    beta=100,
    epochs=128,
    min_steps=1,
    max_steps=20_000,
    batch_size=512,
    learning_rate=1e-3,
    final_rate_share=0.01,
    weight_decay=1e-4,
)

DEEPIV = DeepIVSettings()
PAPER_DEEPIV = DeepIVSettings(
    layers=(128, 64, 32),
    components=10,
    shortcuts=False,
    control_variate=False,
    tuned=False,
    epochs=20,
    max_steps=2000,
    batch_size=256,
    learning_rate=0.005,
    weight_decay=0.05,
)
