import math
import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from civlearn.errors import printable
from civlearn.report.markup import latex_text, markdown_table

markup = st.text('\\`*_[]()<>|&~$#%^{}!-"; \na1é年', min_size=1, max_size=12)


def test_the_frame_holds_the_three_estimates(named):
    frame = named.to_frame()
    assert list(frame["estimate"]) == [named.estimate, named.adjusted.estimate, named.raw.estimate]
    assert tuple(frame.loc["effect", ["low", "high"]]) == named.interval
    assert frame.loc["effect", "verdict"] == "identified"


def test_an_unidentified_effect_is_exported_without_a_number(not_identified):
    frame = not_identified.to_frame()
    assert math.isnan(frame.loc["effect", "estimate"])
    assert frame.loc["adjusted", "estimate"] == not_identified.estimate
    assert "| Effect (not identified) |  |  | unbounded |" in not_identified.to_markdown()
    assert r"Effect (not identified) &  &  & unbounded \\" in not_identified.to_latex()


def test_pieces_are_exported_as_pieces(in_pieces):
    assert in_pieces.to_frame().loc["effect", "pieces"] == in_pieces.confidence_set
    assert "-inf to -3, or 5 to inf" in in_pieces.to_markdown()
    assert r"$-\infty$ to $-$3, or 5 to $\infty$" in in_pieces.to_latex()


def test_names_stay_text_in_latex(odd):
    assert r"\textbackslash{}input\{x\} \#pay\_\$" in odd.to_latex()
    assert r"\input" not in odd.to_latex()


@settings(derandomize=True, max_examples=150, deadline=None)
@given(markup)
def test_markdown_gives_any_cell_back(text):
    tokens = (
        MarkdownIt().enable(["table", "strikethrough"]).parse(markdown_table("t", ["a", "b"], [[text, "1"]]))
    )
    first, second = [token.children for token in tokens if token.type == "inline"][-2:]
    assert {child.type for child in first} <= {"text"}
    assert "".join(child.content for child in first) == printable(text).strip()
    assert second[0].content == "1"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(markup)
def test_latex_keeps_no_special_character(text):
    harmless = r"\\[&%$#_{}]|\\text[a-z]+\{(\\char34)?\}|\{[\[\]*]?\}"
    assert not re.search(r"[\\&%$#_{}~^<>|\n]", re.sub(harmless, "", latex_text(text)))
