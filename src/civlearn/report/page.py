"""The report: one page that needs no other file, script or network."""

import base64
from functools import cache
from typing import Any

import jinja2

from civlearn.errors import printable
from civlearn.output import PathLike, atomic_path
from civlearn.report import grids, notes, wording
from civlearn.result import Findings

_MOST_ROWS = 16  # a longer table shows ten until it is unfolded
_CHECKS = {
    "strength": "Strength of the instrument",
    "overidentification": "Agreement of the instruments",
    "difference": "Gap to the adjusted estimate",
    "overlap": "Overlap",
    "variation": "Variation in the effect",
}


def write_report(result: Findings, path: PathLike) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(page_html(result), encoding="utf-8")


def page_html(result: Findings) -> str:
    # Matplotlib is slow to import, and the notebook's view has no pictures.
    import matplotlib.style

    from civlearn.report.canvas import svg
    from civlearn.report.cards import cards

    applying = {name: check for name, check in result.diagnostics.items() if check.statistic is not None}
    # The page is white whatever style the analyst's own figures have.
    with matplotlib.style.context("default"):
        return _render(
            "page.html.jinja",
            result,
            cards=cards(result),
            picture=lambda figure: "data:image/svg+xml;base64," + base64.b64encode(svg(figure)).decode(),
            stages=grids.stages(result),
            sections=[(section, grids.grid(section.frame(), result)) for section in result.sections],
            most_rows=_MOST_ROWS,
            checks={
                _CHECKS.get(name, name.replace("_", " ").capitalize()): applying[name] for name in applying
            },
        )


def notebook_html(result: Findings) -> str:
    """What the printed summary says, as HTML."""
    facts = wording.stages(result) | wording.columns_used(result) | {"Covariance": result.covariance}
    return _render(
        "notebook.html.jinja", result, facts={label: text for label, text in facts.items() if text}
    )


def _render(template: str, result: Findings, **values: Any) -> str:
    return (
        environment()
        .get_template(template)
        .render(
            result=result,
            wording=wording,
            interval_name=wording.interval_name(result),
            briefs=result.briefs,
            notes=notes.by_kind(result.notes),
            **values,
        )
    )


@cache
def environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("civlearn.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )


def _visible(value: Any) -> Any:
    """Control characters in a name are spelled out. The templates' own markup passes as it is."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
