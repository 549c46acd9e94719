"""The instrument S and its conditioning set {C, F}, as functions of the columns."""

from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Design, Sample
from civlearn.design.layout import Layout
from civlearn.design.rows import Rows
from civlearn.effects.factor_scores import FactorScores
from civlearn.inference.least_squares import least_squares, with_intercept
from civlearn.neural.fitted import Encoders
from civlearn.neural.settings import NetworkSettings
from civlearn.nuisance.selection import TermFinder, structure_rows
from civlearn.nuisance.sieve import Sieve

_TRAINING_ROWS = 200_000


@dataclass(frozen=True)
class Representation:
    layout: Layout  # the covariates, then any named instruments
    gate: Floats | None  # maps the features to what C and F may see; None lets them see everything
    encoders: Encoders | None  # without networks, S is linear, and C and F are two fitted values
    linear_s: Floats
    sieve: Sieve  # of what the gate lets through
    overlap: Floats  # the sieve's share of S, which is taken out so that S is valid for any estimator
    fitted: Floats  # the sieve's slopes for W and for Y - effect * W
    composition: Floats  # (columns, 3): how much of each column S, C and F can linearly recover
    factors: FactorScores | None = None  # if given, the gate and all after it see these for the features

    @property
    def losses(self) -> Floats | None:
        """Over the DVAE's training, if one was trained."""
        if self.encoders is not None:
            return self.encoders.losses
        return self.factors.posterior.encoders.losses if self.factors and self.factors.posterior else None

    def behind(self, factors: FactorScores, design: Design) -> Representation:
        """This representation of the factors, as one of the features of `design` that they come from."""
        whole = replace(self, layout=design.covariates, factors=factors)
        head = design.subset(structure_rows(len(design.covariates.features)))
        return replace(whole, composition=_composition(head.x, whole.encode(head.x), whole.layout, head.rows))

    def encode(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        layout, x = (self.layout, x) if self.factors is None else (self.factors.layout, self.factors(x))
        visible = x if self.gate is None else x @ self.gate
        features = self.sieve.expand(visible)
        if self.encoders is None:
            s, (c, f) = x @ self.linear_s, np.hsplit(features @ self.fitted, 2)
        else:
            s, c, f = encode_networks(self.encoders, layout, self.gate, x)
        return s - features @ self.overlap, c, f


def encode_networks(
    encoders: Encoders, layout: Layout, gate: Floats | None, x: Floats
) -> tuple[Floats, Floats, Floats]:
    return encoders.encode(layout.for_networks(x), _visible(x, gate))


def train_networks(
    sample: Sample,
    gate: Floats | None,
    settings: NetworkSettings,
    seed: int,
    halves: np.ndarray | None = None,
) -> tuple[Encoders, ...]:
    """One DVAE; or with `halves`, two, of which member k never sees half k."""
    from civlearn.neural.dvae import fit_dvae

    index, rows = sample.rows.subset(_TRAINING_ROWS)
    x = sample.x[index]
    return fit_dvae(
        sample.covariates.for_networks(x),
        sample.covariates.groups,
        sample.w[index],
        sample.y[index],
        settings=settings,
        seed=seed,
        visible=_visible(x, gate),
        members=None if halves is None else [np.flatnonzero(halves[index] != half) for half in (0, 1)],
        weights=rows.weights,
    )


def learn_representation(
    design: Design, gate: Floats, effect: float, *, network: NetworkSettings | None = None, seed: int = 0
) -> Representation:
    """A linear one; or with `network`, a gated DVAE's."""
    if network is None:
        return represent(design, gate, None, effect)
    (encoders,) = train_networks(design.subset(_TRAINING_ROWS), gate, network, seed)
    return represent(design, gate, encoders, effect)


def represent(
    design: Design, gate: Floats | None, encoders: Encoders | None, effect: float
) -> Representation:
    head = design.subset(structure_rows(len(design.covariates.features)))
    x, rows, layout = np.c_[head.x, head.z], head.rows, design.all_columns
    if head.z.shape[1]:
        linear_s = np.eye(x.shape[1])[:, head.x.shape[1] :]
    else:
        linear_s = least_squares(with_intercept(x), head.w, rows)[1:, None]
    visible, rest = x if gate is None else x @ gate, head.y - effect * head.w
    sieve = Sieve.linear(visible.shape[1])
    if gate is not None:
        continuous = np.abs(gate[layout.continuous]).sum(axis=0) > 0
        sieve = Sieve.fit(TermFinder(np.asfortranarray(visible), continuous, rows), [head.w, rest])
    features = sieve.expand(visible)
    fitted = least_squares(features, np.c_[head.w, rest], rows)
    draft = Representation(
        layout, gate, encoders, linear_s, sieve, np.zeros((len(fitted), 1)), fitted, np.empty(0)
    )
    s, c, f = draft.encode(x)
    if gate is not None:
        draft = replace(draft, overlap=least_squares(features, s, rows))
        s = s - features @ draft.overlap
    return replace(draft, composition=_composition(x, (s, c, f), layout, rows))


def _visible(x: Floats, gate: Floats | None) -> Floats | None:
    return None if gate is None else (x @ gate).astype(np.float32)


def _composition(x: Floats, parts: tuple[Floats, ...], layout: Layout, rows: Rows) -> Floats:
    return np.column_stack([_recovered(x, part, layout, rows) for part in parts])


def _recovered(x: Floats, part: Floats, layout: Layout, rows: Rows) -> Floats:
    """For each column, the R-squared of its best-recovered feature on `part`."""
    features = with_intercept(part)
    explained = (features @ least_squares(features, x, rows)).var(axis=0) / (x.var(axis=0) + 1e-12)
    best = np.zeros(len(layout.columns))
    np.maximum.at(best, layout.owner, np.clip(explained, 0, 1))
    return best
