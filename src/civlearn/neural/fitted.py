"""Trained models as plain records. They predict in NumPy, so using one never imports JAX."""

from dataclasses import dataclass

import numpy as np

from civlearn.neural.network import Network, bounded_log_scale, sigmoid


@dataclass(frozen=True, eq=False)
class Encoders:
    """The posterior means of a trained DVAE."""

    s: Network
    c: Network
    f: Network
    overlap: Network  # the part of S that is linear in the gate's columns, to take out; zero without a gate
    losses: np.ndarray  # the training loss, averaged over at most 100 equal stretches

    def encode(
        self, x: np.ndarray, visible: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """S, C and F, each (n, its size). `visible` is the gate, built as it was for training."""
        visible = x if visible is None else visible
        s = self.s.predict(x) - self.overlap.predict(visible)
        return s, self.c.predict(visible), self.f.predict(visible)


@dataclass(frozen=True, eq=False)
class ReadingEncoders:
    """The posteriors of a DVAE that has one latent for each group of readings."""

    networks: tuple[Network, ...]
    labels: np.ndarray  # for each reading, the network that takes it
    losses: np.ndarray

    def __call__(self, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each latent's mean and variance given its own readings, both (rows, latents)."""
        outputs = [network.predict(readings[:, self.labels == j]) for j, network in enumerate(self.networks)]
        mean, raw_scale = np.stack(outputs, dtype=float).T
        return mean, np.exp(2 * bounded_log_scale(raw_scale))


@dataclass(frozen=True, eq=False)
class Response:
    """DeepIV's structural function: the outcome to expect if the treatment were set to `w`."""

    members: tuple[Network, ...]
    treatment_mean: float
    treatment_scale: float

    def predict(self, w: np.ndarray | float, covariates: np.ndarray) -> np.ndarray:
        """One value for each row of `covariates`. A single `w` applies to every row."""
        dose = (np.broadcast_to(w, len(covariates)) - self.treatment_mean) / self.treatment_scale
        return np.mean([member.predict(dose, covariates)[:, 0] for member in self.members], axis=0)


@dataclass(frozen=True, eq=False)
class TedvaeEffect:
    """TEDVAE's outcome model, read at the posterior means of the factors that reach the outcome."""

    confounders: Network
    risk_factors: Network
    # The control arm's mean and the treated arm's; for a binary outcome, one logit that also takes W.
    outcome: tuple[Network, ...]

    def effect(self, x: np.ndarray) -> np.ndarray:
        latent = self.confounders.predict(x), self.risk_factors.predict(x)
        if len(self.outcome) == 2:
            control, treated = (arm.predict(*latent) for arm in self.outcome)
        else:
            control, treated = (sigmoid(self.outcome[0].predict(np.full(len(x), w), *latent)) for w in (0, 1))
        return (treated - control)[:, 0]


@dataclass(frozen=True, eq=False)
class CevaeEffect:
    """CEVAE's effect given X alone: W and Y are filled in by the auxiliary networks, then Z is drawn."""

    propensity: Network  # q(W | X)
    guesses: tuple[Network, ...]  # q(Y | X, W), by arm
    encoders: tuple[Network, ...]  # q(Z | Y, X, W), by arm
    outcomes: tuple[Network, ...]  # p(Y | Z, W), by arm
    binary_y: bool
    # The same standard normal draws serve every row, so a row's effect does not depend on the others.
    y_noise: np.ndarray  # (draws,)
    z_noise: np.ndarray  # (draws, latent size)

    def effect(self, x: np.ndarray) -> np.ndarray:
        treated_share = sigmoid(self.propensity.predict(x)[:, 0])
        effect = np.zeros(len(x))
        for arm, arm_share in enumerate([1 - treated_share, treated_share]):
            for z_noise, (y, y_share) in zip(self.z_noise, self._likely_outcomes(arm, x), strict=True):
                mean, raw_scale = np.split(self.encoders[arm].predict(y, x), 2, axis=1)
                z = mean + np.exp(bounded_log_scale(raw_scale)) * z_noise
                control, treated = (outcome.predict(z)[:, 0] for outcome in self.outcomes)
                difference = sigmoid(treated) - sigmoid(control) if self.binary_y else treated - control
                effect += arm_share * y_share * difference
        return effect

    def _likely_outcomes(self, arm: int, x: np.ndarray) -> list[tuple[np.ndarray, np.ndarray | float]]:
        """One value of Y for each draw, with its weight. A binary Y is enumerated, not sampled."""
        guess, draws = self.guesses[arm].predict(x).T, len(self.y_noise)
        if not self.binary_y:
            return [
                (guess[0] + np.exp(bounded_log_scale(guess[1])) * noise, 1 / draws) for noise in self.y_noise
            ]
        chance, pairs = sigmoid(guess[0]), draws // 2
        return [(np.zeros(len(x)), (1 - chance) / pairs), (np.ones(len(x)), chance / pairs)] * pairs
