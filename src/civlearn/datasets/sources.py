"""Get a published table from a local folder, an installed package or a verified, cached download."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import platformdirs

from civlearn.errors import InputError
from civlearn.io.read import read
from civlearn.output import PathLike


@dataclass(frozen=True)
class Source:
    """Where copies of a table are kept, and how to tell that a copy is the right one."""

    url: str
    file_names: tuple[str, ...]  # as a local folder may hold it; the first is the download's
    prepare: Callable[[pd.DataFrame], pd.DataFrame]
    fingerprint: str  # of the prepared table
    file_sha256: str | None = None
    packaged: str | None = None  # "package/path/inside/it"


def fingerprint(table: pd.DataFrame) -> str:
    """A checksum of the values, so that it is the same for a CSV and a Stata copy."""
    return hashlib.sha256(table.to_numpy("<f8").tobytes()).hexdigest()


def obtain(source: Source, folder: PathLike | None) -> pd.DataFrame:
    """The prepared table, from the first place that has a copy."""
    path = _in_folder(source, folder) or _in_package(source)
    if path is not None:
        return _verified(source, path)
    path = _download(source)
    try:
        return _verified(source, path)
    except InputError as error:
        path.unlink()
        raise InputError(f"The download from {source.url} was discarded. {error}") from error


def _in_folder(source: Source, folder: PathLike | None) -> Path | None:
    folder = folder or os.environ.get("CIVLEARN_DATA")
    if not folder:
        return None
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise InputError(f"The data folder {folder} does not exist.")
    return next((root / name for name in source.file_names if (root / name).is_file()), None)


def _in_package(source: Source) -> Path | None:
    if source.packaged is None:
        return None
    package, inside = source.packaged.split("/", 1)
    spec = find_spec(package)  # Finds the package without the seconds that importing it takes.
    path = Path(spec.origin).parent / inside if spec and spec.origin else None
    return path if path and path.is_file() else None


def _download(source: Source) -> Path:
    import pooch

    name = source.file_names[0]
    cache = platformdirs.user_cache_path("civlearn") / "datasets"
    try:
        return Path(pooch.retrieve(source.url, source.file_sha256, name, cache))
    except (OSError, ValueError) as error:  # The network or the disk; a wrong checksum.
        raise InputError(
            f"Cannot download {source.url} ({error}). Put a copy named {name} in a folder, "
            "and set CIVLEARN_DATA to that folder."
        ) from error


def _verified(source: Source, path: Path) -> pd.DataFrame:
    raw = read(path)
    try:
        table = source.prepare(raw)
        found = fingerprint(table)
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} does not have the published study's columns ({error}).") from error
    if found != source.fingerprint:
        raise InputError(f"The values in {path} differ from the published study's.")
    return table
