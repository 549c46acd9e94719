"""Reading, harmonising and reporting summary statistics."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from civlearn import InputError
from civlearn.cli import main
from civlearn.genetics import tables
from civlearn.genetics.analysis import mendelian

SHARED = Path(__file__).parents[3] / "shared" / "data"
FIGURES = ["beta.exposure", "se.exposure", "beta.outcome", "se.outcome"]
STRAND = str.maketrans("ACGT", "TGCA")


def studies(count=20, seed=0):
    """Two tables in GWAS-SSF's columns, already aligned. The effect is 0.5."""
    rng = np.random.default_rng(seed)
    raises = rng.uniform(0.03, 0.09, count) * rng.choice([-1, 1], count)
    both = pd.DataFrame(
        {
            "chromosome": np.arange(count) % 22 + 1,
            "base_pair_location": np.arange(1, count + 1) * 1_000_000,
            "effect_allele": "A",
            "other_allele": "G",
            "standard_error": 0.004,
            "effect_allele_frequency": 0.2,
            "rsid": [f"rs{number}" for number in range(count)],
        }
    )
    return both.assign(beta=rng.normal(raises, 0.004)), both.assign(beta=rng.normal(0.5 * raises, 0.004))


def one_table(count=20):
    exposure, outcome = studies(count)
    figures = [exposure.beta, exposure.standard_error, outcome.beta, outcome.standard_error]
    return pd.DataFrame({"SNP": exposure.rsid, **dict(zip(FIGURES, figures, strict=True))})


@pytest.fixture(scope="module")
def plain():
    return mendelian(one_table())


def test_swapped_alleles_and_strands_give_the_same_answer(plain):
    exposure, outcome = studies()
    for table in (exposure, outcome):
        table.loc[:7, "other_allele"] = "T"
    swapped, turned = outcome.index % 2 == 0, outcome.index % 4 < 2
    alleles = ["effect_allele", "other_allele"]
    outcome.loc[swapped, alleles] = outcome.loc[swapped, alleles[::-1]].to_numpy()
    outcome.loc[swapped, "beta"] *= -1
    outcome.loc[swapped, "effect_allele_frequency"] = 0.8
    outcome.loc[turned, alleles] = outcome.loc[turned, alleles].map(
        lambda base: base.translate(STRAND).lower()
    )
    result = mendelian(exposure, outcome[::-1])
    assert result.rows == 20 and 0.5 in result.confidence_set
    pd.testing.assert_frame_equal(result.to_frame(), plain.to_frame())


def test_what_cannot_be_used_is_dropped_and_counted():
    exposure, outcome = studies()
    for table in (exposure, outcome):
        table.loc[:1, "other_allele"] = "T"
    outcome.loc[:1, "effect_allele_frequency"] = [0.45, np.nan]
    outcome.loc[2, "other_allele"] = "C"
    outcome.loc[3, "standard_error"] = 0
    extra = [outcome.loc[[5]].assign(effect_allele="C", beta=9.0), outcome.loc[[6]].assign(beta=9.0)]
    result = mendelian(pd.concat([exposure, exposure.loc[[7]]]), pd.concat([outcome.drop(4), *extra]))
    assert set(result.snps) == {f"rs{number}" for number in (5, *range(7, 20))}
    assert result.slopes.y.max() < 1
    for words in (
        "2 SNPs that are palindromic",
        "1 SNP whose alleles",
        "1 SNP without",
        "1 SNP that the outc",
    ):
        assert words in " ".join(result.notes)


@pytest.mark.parametrize("name", ["gwas.tsv.gz", "gwas.parquet"])
def test_a_whole_gwas_is_streamed_selected_and_matched_by_position(name, tmp_path, monkeypatch, plain):
    monkeypatch.setattr(tables, "_STREAMED_BYTES", 0)
    paths = []
    for side, table, nulls in zip("eo", studies(), studies(10_100, seed=1), strict=True):
        whole = pd.concat([table, nulls[20:].assign(beta=0.001, effect_allele_frequency=np.nan)])
        whole = whole.drop(columns="rsid").assign(
            chromosome=("chr" if side == "o" else "") + whole.chromosome.astype(str)
        )
        paths.append(tmp_path / (side + name))
        if name.endswith("parquet"):
            whole.to_parquet(paths[-1])
        else:
            whole.to_csv(paths[-1], sep="\t", index=False, na_rep="#NA")
    result = mendelian(*paths)
    assert result.notes[0] == "Dropped 10,080 SNPs whose p-value is not below 5e-08."
    pd.testing.assert_frame_equal(result.to_frame(), plain.to_frame())


def test_unpruned_snps_are_refused_unless_they_are_clumped(plain):
    exposure, outcome = (
        pd.concat(
            [t, t.assign(rsid=t.rsid + "b", beta=0.9 * t.beta, base_pair_location=t.base_pair_location + 900)]
        )
        for t in studies()
    )
    with pytest.raises(InputError, match="not pruned: 20 of 40 lie within"):
        mendelian(exposure, outcome)
    assert mendelian(exposure, outcome, clump_kb=500).estimate == pytest.approx(plain.estimate)
    with pytest.raises(InputError, match="repeat another's figures"):
        mendelian(pd.concat([one_table()] * 2).drop(columns="SNP"))


def test_odds_ratios_and_own_names(plain):
    table = one_table().rename(columns={"beta.exposure": "ldl"})
    table["odds_ratio.outcome"] = np.exp(table.pop("beta.outcome"))
    assert mendelian(table, columns={"beta.exposure": "LDL"}).estimate == pytest.approx(plain.estimate)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((studies()[0],), {}, "no column beta.exposure"),
        ((studies()[0], studies()[1].drop(columns="other_allele")), {}, "cannot be aligned"),
        ((studies()[0], studies()[1].assign(rsid="x")), {}, "No SNP is left.*20 SNPs that the outcome's"),
        ((one_table().assign(**{"id.outcome": ["a", "b"] * 10}),), {}, "several outcomes"),
        ((one_table().assign(mr_keep=False),), {}, "mr_keep"),
        ((one_table()[:0],), {}, "No SNP is left"),
        ((one_table(),), {"level": 95}, "level"),
        ((one_table(),), {"clump_kb": 10}, "chromosome and position"),
        ((one_table(),), {"columns": {"bta.outcome": "SNP"}}, "Did you mean 'beta.outcome'"),
    ],
)
def test_bad_input_is_refused(arguments, options, message):
    with pytest.raises(InputError, match=message):
        mendelian(*arguments, **options)


def test_one_snp_gives_its_ratio_and_two_that_disagree_are_weak():
    one = mendelian(pd.DataFrame([[0.1, 1e-9, 0.05, 0.01]], columns=FIGURES), level=0.9)
    assert one.interval == pytest.approx((0.5 - 0.164485, 0.5 + 0.164485), abs=1e-5)
    two = mendelian(pd.DataFrame([[0.1, 0.001, 0.05, 0.001], [0.1, 0.001, -0.05, 0.002]], columns=FIGURES))
    assert two.verdict == "weak" and 0.5 in two.confidence_set and -0.5 in two.confidence_set


def test_snps_that_move_nothing_identify_nothing(tmp_path):
    result = mendelian(one_table().assign(**{"se.exposure": 0.1}))
    assert result.verdict == "not_identified" and result.to_dict()["interval"] == [None, None]
    assert "unknown" in result.summary()
    result.report(tmp_path / "page.html")
    assert "do not tell us the effect" in (tmp_path / "page.html").read_text()


def test_the_command_prints_json_and_keeps_names_as_text(tmp_path, capsys, plain):
    table, file, page = one_table(), tmp_path / "snps.csv", tmp_path / "page.html"
    table.loc[0, "SNP"] = "<script>"
    table.to_csv(file, index=False, sep=";", decimal=",")
    assert (
        main(["mendelian", str(file), "--decimal", ",", "--level", "0.8", "--json", "--report", str(page)])
        == 0
    )
    printed = json.loads(capsys.readouterr().out)
    assert printed["estimate"] == pytest.approx(plain.estimate) and len(printed["candidates"]) == 20
    assert plain.interval[0] < printed["interval"][0] < printed["interval"][1] < plain.interval[1]
    html = page.read_text()
    assert "&lt;script&gt;" in html and "<script" not in html and "80% interval" in html and "Funnel" in html
    with pytest.raises(InputError, match="overwrite"):
        mendelian(file).report(file)


def test_ivw_and_egger_are_weighted_regressions():
    table = one_table().assign(**{"se.outcome": np.linspace(0.001, 0.003, 20)})
    x, y = table["beta.exposure"].abs(), table["beta.outcome"] * np.sign(table["beta.exposure"])
    line, covariance = np.polyfit(x, y, 1, w=1 / table["se.outcome"], cov=True)
    result = mendelian(table)
    assert result.to_frame().loc["egger"].iloc[:2].tolist() == pytest.approx(
        [line[0], covariance[0, 0] ** 0.5]
    )
    assert result.diagnostics["egger_intercept"].statistic == pytest.approx(line[1])
    assert result.answers.estimate["ivw"] == pytest.approx(
        np.average(y / x, weights=(x / table["se.outcome"]) ** 2)
    )


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared data")
@pytest.mark.parametrize(
    ("study", "files", "p_threshold"),
    [
        ("twosample_bmi_chd", ["twosample_exposure_raw", "twosample_outcome_raw"], None),
        ("bmi_sbp", ["bmi_sbp"], 5e-8),
        ("bmi_bmi_all", ["bmi_bmi"], None),
    ],
)
def test_outside_values(study, files, p_threshold):
    result = mendelian(*(SHARED / f"mr_{name}.csv.gz" for name in files), p_threshold=p_threshold)
    reference = pd.read_csv(SHARED / "REFERENCE_MR.tsv", sep="\t").set_index("data").loc[study][:4]
    ours = result.answers[1:]
    assert result.rows == reference.snps.iloc[0]
    assert ours.estimate.tolist() == pytest.approx(reference.estimate.tolist(), rel=1e-5)
    assert ours.std_error[:3].tolist() == pytest.approx(reference.se[:3].tolist(), rel=1e-5)
    assert ours.std_error.iloc[3] == pytest.approx(reference.se.iloc[3], rel=0.05)
    if study == "bmi_bmi_all":
        assert 1 in result.confidence_set and np.ptp(result.interval) < 0.1
