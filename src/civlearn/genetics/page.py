"""The report of a Mendelian randomisation: one page that needs no other file, script or network."""

import base64
from importlib.resources import files

import matplotlib.style

from civlearn import __version__, phrases
from civlearn.genetics import plots, text
from civlearn.genetics.findings import MendelianResult
from civlearn.report import wording
from civlearn.report.canvas import svg
from civlearn.report.page import environment

_PLOTS = {
    "Scatter plot": (
        plots.scatter,
        "Each SNP, for the allele that raises the exposure. Valid SNPs lie along a line through the origin, "
        "whose slope is the effect. A doubted SNP is more likely invalid than valid.",
    ),
    "Funnel plot": (
        plots.funnel,
        "Precise SNPs are at the top. A lopsided funnel is a sign of directional pleiotropy. SNPs with under "
        "a third of the median precision are not drawn.",
    ),
    "The estimators": (plots.forest, "Each estimate with its interval."),
}


def page_html(result: MendelianResult) -> str:
    # The page is white whatever style the analyst's own figures have.
    with matplotlib.style.context("default"):
        pictures = {
            title: (base64.b64encode(svg(draw(result))).decode(), caption)
            for title, (draw, caption) in _PLOTS.items()
        }
    snps = [
        (name, wording.cell(effect), phrases.interval((low, high)), phrases.f_statistic(f), _chance(valid))
        for name, effect, low, high, f, valid, *_ in result.candidates.itertuples()
    ]
    template = environment().from_string(files(__package__).joinpath("page.html.jinja").read_text("utf-8"))
    return template.render(
        result=result, text=text, wording=wording, pictures=pictures, snps=snps, version=__version__
    )


def _chance(value: float) -> str:
    return f"{value:.0%}" if value >= 0 else ""
