import functools
import hashlib
import http.server
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs
import pytest

from civlearn import InputError
from civlearn.datasets import real as datasets
from civlearn.datasets.sources import Source, fingerprint, obtain

SHARED = Path(__file__).parents[3] / "shared"
TEXT = b"a,b\n1,2\n3,4\n"
TABLE = pd.DataFrame({"a": [1, 3], "b": [2, 4]})


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A folder served on loopback, which replaces every real address, and an empty cache."""
    root = tmp_path / "site"
    root.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for name in ("_CATTANEO", "_RHC"):
            real = getattr(datasets, name)
            monkeypatch.setattr(datasets, name, replace(real, url=f"{url}/{real.file_names[0]}"))
        monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("CIVLEARN_DATA", raising=False)
        yield root, url
        server.shutdown()


@pytest.fixture(params=[None, hashlib.sha256(TEXT).hexdigest()], ids=["values pinned", "bytes pinned"])
def source(request, site):
    return Source(
        f"{site[1]}/t.csv", ("t.csv",), lambda raw: raw[["a", "b"]], fingerprint(TABLE), request.param
    )


def linear_effect(study):
    controls = study.data[study.covariates].assign(one=1)
    instruments = np.c_[study.data[study.instruments or [study.treatment]], controls]
    regressors = np.c_[study.data[study.treatment], controls]
    return np.linalg.solve(instruments.T @ regressors, instruments.T @ study.data[study.outcome])[0]


def test_a_download_is_cached(site, source):
    (site[0] / "t.csv").write_bytes(TEXT)
    pd.testing.assert_frame_equal(obtain(source, None), TABLE)
    (site[0] / "t.csv").unlink()
    pd.testing.assert_frame_equal(obtain(source, None), TABLE)


@pytest.mark.parametrize("wrong", [b"a,b\n1,2\n3,5\n", b"<html>\nSign in\n</html>"])
def test_a_wrong_download_is_refused_and_not_kept(site, source, tmp_path, wrong):
    (site[0] / "t.csv").write_bytes(wrong)
    with pytest.raises(InputError, match="download"):
        obtain(source, None)
    assert not list((tmp_path / "cache" / "datasets").iterdir())


def test_a_failed_download_names_the_way_out():
    with pytest.raises(InputError, match=r"rhc\.csv.*CIVLEARN_DATA"):
        datasets.rhc()


def test_a_folder_stands_in_and_is_verified(source, tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_bytes(TEXT.replace(b"\n", b"\r\n"))
    pd.testing.assert_frame_equal(obtain(source, tmp_path), TABLE)
    monkeypatch.setenv("CIVLEARN_DATA", str(tmp_path))
    pd.testing.assert_frame_equal(obtain(source, None), TABLE)
    (tmp_path / "t.csv").write_bytes(TEXT[:-4])
    with pytest.raises(InputError, match="differ"):
        obtain(source, None)
    assert (tmp_path / "t.csv").exists()
    with pytest.raises(InputError, match="does not exist"):
        obtain(source, tmp_path / "absent")


def test_schooling_gives_cards_estimate():
    study = datasets.load("Schooling")
    assert len(study.data) == 3010
    assert np.linalg.matrix_rank(study.data.assign(one=1)) == study.data.shape[1] + 1
    assert linear_effect(study) == pytest.approx(0.131504, abs=1e-6)


def test_cattaneo_from_its_package_and_from_a_download(site, monkeypatch):
    pytest.importorskip("statsmodels")
    study = datasets.cattaneo()
    assert study.data[study.treatment].value_counts().tolist() == [3778, 864]
    assert linear_effect(study) == pytest.approx(-226.666, abs=1e-3)

    labels = {"mbsmoke": {0: "Nonsmoker", 1: "Smoker"}}
    study.data.to_stata(site[0] / "cattaneo2.dta", write_index=False, value_labels=labels)
    monkeypatch.setattr(datasets, "_CATTANEO", replace(datasets._CATTANEO, packaged="not_installed/a.csv"))
    pd.testing.assert_frame_equal(datasets.cattaneo().data, study.data)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'cattaneo'"):
        datasets.load("cataneo")


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the real files")
def test_the_real_files(site):
    (site[0] / "rhc.csv").write_bytes((SHARED / "data" / "rhc.csv").read_bytes())
    expected = pd.read_csv(SHARED / "data" / "rhc_loh_2707.csv")
    for study in datasets.rhc(), datasets.load("rhc", SHARED / "data"):
        pd.testing.assert_frame_equal(study.data, expected, check_exact=True)
        assert len(study.covariates) == 72
    assert datasets.cattaneo(SHARED / "data").data.equals(datasets.cattaneo(SHARED / "formats").data)
