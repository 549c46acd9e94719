import base64
import html
import json
import math
import os
import re
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import matplotlib
import pytest

import civlearn
from civlearn.deferred import Deferred
from civlearn.errors import printable
from civlearn.report import wording
from civlearn.report.page import page_html
from civlearn.section import Section

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

page = cache(page_html)


def pictures(text):
    return [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r"base64,([^\"]+)", text)]


def lead(result):
    return html.unescape(re.search(r'<div class="lead">(.*?)</div>', page(result), re.DOTALL)[1])


@pytest.mark.parametrize(
    ("fit", "present", "absent"),
    [
        ("named", ["Effects by group", "Overlap", "A direct effect of the instrument"], ["Training loss"]),
        ("found", ["Evidence over the effect", "Each column as the instrument"], ["Training loss"]),
        (
            "not_identified",
            ["An omitted confounder, for the adjusted estimate"],
            ["An omitted cause of the instrument"],
        ),
        ("paper", ["Training loss", "Dose and response", "What S, C and F are made of"], ["Overlap"]),
        ("weak", [], ["Effects by group", "A direct effect of the instrument"]),
        ("bare", ["A direct effect of the instrument"], ["Effects by group"]),
        ("wide", ["Each column as the instrument"], ["Evidence over the effect"]),
    ],
)
def test_every_kind_of_fit_has_a_self_contained_page(request, fit, present, absent):
    result = request.getfixturevalue(fit)
    text = page(result)
    titles = re.findall("<h3>(.*)</h3>", text)
    assert set(present) <= set(titles) and not set(absent) & set(titles)
    assert len(pictures(text)) == len(titles) + 1  # the answers by assumption have no title of their own
    assert not re.search(r'<script|<link|href=|url\(|@import|src="(?!data:)|\bnan\b(?![^<]*>)', text)
    assert len(text) < 400_000
    order = [html.unescape(text).index(part) for part in (result.assumption, "<img", "civlearn.estimate(")]
    assert order == sorted(order)


def test_an_identified_effect_leads_with_its_number(named):
    assert f'"headline">{wording.number(named.estimate)} ' in lead(named)
    assert wording.interval(named.interval) in lead(named)


def test_an_unidentified_effect_leads_with_no_number(not_identified):
    assert "not identified" in lead(not_identified)
    assert not re.search(r"\d", lead(not_identified))


def test_an_unbounded_or_unchecked_effect_leads_with_that(weak, paper):
    assert '"headline">These data do not bound the effect' in lead(weak)
    assert '"headline">This estimate has not been checked' in lead(paper)


def test_names_and_values_stay_text(odd):
    for text in (page(odd), odd._repr_html_()):
        assert not re.search("<script|<b>|<i>|<yes>|\x07", text)
        assert odd.treatment.name in html.unescape(text)
    assert all(printable(name) in html.unescape(page(odd)) for name in odd.covariates)
    drawn = {text for picture in pictures(page(odd)) for text in picture.itertext()}
    assert {r"$\frac{$ and $x^$", r"<i>$\high$</i>", "_low"} <= drawn


def test_the_call_and_the_command_are_shown(bare):
    result = replace(
        bare, call=replace(bare.call, command="civlearn estimate 'a<b.csv'"), notes=("Dropped <3.",)
    )
    text = html.unescape(page_html(result))
    assert wording.reproducing_call(result) in text
    assert result.call.command in text and "Dropped <3." in text


def test_a_loaded_model_gives_the_same_page_in_any_style(found, tmp_path):
    found.save(tmp_path / "model")
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        civlearn.load(tmp_path / "model").report(tmp_path / "page.html")
        assert matplotlib.rcParams["figure.facecolor"] == "black"
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == page(found)


def test_an_interrupted_report_leaves_the_old_file(named, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    path = tmp_path / "page.html"
    path.write_text("old")
    result = replace(named, parts=replace(named.parts, candidates=Deferred(interrupt)))
    with pytest.raises(KeyboardInterrupt):
        result.report(path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


MEASURE = """<script>onload = () => {
  const measured = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
    page.querySelectorAll("details").forEach(details => details.open = true);
    return {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      drawn: [...page.images].filter(image => image.naturalWidth > 0).length,
      scripts: page.scripts.length,
      heading: page.querySelector("h1").textContent,
    };
  });
  document.body.textContent = JSON.stringify(measured);
}</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
def test_in_a_browser_every_picture_draws_and_nothing_overflows(odd, not_identified, wide, tmp_path):
    # Frames set the width, since a headless window cannot be as narrow as a phone.
    cases = [(result, width) for result in (odd, not_identified, wide) for width in (340, 1280)]
    frames = (
        f'<iframe width="{width}" srcdoc="{html.escape(page(result))}"></iframe>' for result, width in cases
    )
    harness = tmp_path / "harness.html"
    harness.write_text(f'<!DOCTYPE html><meta charset="utf-8">{MEASURE}{"".join(frames)}', encoding="utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *(
            "--disable-background-networking",
            "--disable-component-update",
            f"--user-data-dir={tmp_path / 'profile'}",
        ),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    command = ["chromium", *flags, "--dump-dom", harness.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    assert json.loads(html.unescape(re.search("<body>(.*)</body>", dom)[1])) == [
        {
            "overflow": 0,
            "drawn": page(result).count("<img"),
            "scripts": 0,
            "heading": f"Effect of {result.treatment.name} on {result.outcome.name}",
        }
        for result, _ in cases
    ]


def test_agreement_that_identifies_nothing_is_drawn_but_not_called_an_estimate(found):
    text = page_html(replace(found, verdict="not_identified"))
    assert "Its peak is not an estimate" in text and "too thin" not in text


def test_a_section_is_shown_whatever_its_columns(bare):
    columns = "term", "share_of_rows", "low", "high", "p_value", "rows", "unused"
    section = Section(
        "new", "A <new> table", "Read it.", columns, (("a", 0.25, -1.0, 2.0, 1e-9, 1200, math.nan),)
    )
    text = page_html(replace(bare, level=0.9, parts=replace(bare.parts, sections=Deferred.of((section,)))))
    table = text[text.index("A &lt;new&gt; table") :].split("</table>")[0]
    assert re.findall(r"<t[hd]\b[^>]*>([^<]+)", table) == [
        *("Share of rows", "90% interval", "p-value", "Rows"),
        *("a", "0.25", "-1 to 2", "below 0.001", "1,200"),
    ]
