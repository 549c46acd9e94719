"""The dose-response study of docs/networks.md. Run this file to print its table."""

import numpy as np

import civlearn

CURVES = {
    "abs": np.abs,
    "identity": lambda w: w,
    "sin": np.sin,
    "step": lambda w: np.where(w < 0, 1.0, 2.5),
}


def squared_error(curve: str, seed: int, rows: int = 2000, fresh: int = 10_000) -> float:
    """The mean squared error of the fitted curve at fresh doses, in units of standardised Y."""
    rng = np.random.default_rng(seed)
    z, u = rng.uniform(-3, 3, (rows + fresh, 2)), rng.normal(size=rows + fresh)
    w = z[:, 0] + u + rng.normal(0, 0.1, rows + fresh)
    truth = CURVES[curve](w)
    y = (truth + 2 * u + rng.normal(0, 0.1, rows + fresh))[:rows]
    data = {"Z1": z[:rows, 0], "Z2": z[:rows, 1], "W": w[:rows], "Y": (y - y.mean()) / y.std()}
    result = civlearn.estimate(data, "W", "Y", instruments=["Z1", "Z2"], method="deepiv", seed=seed)
    seen = (np.arange(len(w)) >= rows) & (w >= w[:rows].min()) & (w <= w[:rows].max())
    fitted = result.dose_response(w[seen])["outcome"]
    return float(np.mean((fitted - (truth[seen] - y.mean()) / y.std()) ** 2))


if __name__ == "__main__":
    for name in CURVES:
        errors = [squared_error(name, seed) for seed in range(1000, 1020)]
        print(f"{name:9} mean {np.mean(errors):.4f}  worst {np.max(errors):.4f}")
