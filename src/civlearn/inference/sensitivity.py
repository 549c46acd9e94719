"""How badly an assumption would have to fail to overturn the result.

Omitted variables follow Cinelli and Hazlett (2020, and 2025 for instruments). Direct effects of the
instrument follow Conley, Hansen and Rossi (2012). To overturn a result is to bring zero into its interval.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from civlearn import phrases
from civlearn.arrays import Floats, Interval
from civlearn.errors import InputError
from civlearn.inference.confidence import critical_value, hull, single_instrument_interval
from civlearn.options import DEFAULT_LEVEL


@dataclass(frozen=True, repr=False)
class OmittedVariable:
    """What a variable that is not in the table could do to an estimate (Cinelli and Hazlett, 2020 and 2025).

    Its strength is two partial R-squared values: with the instrument (or, for the adjusted estimate, the
    treatment), and with the outcome.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling()
        >>> result = civlearn.estimate(card.data, "educ", "lwage", instruments="nearc4", method="linear")
        >>> omitted = result.sensitivity.instrumented
        >>> round(omitted.robustness_value, 4), [round(end, 3) for end in omitted.interval(0.002, 0.01)]
        (0.0067, [0.009, 0.319])
    """

    slopes: Floats  # of the outcome and the treatment on the instrument
    covariance: Floats
    dof: float  # the residuals' variance over the slope's: the spare rows, if they are independent and alike
    columns: tuple[str, ...]
    strengths: Floats  # (columns, 2): bounds on an omitted variable as strong as each observed one
    level: float = DEFAULT_LEVEL
    test_dof: float | None = None  # for critical values; None with classical errors

    @property
    def _critical(self) -> float:
        """Student's t. With classical errors, the omitted variable would use up one more row."""
        if self.test_dof is not None:
            return float(np.sqrt(critical_value(self.test_dof, self.level)))
        return float(np.sqrt(critical_value(self.dof - 1, self.level) * self.dof / (self.dof - 1)))

    @property
    def robustness_value(self) -> float:
        """The least strength, with both, at which an omitted variable could bring zero into the interval."""
        with np.errstate(divide="ignore"):
            partial_f = float(np.min(np.abs(self.slopes) / np.sqrt(np.diag(self.covariance) * self.dof)))
        needed = self._critical / np.sqrt(self.dof)
        if partial_f <= needed:
            return 0.0
        if partial_f > 1 / needed:
            return float((partial_f**2 - needed**2) / (1 + partial_f**2))
        gap = partial_f - needed
        return float((np.sqrt(gap**4 + 4 * gap**2) - gap**2) / 2)

    def interval(self, with_instrument: float, with_outcome: float) -> Interval:
        """The interval that allows for an omitted variable up to this strong.

        Args:
            with_instrument: The share that it explains of what the covariates leave of the instrument, or
                of the treatment for the adjusted estimate.
            with_outcome: The share that it explains of what is left of the outcome.
        """
        if not (0 <= with_instrument < 1 and 0 <= with_outcome <= 1):
            raise InputError("A partial R-squared must be at least 0 and below 1.")
        plain = self._critical
        # A stronger tie to the outcome also shrinks the standard error, so the worst case may lie inside.
        worst = min(with_outcome, with_instrument * self.dof / (plain**2 + with_instrument * self.dof))
        widened = np.sqrt(1 - worst) * plain + np.sqrt(self.dof * worst * with_instrument)
        return single_instrument_interval(self.slopes, self.covariance, widened**2 / (1 - with_instrument))

    @property
    def benchmarks(self) -> pd.DataFrame:
        """The interval if an omitted variable were as strong as each of the strongest observed columns."""
        return pd.DataFrame(
            [(*strength, *self.interval(*strength)) for strength in self.strengths],
            index=pd.Index(self.columns, name="column"),
            columns=["r2_instrument", "r2_outcome", "low", "high"],
        )

    def __repr__(self) -> str:
        strongest = f"; strongest benchmark {self.columns[0]}" if self.columns else ""
        return f"OmittedVariable(robustness value {phrases.number(self.robustness_value)}{strongest})"


@dataclass(frozen=True, repr=False)
class DirectEffect:
    """What a direct effect of the instrument on the outcome would do (Conley, Hansen and Rossi, 2012).

    A direct effect is in the outcome's units, per `per`.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling()
        >>> result = civlearn.estimate(card.data, "educ", "lwage", instruments="nearc4", method="linear")
        >>> round(result.sensitivity.direct_effect.to_explain_away, 3)
        0.042
    """

    per: str
    slopes: Floats
    covariance: Floats
    dof: float
    level: float = DEFAULT_LEVEL

    @property
    def to_explain_away(self) -> float:
        """The direct effect at which the estimate is zero."""
        return float(self.slopes[0])

    @property
    def to_overturn(self) -> float:
        """The smallest direct effect that brings zero into the interval."""
        margin = np.sqrt(critical_value(self.dof, self.level) * self.covariance[0, 0])
        return float(np.sign(self.slopes[0]) * max(abs(self.slopes[0]) - margin, 0.0))

    def interval(self, low: float, high: float | None = None) -> Interval:
        """The interval if the direct effect is `low`, or anywhere from `low` to `high`."""
        ends = (self.slopes - [direct, 0.0] for direct in (low, low if high is None else high))
        return hull(
            *(
                single_instrument_interval(end, self.covariance, critical_value(self.dof, self.level))
                for end in ends
            )
        )

    def __repr__(self) -> str:
        sizes = phrases.number(self.to_overturn), phrases.number(self.to_explain_away)
        return f"DirectEffect({sizes[0]} to overturn, {sizes[1]} to explain away; per {self.per})"


@dataclass(frozen=True)
class Sensitivity:
    """How badly an assumption would have to fail to bring zero into the interval.

    Attributes:
        adjusted: Of the adjusted estimate, to an omitted variable.
        instrumented: Of the instrumented estimate, likewise. None if the answer has no instrument's column.
        direct_effect: Of the instrumented estimate, to a direct effect of the instrument. None likewise.
        note: What these figures leave out, if anything.
    """

    adjusted: OmittedVariable
    instrumented: OmittedVariable | None
    direct_effect: DirectEffect | None
    note: str
