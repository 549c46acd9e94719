"""Published studies whose instrument is known, as `published.toml` defines them."""

import tomllib
from dataclasses import dataclass
from importlib import import_module, resources
from pathlib import Path

import pandas as pd

from civlearn.errors import InputError
from civlearn.output import PathLike


@dataclass(frozen=True)
class Published:
    name: str
    credit: str
    table: str
    treatment: str
    outcome: str
    instruments: tuple[str, ...]
    covariates: tuple[str, ...]
    categorical: tuple[str, ...] = ()
    derive: tuple[str, ...] = ()
    rows: str = ""
    randomised: bool = False  # the instrument was assigned by lot
    held_out: bool = False

    def load(self, folder: PathLike | None) -> pd.DataFrame:
        """The complete rows of the columns in use; or an `InputError` that says what is not at hand."""
        data = _read(self.table, folder)
        for line in self.derive:
            data = data.eval(line, engine="python")
        if self.rows:
            data = data.query(self.rows, engine="python")
        used = data[[self.treatment, self.outcome, *self.instruments, *self.covariates]].dropna()
        return used.astype(dict.fromkeys(self.categorical, "category"))


def published_studies() -> dict[str, Published]:
    text = resources.files("civlearn.benchmarks").joinpath("published.toml").read_text(encoding="utf-8")
    studies = {}
    for name, fields in tomllib.loads(text).items():
        for key in ("instruments", "covariates", "categorical"):
            fields[key] = tuple(fields.get(key, "").split())
        studies[name] = Published(name, **fields | {"derive": tuple(fields.get("derive", ()))})
    return studies


def _read(table: str, folder: PathLike | None) -> pd.DataFrame:
    source, *place = table.split("/")
    if source == "file":
        found = [] if folder is None else sorted(Path(folder).expanduser().glob(f"{place[0]}.csv*"))
        if not found:
            raise InputError(f"It needs {place[0]}.csv in the folder that --data names.")
        return pd.read_csv(found[0])
    try:
        if source == "linearmodels":
            return import_module(f"linearmodels.datasets.{place[0]}").load()
        return import_module(source).data(*place)
    except ModuleNotFoundError as error:
        raise InputError(f"It needs the package {source}.") from error
