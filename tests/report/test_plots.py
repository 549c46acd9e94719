import io
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from civlearn import InputError, plots
from civlearn.report.canvas import panels, short
from civlearn.report.forest import Line, draw_forest


def marked(axes, marker):
    return [tuple(line.get_xydata()[0]) for line in axes.lines if line.get_marker() == marker]


def labels(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def test_estimates_are_drawn_where_they_are(named):
    (axes,) = plots.plot_estimates(named).axes
    assert marked(axes, "o") == [(named.estimate, 0), (named.adjusted.estimate, 1), (named.raw.estimate, 2)]
    assert [x for x, row in marked(axes, "|") if row == 0] == list(named.interval)


def test_each_answer_is_drawn_where_it_is(named):
    (axes,) = plots.plot_answers(named).axes
    rows = list(enumerate(named.answer_rows))
    estimates = [(row.estimate, place) for place, row in rows if not math.isnan(row.estimate)]
    assert marked(axes, "o") == [*estimates, (named.raw.estimate, len(rows))]
    assert len(labels(axes)) == len(rows) + 1


def test_an_unidentified_effect_has_no_dot_and_no_ends(not_identified):
    (axes,) = plots.plot_estimates(not_identified).axes
    left, right = axes.get_xlim()
    assert [row for _, row in marked(axes, "o")] == [1, 2]
    assert (marked(axes, "<"), marked(axes, ">")) == ([(left, 0)], [(right, 0)])


def test_a_set_in_pieces_keeps_its_gap(in_pieces):
    (axes,) = plots.plot_estimates(in_pieces).axes
    left, right = axes.get_xlim()
    dashed = [tuple(line.get_xdata()) for line in axes.lines if line.get_linestyle() == "--"]
    assert dashed == [(left, -3), (5, right)]
    assert left < -3 and right > 9


def test_a_vast_interval_does_not_flatten_the_others():
    _, (axes,) = panels(2)
    lines = [Line("", x, ((x - reach, x + reach),), "k") for x, reach in ((1, 1), (2, 1), (1e4, 1e6))]
    draw_forest(axes, lines)
    assert np.ptp(axes.get_xlim()) < 15
    assert len(marked(axes, "<")) == len(marked(axes, ">")) == 1


def test_evidence_peaks_at_the_estimate(found):
    effects, density = plots.plot_evidence(found).axes[1].lines[0].get_data()
    assert found.interval[0] < effects[density.argmax()] < found.interval[1]


def test_groups_default_to_the_covariate_that_drives_the_effect(named):
    figure = plots.plot_groups(named)
    effects = [x for x, _ in marked(figure.axes[0], "o")]
    assert figure.get_supxlabel() == "effect on y, by x0"
    assert effects == list(named.effect_by("x0")["effect"])
    assert effects[-1] > effects[0] + 1
    assert plots.plot_groups(named, "x2").get_supxlabel() == "effect on y, by x2"


def test_the_instrument_leads_among_many_columns(wide):
    for plot in (plots.plot_makeup, plots.plot_candidates):
        shown = labels(plot(wide).axes[0])
        assert len(shown) == 12
        assert "z" in shown[:2]


@pytest.mark.parametrize(
    "plot", [plots.plot_sensitivity, plots.plot_adjusted_sensitivity, plots.plot_direct_effect]
)
def test_the_band_reaches_zero_where_the_result_is_overturned(named, plot):
    (axes,) = plot(named).axes
    (tipping,) = (line.get_xdata()[0] for line in axes.lines if line.get_label() == "overturned")
    band = axes.collections[0].get_paths()[0]
    assert band.contains_point((1.05 * tipping, 0))
    assert not band.contains_point((0.95 * tipping, 0))


@pytest.mark.parametrize(
    ("fit", "plot", "why"),
    [
        ("named", plots.plot_evidence, "from a search"),
        ("named", plots.plot_loss, "did not use the DVAE"),
        ("named", plots.plot_dose_response, "only two values"),
        ("bare", plots.plot_groups, "no covariates"),
        ("bare", plots.plot_drivers, "no covariates"),
        ("bare", plots.plot_makeup, "no covariates"),
        ("bare", plots.plot_candidates, "only one column"),
        ("weak", plots.plot_sensitivity, "unbounded"),
        ("not_identified", plots.plot_direct_effect, "No column serves"),
        ("paper", plots.plot_evidence, "from a search"),
        ("paper", plots.plot_overlap, "no propensity"),
    ],
)
def test_a_plot_that_does_not_apply_says_why(request, fit, plot, why):
    with pytest.raises(InputError, match=why):
        plot(request.getfixturevalue(fit))


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("plot", [plots.plot_candidates, plots.plot_groups, plots.plot_overlap])
def test_names_are_not_formulas_when_the_user_saves_a_figure(odd, plot):
    plot(odd).savefig(io.BytesIO(), format="png", dpi=40)  # each name is a syntax error as a formula


def test_a_figure_shows_in_a_notebook(named):
    assert plots.plot_estimates(named)._repr_png_().startswith(b"\x89PNG")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(max_size=80))
def test_a_label_is_short_and_printable(text):
    assert cell_len(short(text)) <= 20
    assert short(text).isprintable()


ends = st.floats(-1e9, 1e9).map(lambda x: round(x, 3)) | st.sampled_from([-math.inf, math.inf])


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.tuples(ends, ends, ends).map(sorted), min_size=1, max_size=4))
def test_any_forest_has_a_finite_window(rows):
    _, (axes,) = panels(2)
    draw_forest(axes, [Line("", middle, ((low, high),), "k") for low, middle, high in rows])
    left, right = axes.get_xlim()
    assert -math.inf < left < right < math.inf
