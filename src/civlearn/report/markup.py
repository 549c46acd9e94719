"""Tables in Markdown, LaTeX and HTML, in which every cell stays text."""

import html
import re
from collections.abc import Sequence

from civlearn.errors import printable

Cells = Sequence[str]

# An underscore inside a word means nothing in Markdown, so most column names stay as they are.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")

_LATEX = str.maketrans(
    {
        **{letter: "\\" + letter for letter in "&%$#_{}"},
        # Braces keep these from joining a neighbour, as in the dash -- or the optional argument of \\[.
        **{letter: f"{{{letter}}}" for letter in "[]*"},
        "-": "-{}",
        "`": r"\textasciigrave{}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
    }
)


# About how many characters fit across a page, in each size of type.
_LATEX_SIZES = {68: r"\normalsize", 76: r"\small", 88: r"\footnotesize"}


class Words(str):
    """A cell that holds no figure, so that a hyphen in it is no minus sign."""


class Opening(str):
    """The label of a row that opens a panel. LaTeX draws a rule above it."""


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def markdown_table(title: str, header: Cells, rows: Sequence[Cells], notes: Cells = ()) -> str:
    lines = [f"| {' | '.join(map(markdown_text, row))} |" for row in (header, *rows)]
    lines.insert(1, "|" + "---|" * len(header))
    listed = "\n".join(f"- {markdown_text(note)}" for note in notes)
    return "\n\n".join(filter(None, [f"**{markdown_text(title.strip())}**", "\n".join(lines), listed]))


def latex_text(text: str) -> str:
    return printable(text).translate(_LATEX)


def latex_table(title: str, header: Cells, rows: Sequence[Cells], notes: Cells = ()) -> str:
    """A float that needs no package. After the first column, the cells of `rows` are figures."""
    body = [[latex_text(label), *map(_latex_figures, figures)] for label, *figures in rows]
    heading, *lines = (" & ".join(cells) + r" \\" for cells in ([*map(latex_text, header)], *body))
    lines = [r"\hline " * isinstance(row[0], Opening) + line for row, line in zip(rows, lines, strict=True)]
    width = sum(max(map(len, column)) + 2 for column in zip(header, *rows, strict=True))
    size = next((size for fits, size in _LATEX_SIZES.items() if width <= fits), r"\scriptsize")
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(title)}}}\smallskip",
            rf"\makebox[\linewidth]{{{size}",  # a table that is still too wide spreads into both margins
            rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}",
            *(r"\hline", heading, r"\hline", *lines, r"\hline"),
            r"\end{tabular}}",
            r"\par\smallskip\footnotesize\raggedright",
            *(rf"{latex_text(note)}\par" for note in notes),
            r"\end{table}",
        ]
    )


def _latex_figures(text: str) -> str:
    if isinstance(text, Words):
        return latex_text(text)
    signed = latex_text(text).replace("-{}", "$-$")
    return re.sub(r"\binf\b", r"$\\infty$", signed).replace("$$", "")


def html_table(title: str, header: Cells, rows: Sequence[Cells], notes: Cells = ()) -> str:
    """A bare table, which takes the style of the page that holds it."""

    def tagged(tag: str, *texts: str) -> str:
        return "".join(f"<{tag}>{html.escape(printable(text))}</{tag.split()[0]}>" for text in texts)

    heading = tagged('th scope="col"', *header)
    body = (
        "<tr>" + tagged('th scope="row"', label) + tagged("td", *cells) + "</tr>" for label, *cells in rows
    )
    footer = tagged(f'td colspan="{len(header)}"', " ".join(notes))
    return "\n".join(
        [
            # These classes keep a notebook's MathJax from reading dollar signs in names as formulas.
            '<table class="tex2jax_ignore mathjax_ignore">',
            tagged("caption", title),
            f"<thead><tr>{heading}</tr></thead>",
            *("<tbody>", *body, "</tbody>"),
            f"<tfoot><tr>{footer}</tr></tfoot>",
            "</table>",
        ]
    )
