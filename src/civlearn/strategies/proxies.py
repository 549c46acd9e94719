"""Proximal inference: two groups of negative controls stand in for the hidden confounder.

If the outcome is linear in the treatment and in the confounder that the outcome's proxies measure, then 2SLS
of the outcome on the treatment and those proxies, with the treatment's proxies as instruments, gives the
effect (Tchetgen Tchetgen, Ying, Cui, Shi and Miao, 2024).
"""

import numpy as np

from civlearn import phrases
from civlearn.arrays import Floats
from civlearn.effects.scores import check_treatment_varies
from civlearn.errors import InputError
from civlearn.inference.checks import WEAK_BELOW, Diagnostic
from civlearn.inference.endogenous import fit_endogenous, joint_form
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.subvector import JointForm
from civlearn.nuisance.controls import Controls
from civlearn.section import Section
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer
from civlearn.strategies.several import check_method, figures, judged, linear_strategy

_ASSUMPTION = (
    "Both groups of proxies reflect all that is hidden, linearly. The treatment's proxies do not affect the "
    "outcome, and neither they nor the treatment affect the outcome's proxies."
)
_STRENGTH = (
    "Sanderson and Windmeijer's F: how clearly the treatment's proxies predict each of the outcome's, apart "
    f"from the treatment and the others. Below {WEAK_BELOW:g}, the estimate can be far off."
)
_NOISE = 0.001  # a p-value above which a combination of the outcome's proxies is taken to reflect nothing


def applies(analysis: Analysis) -> bool:
    return analysis.options.proxies


def answer(analysis: Analysis) -> Answer | None:
    return _answer(analysis, analysis.controls()) if applies(analysis) else None


def _answer(analysis: Analysis, controls: Controls) -> Answer:
    design = analysis.design
    count, measures = len(design.instruments.features), len(design.endogenous.features)
    check_method(analysis, "Proxies")
    if count < measures:
        raise InputError(
            f"The outcome's proxies make {measures} columns, so the treatment's must make at least as many, "
            f"not {count}. A category makes one for each level but the first."
        )
    check_treatment_varies(controls)
    # The treatment is its own instrument.
    projection = controls.partial_out(lambda b: side_by_side(b.z, b.w, b.y, b.w, b.v))
    form = joint_form(design, projection, count + 1)
    used = np.eye(measures) if controls.linear else _informative(form)
    fit = fit_endogenous(design, projection, form, used)

    labels, text = list(map(design.endogenous.label, range(measures))), _STRENGTH
    if len(used) < measures:
        labels = [f"combination {number + 1}" for number in range(len(used))]
        reduced = (
            f"The outcome's {measures} proxies reflect only {phrases.counted(len(used), 'hidden cause')}"
        )
        text += f" {reduced}, so they were combined."
    strengths = fit.strengths[1:]
    rows = tuple(zip(labels, strengths.tolist(), strict=True))
    section = Section(
        "proxy_strength", "Strength of the proxies", text, ("outcome proxy", "conditional F"), rows
    )
    ours, theirs = (
        phrases.names(sorted(layout.columns)) for layout in (design.instruments, design.endogenous)
    )
    figure = f"{'least ' * (len(used) > 1)}conditional F = {phrases.f_statistic(strengths.min())}"
    found = Answer(
        key="proxies",
        assumption=_ASSUMPTION,
        verdict="identified",
        evidence=f"The treatment's proxies clearly predict the outcome's ({figure}).",
        estimand="Everyone's, taken to be the same for all.",
        instrument_source=f"none. Proxies for the treatment: {ours}. For the outcome: {theirs}",
        checks={"strength": Diagnostic(text, float(strengths.min()))},
        sections=lambda: (section,),
        **figures(fit, design),
    )
    weak = strengths.min() < WEAK_BELOW or not fit.confidence_set(analysis.options.level).is_bounded
    weakness = f"The treatment's proxies barely predict the outcome's ({figure})." * bool(weak)
    return judged(found, fit, design, weakness, "treatment's proxies")


def _informative(form: JointForm) -> Floats:
    """Combinations of the outcome's proxies, without any that neither the treatment nor its proxies predict.

    Two readings of one confounder differ by pure noise. That confounds nothing, but its coefficient is not
    identified, which would leave the effect's interval unbounded. The strongest combination always stays.
    """
    measures, instruments = len(form.slopes) - 2, len(form.gram)
    root = np.linalg.inv(np.linalg.cholesky((form.explained + form.noise)[2:, 2:]))
    weakest_first = np.linalg.eigh(root @ form.explained[2:, 2:] @ root.T)[1].T @ root
    weakest_first /= np.linalg.norm(weakest_first, axis=1, keepdims=True)
    statistics = np.cumsum(form.least(np.pad(weakest_first, ((0, 0), (2, 0)))[:, None]))
    # As in Cragg and Donald's test of rank.
    null = [
        form.tail(statistics[j - 1], j * (instruments - measures + j)) > _NOISE for j in range(1, measures)
    ]
    dropped = [*null, False].index(False)
    return weakest_first[dropped:][::-1] if dropped else np.eye(measures)


STRATEGY = Strategy(answer, applies)
LINEAR = linear_strategy(applies, _answer, "The proxies are valid given linear controls: proximal 2SLS.")
