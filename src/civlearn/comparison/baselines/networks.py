"""The three neural baselines."""

from civlearn.comparison.baselines.interface import ArrayFit, Arrays
from civlearn.neural.cevae import fit_cevae
from civlearn.neural.deepiv import fit_deepiv
from civlearn.neural.tedvae import fit_tedvae


def cevae(data: Arrays, seed: int) -> ArrayFit:
    data.require_binary_treatment()
    return ArrayFit(fit_cevae(data.x, data.groups, data.w, data.y, seed=seed).effect)


def tedvae(data: Arrays, seed: int) -> ArrayFit:
    data.require_binary_treatment()
    return ArrayFit(fit_tedvae(data.x, data.groups, data.w, data.y, seed=seed).effect)


def deepiv(data: Arrays, seed: int) -> ArrayFit:
    response = fit_deepiv(data.z, data.x, data.w, data.y, seed=seed)
    low, high = data.contrast
    return ArrayFit(lambda x: response.predict(high, x) - response.predict(low, x))
