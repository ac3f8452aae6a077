"""FC4's image packs: pickled lists of records, each a photograph with its illuminant."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...errors import BadFile
from ...files import opened
from ...imaging import cv2
from . import pickles


def read_pack(path: Path) -> list[dict[str, Any]]:
    """Each record's `name` and `illuminant`, and the `span` and `layout` of its BGR pixels."""
    with _loaded(path) as (file, records):
        return [_record(file, record.state) for record in records]


def read_folds(path: Path) -> list[list[str]]:
    """The names in each fold of a `meta.pkl`."""
    with _loaded(path) as (file, folds):
        return [[_name(file, record.state) for record in fold] for fold in folds]


def read_image(path: str, span: tuple[int, int], layout: dict[str, Any]) -> np.ndarray:
    """One record's pixels, in RGB order."""
    with opened(path) as file:
        values = np.fromfile(file, layout["dtype"], prod(layout["shape"]), offset=span[0])
    if values.nbytes != span[1]:
        raise BadFile(path, "cut off")
    image = values.reshape(layout["shape"], order=layout["order"])
    return cv2.cvtColor(np.ascontiguousarray(image, np.uint16), cv2.COLOR_BGR2RGB)


@contextmanager
def _loaded(path: Path) -> Iterator[tuple[BinaryIO, Any]]:
    with opened(path) as file:
        content = pickles.load(file)
        try:
            yield file, content
        except (ValueError, TypeError, LookupError, AttributeError):
            raise BadFile(path, "not a list of ImageRecords with fn, img and illum") from None


def _name(file: BinaryIO, fields: dict[str, Any]) -> str:
    return Path(fields["fn"].text(file)).stem


def _record(file: BinaryIO, fields: dict[str, Any]) -> dict[str, Any]:
    name = _name(file, fields)
    pixels, layout = _array(file, fields["img"])
    shape, dtype = layout["shape"], np.dtype(layout["dtype"])
    if len(shape) != 3 or shape[2] != 3 or not pixels.length or dtype.name != "uint16":
        raise BadFile(file.name, f"{name} is {dtype.name} {shape}, not uint16 [height, width, 3]")
    values, its = _array(file, fields["illum"])
    if prod(its["shape"]) != 3:
        raise BadFile(file.name, f"the illuminant of {name} has the shape {its['shape']}, not [3]")
    illuminant = np.frombuffer(values.read(file), its["dtype"]).tolist()
    span = [pixels.offset, pixels.length]
    return {"name": name, "illuminant": illuminant, "span": span, "layout": layout}


def _array(file: BinaryIO, array: pickles.Instance) -> tuple[pickles.Blob, dict[str, Any]]:
    _, shape, dtype, fortran, data = array.state
    code = dtype.state[1].text(file) + dtype.arguments[0].text(file)
    if not re.fullmatch(r"[<>|]([ui][1248]|f[248])", code):
        raise BadFile(file.name, f"refused: an array of type {code[:20]!r}, not of plain numbers")
    if any(type(size) is not int or size < 0 for size in shape):
        raise ValueError("not a shape")
    if prod(shape) * int(code[-1]) != data.length:
        raise BadFile(file.name, f"an array of shape {list(shape)} holds {data.length:,} bytes")
    return data, {"dtype": code, "shape": list(shape), "order": "F" if fortran else "C"}
