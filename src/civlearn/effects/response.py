"""Effects and dose-response curves read from DeepIV's structural function."""

from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Sample
from civlearn.effects.representation import Representation
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.second_stage import SecondStage
from civlearn.neural.fitted import Response
from civlearn.neural.settings import DeepIVSettings
from civlearn.nuisance.controls import Controls

_TRAINING_ROWS = 500_000
_AVERAGED_ROWS = 1_000
_CURVE_POINTS = 201
_NUDGE = 0.25  # of the treatment's standard deviation


@dataclass(frozen=True)
class Structural:
    response: Response
    representation: Representation | None  # if given, the response takes C and F in place of the covariates
    contrasts: Floats  # (pairs, 2): a row's effect is its mean slope between each pair of doses
    doses: Floats
    curve: Floats  # the mean outcome at each of `doses`
    average: float
    tilt: float = 0.0  # a straight line added to the networks' response
    pivot: float = 0.0

    def tilted(self, slope: float, sample: Sample) -> Structural:
        pivot = float(sample.rows.mean(sample.w))
        curve = self.curve + slope * (self.doses - pivot)
        return replace(self, tilt=slope, pivot=pivot, curve=curve, average=self.average + slope)

    def conditioning(self, x: Floats) -> Floats:
        given = x if self.representation is None else np.hstack(self.representation.encode(x)[1:])
        return given.astype(np.float32)

    def effect(self, x: Floats) -> Floats:
        given = self.conditioning(x)
        slopes = [
            (self.response.predict(high, given) - self.response.predict(low, given)) / (high - low)
            for low, high in self.contrasts
        ]
        return np.mean(slopes, axis=0, dtype=float) + self.tilt

    def mean_outcome(self, doses: Floats, x: Floats, weights: Floats | None = None) -> Floats:
        given = self.conditioning(x)
        means = [np.average(self.response.predict(dose, given), weights=weights) for dose in doses]
        return means + self.tilt * (doses - self.pivot)


def fit_structural(
    sample: Sample, representation: Representation | None, settings: DeepIVSettings, seed: int
) -> Structural:
    from civlearn.neural.deepiv import fit_deepiv

    head = sample.subset(_TRAINING_ROWS)
    z, given = head.z, head.x
    if representation is not None:
        z, *parts = representation.encode(head.x)
        z, given = (z - z.mean(axis=0)) / (z.std(axis=0) + 1e-12), np.hstack(parts)
    response = fit_deepiv(
        z.astype(np.float32),
        given.astype(np.float32),
        head.w,
        head.y,
        seed=seed,
        settings=settings,
        weights=head.rows.weights,
    )
    doses, contrasts = np.array([0.0, 1.0]), np.array([[0.0, 1.0]])
    if not sample.treatment.binary:
        doses = np.linspace(sample.w.min(), sample.w.max(), _CURVE_POINTS)
        typical = np.quantile(
            head.w, (np.arange(8) + 0.5) / 8, weights=head.rows.weights, method="inverted_cdf"
        )
        contrasts = typical[:, None] + [-_NUDGE, _NUDGE]
    draft, few = (
        Structural(response, representation, contrasts, doses, doses, 0.0),
        head.subset(_AVERAGED_ROWS),
    )
    curve = draft.mean_outcome(doses, few.x, few.rows.weights)
    return replace(draft, curve=curve, average=float(head.rows.mean(draft.effect(head.x))))


def targeted(structural: Structural, stage: SecondStage, controls: Controls) -> Structural:
    """Weight decay flattens the response. Tilt it until the instrument no longer predicts what is left."""
    sample = controls.design.in_memory("DeepIV")

    def left(block: Sample) -> Floats:
        return block.y - structural.response.predict(block.w, structural.conditioning(block.x))

    # Doubly robust scores hold no residuals, so those are made here for every kind of stage.
    instrument = (lambda block: block.z) if stage.scores.doubly_robust else stage.instrument
    gram = controls.partial_out(lambda block: side_by_side(instrument(block), left(block), block.w)).gram
    return structural.tilted(float(gram[0, 1] / gram[0, 2]), sample)
