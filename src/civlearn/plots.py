"""Each picture of the report, as a function from a result to a Matplotlib figure.

A plot that does not apply to a result raises `InputError`, which says why.
"""

from civlearn.report.plots_answer import plot_answers, plot_candidates, plot_estimates, plot_evidence
from civlearn.report.plots_effects import plot_dose_response, plot_drivers, plot_groups
from civlearn.report.plots_fit import plot_loss, plot_makeup, plot_overlap
from civlearn.report.plots_sensitivity import plot_adjusted_sensitivity, plot_direct_effect, plot_sensitivity

__all__ = [
    "plot_adjusted_sensitivity",
    "plot_answers",
    "plot_candidates",
    "plot_direct_effect",
    "plot_dose_response",
    "plot_drivers",
    "plot_estimates",
    "plot_evidence",
    "plot_groups",
    "plot_loss",
    "plot_makeup",
    "plot_overlap",
    "plot_sensitivity",
]
