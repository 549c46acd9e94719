"""A table read a partition at a time gives the answers that it gives in memory."""

import json
import os
import signal

import numpy as np
import pandas as pd
import pytest
from interface import study
from interface.study import figures
from numpy.testing import assert_allclose

import civlearn
from civlearn import InputError
from civlearn.cli import main
from civlearn.design.large import parts

ROWS = 3_000
RNG = np.random.default_rng(0)
TABLE = study.table(ROWS).assign(
    town=RNG.choice([f"t{k}" for k in range(80)], ROWS), k=RNG.uniform(0.5, 2, ROWS), z2=RNG.normal(size=ROWS)
)
TABLE["dose"] = TABLE["z2"] + TABLE["z"] + RNG.normal(size=ROWS)
TABLE["arm"] = np.where(TABLE["w"], "drug", "placebo")
TABLE["income"] = (TABLE["z2"] + RNG.normal(size=ROWS)).mask(RNG.random(ROWS) < 0.1 + 0.4 * (TABLE["y"] > 3))
TABLE.loc[:1_100, "region"] = "north"  # so that the first partition lacks two levels
TABLE.loc[2_000:, "region"] = TABLE["region"].str.upper()
TABLE.loc[1_100:1_200, "y"] = np.nan  # and the second has no usable row
TABLE["wave"] = np.r_[9, RNG.integers(0, 4, ROWS - 1)]  # with one row alone
NAMED = {"treatment": "w", "outcome": "y", "instruments": "z", "covariates": ["age", "region"]}


@pytest.fixture
def _as_on_workers(monkeypatch):
    """Each pass is pickled, so it has no way back to the table or to what is worked out later."""
    cloudpickle, run = pytest.importorskip("cloudpickle"), parts._Parquet.map
    monkeypatch.setattr(
        parts._Parquet,
        "map",
        lambda self, work, *rest: run(self, cloudpickle.loads(cloudpickle.dumps(work)), *rest),
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "table.parquet"
    path.mkdir()
    for number, span in enumerate(
        [slice(1_100), slice(1_100, 1_200), slice(1_200, 2_000), slice(2_000, None)]
    ):
        TABLE[span].to_parquet(path / f"part-{number}.parquet", index=False)
    return path


@pytest.mark.parametrize(
    "options",
    [
        {"method": "linear", "cluster": "town", "weights": "k"},
        {"method": "ujive", "instruments": ["z", "z2"], "treatment": "dose"},
        {"treatment": "arm", "covariates": ["age", "income"]},
        {"instruments": ["z", "z2", "arm"], "covariates": "age", "treatment": "dose", "cluster": "town"},
        {"instruments": None, "covariates": ["age", "z", "z2"], "method": "search", "weights": "k"},
        {"method": "linear", "absorb": ["town", "wave"], "cluster": "town", "weights": "k"},
        {"covariates": ["age", "town"], "instruments": ["z", "z2"], "method": "ujive", "absorb": "wave"},
        {"covariates": ["age", "town"], "cluster": "town"},
        {"instruments": ["z", "z2", "dose"], "absorb": "wave", "cluster": "town", "weights": "k"},
    ],
    ids=[
        "linear",
        "ujive",
        "gaps",
        "several instruments",
        "nothing named",
        "absorb",
        "leverage",
        "large category",
        "effects across clusters",
    ],
)
@pytest.mark.usefixtures("_as_on_workers")
def test_the_answers_are_those_in_memory(folder, options):
    streamed = civlearn.estimate(folder, **NAMED | options, scheduler="threads")
    loaded = civlearn.estimate(TABLE, **NAMED | options)
    assert_allclose(figures(streamed), figures(loaded), rtol=1e-6)
    assert (streamed.rows, streamed.clusters, streamed.notes) == (loaded.rows, loaded.clusters, loaded.notes)
    assert_allclose(streamed.effect(TABLE), loaded.effect(TABLE), rtol=1e-5)


@pytest.mark.parametrize("by", ["sex", "age"])
@pytest.mark.usefixtures("_as_on_workers")
def test_interactions_with_a_category_are_those_in_memory(tmp_path, by):
    rng = np.random.default_rng(0)
    site, (age, hidden, push, noise) = rng.integers(20, size=ROWS), rng.normal(size=(4, ROWS))
    table = pd.DataFrame(
        {"site": np.char.add("s", site.astype(str)), "sex": rng.choice([-1, 1], ROWS), "age": age}
    )
    risk = rng.normal(size=20)[site] * table[by]
    table = table.assign(z=risk + push, w=risk + push + hidden, y=2 * risk + push + 2 * hidden + noise)
    table.to_parquet(tmp_path / "table.parquet", row_group_size=1_000)
    streamed = civlearn.estimate(tmp_path / "table.parquet", "w", "y", instruments="z", scheduler="threads")
    assert_allclose(
        figures(streamed), figures(civlearn.estimate(table, "w", "y", instruments="z")), rtol=1e-5
    )
    assert streamed.estimate == pytest.approx(1, abs=0.08)


def test_a_large_table_is_streamed_unasked_and_its_subsets_are_the_same(folder, monkeypatch):
    from civlearn.design.large.prepare import prepare_parts
    from civlearn.design.prepare import prepare
    from civlearn.design.roles import assign_roles
    from civlearn.options import Options

    assert parts.open_parts(folder) is None
    monkeypatch.setattr(parts, "LARGEST_LOADED", 1_000)
    opened, roles = parts.open_parts(folder), assign_roles(TABLE, **NAMED, cluster="town", weights="k")
    streamed = prepare_parts(opened, opened.glimpse(), roles, None, None, Options(), {}).subset(500)
    loaded = prepare(TABLE, roles).subset(500)
    for part in (
        lambda s: s.x,
        lambda s: s.y,
        lambda s: s.numbers,
        lambda s: s.rows.weights,
        lambda s: s.rows.cluster,
    ):
        assert_allclose(part(streamed), part(loaded), atol=1e-9)


@pytest.mark.usefixtures("_as_on_workers")
def test_the_command_prints_and_saves_a_formulas_fit(folder, tmp_path, capsys):
    formula, model = "y ~ poly(age, 2) + region | w ~ z", tmp_path / "model.civ"
    words = ["estimate", str(folder), "--formula", formula, "--cluster", "town", "--scheduler", "threads"]
    assert main([*words, "--save", str(model), "--json"]) == 0
    loaded = civlearn.estimate(TABLE, formula=formula, cluster="town")
    assert_allclose(json.loads(capsys.readouterr().out)["estimate"], loaded.estimate, rtol=1e-6)
    saved = civlearn.load(model)
    assert_allclose(saved.effect(TABLE), loaded.effect(TABLE), rtol=1e-5)
    assert saved.summary() == loaded.summary()


@pytest.mark.parametrize(
    "options",
    [{"absorb": "k"}, {"cluster": ["town", "arm"]}, {"method": "deepiv"}],
    ids=lambda o: next(iter(o)),
)
def test_what_needs_memory_is_refused(folder, options):
    with pytest.raises(InputError, match="needs all the rows in memory"):
        civlearn.estimate(folder, **NAMED | options, scheduler="threads")


def test_a_scheduler_is_not_ignored(folder):
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="Parquet file or folder, or on a Dask frame"):
        civlearn.estimate(TABLE, **NAMED, scheduler="threads")
    with pytest.raises(InputError, match="must be a Dask client"):
        civlearn.estimate(folder, **NAMED, scheduler="thread")


def test_a_cluster_that_loses_a_worker_gives_the_same_answer(folder, tmp_path):
    distributed = pytest.importorskip("distributed")
    import dask.dataframe

    options = NAMED | {"method": "linear", "cluster": "town"}
    expected = figures(civlearn.estimate(folder, **options, scheduler="threads"))
    mark, main_process = tmp_path / "killed", os.getpid()

    def die_once(frame: pd.DataFrame) -> pd.DataFrame:
        if os.getpid() != main_process and len(frame) == 800 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return frame

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster):
        frame = dask.dataframe.read_parquet(folder)
        result = civlearn.estimate(frame.map_partitions(die_once, meta=frame._meta), **options)
        assert mark.exists()
        assert_allclose(figures(result), expected, rtol=1e-12)
        by_address = civlearn.estimate(folder, **options, scheduler=cluster.scheduler_address)
        assert_allclose(figures(by_address), expected, rtol=1e-12)
