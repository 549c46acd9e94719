"""R's .rds and .RData files."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.conversion import SimpleConverter, convert_attrs
from rdata.parser import RObject, RObjectType, parse_data

from civlearn.errors import InputError
from civlearn.io.labels import ValueLabels
from civlearn.io.names import unique_names
from civlearn.io.request import Request


def read(path: Path, request: Request) -> pd.DataFrame:
    """One data frame's stored values, with their labels in `attrs`."""
    content = path.read_bytes()
    try:
        with warnings.catch_warnings():
            # rdata warns of every class that it has no constructor for, and we give it none.
            warnings.simplefilter("ignore")
            parsed = parse_data(content)
            encoding = request.encoding or parsed.extra.encoding or "utf-8"
            converter = SimpleConverter({}, default_encoding=encoding)
            frames = _data_frames(parsed.object, path.stem, converter)
            return _convert(frames[request.table(list(frames), "data frame")], converter, request)
    except InputError, MemoryError:
        raise
    except Exception as error:  # rdata has no error class of its own.
        raise InputError(f"It is damaged or is not R data ({error}).") from error


def _data_frames(root: RObject, default_name: str, converter: SimpleConverter) -> dict[str, RObject]:
    """An .rds file is one object, and a workspace is a linked list of named ones."""
    objects = {default_name: root}
    while root.info.type is RObjectType.LIST and root.tag is not None:
        objects[converter.convert(root.tag)], root = root.value
    return {
        name: item
        for name, item in objects.items()
        if item.info.type is RObjectType.VEC
        and "data.frame" in convert_attrs(item, converter.convert).get("class", ())
    }


def _convert(table: RObject, converter: SimpleConverter, request: Request) -> pd.DataFrame:
    """Column by column, since rdata's own frames drop labels, date classes and repeated names."""
    names = unique_names(_texts(convert_attrs(table, converter.convert)["names"]))
    stored = dict(zip(names, table.value, strict=True))
    columns, labels, value_labels = {}, {}, {}
    for name in request.chosen(names):
        attributes = convert_attrs(stored[name], converter.convert)
        values = converter.convert(stored[name])
        if stored[name].info.type is RObjectType.VEC or np.size(values) != len(values):
            raise InputError(f"Column {name!r} is a list or a matrix. Flatten or drop it in R.")
        columns[name] = _column(values, attributes)
        labels[name] = " ".join(map(str, attributes.get("label", ())))
        # The packages haven and foreign each keep value labels as a named vector.
        named_codes = attributes.get("labels", attributes.get("value.labels"))
        if hasattr(named_codes, "to_series") and "factor" not in attributes.get("class", ()):
            codes = named_codes.to_series()
            value_labels[name] = ValueLabels(dict(zip(codes, codes.index, strict=True)))
    frame = pd.DataFrame(columns)
    frame.attrs = {"labels": labels, "value_labels": value_labels}
    return frame


def _texts(values: np.ndarray) -> list[str | None]:
    texts = values.tolist()
    if any(isinstance(text, bytes) for text in texts):
        raise InputError("Its text is in another encoding. Name it, such as --encoding cp1252.")
    return texts


def _column(values: Any, attributes: Mapping[str, Any]) -> pd.Series:
    classes = attributes.get("class", ())
    values = np.ma.asarray(values).ravel()
    if values.dtype.kind in "OSU":
        column = pd.Series(_texts(values), dtype=object)
    elif "integer64" in classes:
        whole = values.data.astype(np.float64).view(np.int64)
        column = pd.Series(pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min))
    elif values.dtype.kind == "b":
        column = pd.Series(pd.arrays.BooleanArray(values.data, np.ma.getmaskarray(values)))
    else:  # pandas makes masked integers floats. R's NA is a signalling NaN, which makes arithmetic warn.
        column = pd.Series(values.astype(np.float64 if values.dtype.kind == "f" else np.int64))
        column = column.mask(column.isna())

    if "factor" in classes:
        levels = dict(enumerate(_texts(attributes["levels"]), 1))
        categories = [level for level in dict.fromkeys(levels.values()) if level is not None]
        return column.map(levels).astype(pd.CategoricalDtype(categories, "ordered" in classes))
    if "Date" in classes or "POSIXct" in classes:
        return pd.to_datetime(column, unit="D" if "Date" in classes else "s", utc="POSIXct" in classes)
    declared = column.isin(attributes.get("na_values", ()))
    if "na_range" in attributes:
        declared |= column.between(*attributes["na_range"])
    return column.mask(declared)
