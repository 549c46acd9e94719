"""Saved models: one zip of JSON and NumPy arrays. Loading builds only the records in the schema."""

import json
import math
import zipfile
import zlib
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from civlearn.deferred import Deferred
from civlearn.errors import InputError
from civlearn.output import PathLike, atomic_path
from civlearn.result import Findings
from civlearn.storage.schema import RECORDS

FORMAT_VERSION = 2

_MANIFEST = "model.json"
_MAX_BYTES = 4 * 2**30  # unpacked; several times the model of the widest table allowed

_BY_NAME = {
    1: {record.version_1: record for record in RECORDS},
    2: {record.name: record for record in RECORDS},
}


def save(result: Findings, path: PathLike) -> None:
    arrays: list[np.ndarray] = []
    manifest = {"format": "civlearn", "version": FORMAT_VERSION, "result": _pack(result, arrays)}
    with (
        atomic_path(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file,
    ):
        file.writestr(_MANIFEST, json.dumps(manifest, allow_nan=False))
        for number, array in enumerate(arrays):
            with file.open(f"{number}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)


def load(path: PathLike) -> Findings:
    """Open a model written by `Result.save`. No code in the file is ever run."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as file:
            if sum(member.file_size for member in file.infolist()) > _MAX_BYTES or file.testzip():
                raise ValueError("it is too large, or fails its checksum")
            manifest = json.loads(file.read(_MANIFEST))
            if manifest["format"] != "civlearn":
                raise ValueError("it has another format")
            if manifest["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {manifest['version']}, and this civlearn reads up to "
                    f"{FORMAT_VERSION}. Upgrade civlearn."
                )
            result = _unpack(manifest["result"], file, manifest["version"])
            if not isinstance(result, Findings):
                raise ValueError("it holds no result")
            return result
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        LookupError,
        TypeError,
        AttributeError,
        ValueError,
        RuntimeError,
    ) as error:
        raise InputError(f"{path} is damaged, or is not a civlearn model ({error}).") from error


def _pack(value: Any, arrays: list[np.ndarray]) -> Any:
    """Lists stand for tuples. Every JSON object has one key, which says what it holds."""
    if isinstance(value, Deferred):
        return {"part": _pack(value.get(), arrays)}
    if is_dataclass(value):
        (record,) = (record for record in RECORDS if isinstance(value, record.kind))
        stored = {name: _pack(getattr(value, held), arrays) for name, held in record.attributes.items()}
        return {record.name: stored}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, dict):
        return {"mapping": {key: _pack(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple):
        return [_pack(item, arrays) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _unpack(value: Any, file: zipfile.ZipFile, version: int) -> Any:
    if isinstance(value, list):
        return tuple(_unpack(item, file, version) for item in value)
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "part":
        return Deferred.of(_unpack(content, file, version))
    if kind == "float":
        return float(content)
    if kind == "array":
        with file.open(f"{content}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    items = {key: _unpack(item, file, version) for key, item in dict(content).items()}
    if kind == "mapping":
        return items
    record = _BY_NAME[version][kind]
    items = record.upgrade(items) if version == 1 else items
    return record.kind(**{record.attributes[name]: item for name, item in items.items()})
