"""The report: one page that needs no other file, script or network."""

import base64
import math
from functools import cache
from typing import Any

import jinja2

from civlearn.errors import printable
from civlearn.output import PathLike, atomic_path
from civlearn.report import tables, wording
from civlearn.result import Findings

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
    from civlearn.report.cards import sections

    # The page is white whatever style the analyst's own figures have.
    with matplotlib.style.context("default"):
        return _render(
            "page.html.jinja",
            result,
            sections=sections(result),
            picture=lambda figure: "data:image/svg+xml;base64," + base64.b64encode(svg(figure)).decode(),
            checks={_CHECKS.get(name, name): check for name, check in result.diagnostics.items()},
        )


def notebook_html(result: Findings) -> str:
    """The page's opening and the table of estimates. It computes nothing that the fit has put off."""
    return _render("notebook.html.jinja", result)


def _render(template: str, result: Findings, **values: Any) -> str:
    bounded = math.isfinite(result.interval[1] - result.interval[0])
    shared = {"result": result, "bounded": bounded, "wording": wording, "tables": tables}
    return _environment().get_template(template).render(**shared, **values)


@cache
def _environment() -> jinja2.Environment:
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
