"""A unit's faces into the store.

`pixels` holds the images one after another, row by row, so sizes may be mixed and the rows
that a crop needs are one read. `points` is (faces, K, 2), as the source gives them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...documents import checksum
from ...errors import BadFile
from ...files import opened
from ...imaging.decode import decode_rgb, read_rgb
from ...kind import Unit, UnitWriter
from . import pts, recordio
from .crop import middle_and_extent

REACH = 2
"""How much of a photograph is kept on each side of a face's middle, in extents of its points.
The limits of `pts_margin` and `scale_spread` keep every crop within it."""
_CHUNK = (8192, 3)


def decode(unit: Unit, out: UnitWriter) -> dict[str, Any]:
    sizes, sums, labels = [], [], []
    for image, points, digest in _records(unit) if unit.span else [_photograph(unit)]:
        out.append("pixels", image.reshape(-1, 3), _CHUNK)
        sizes.append(image.shape[:2])
        sums.append(digest[:16])
        labels.append(points)
    out.write("points", np.array(labels, np.float32))
    return {"sizes": sizes, "sums": sums}


def _records(unit: Unit) -> Iterator[tuple[np.ndarray, np.ndarray, str]]:
    assert unit.span
    path, count = unit.sources[0], unit.part["points"]
    with opened(path) as file:
        records = recordio.RecordFile(file, sum(unit.span))
        for offset in unit.part["offsets"]:
            record = records.read(unit.span[0] + offset)
            points = recordio.landmarks(record, count, path)
            encoded = memoryview(record.payload)[recordio.labels_size(count) :]
            # A record's image is one face, however it is labelled.
            yield decode_rgb(encoded, path), points, checksum(encoded)


def _photograph(unit: Unit) -> tuple[np.ndarray, np.ndarray, str]:
    """The surroundings of the face, cut out without resampling."""
    image, points = read_rgb(unit.sources[0]), pts.read_pts(unit.sources[1], unit.part["points"])
    height, width = image.shape[:2]
    middle, extent = middle_and_extent(points)
    if not (0 <= middle[0] <= width and 0 <= middle[1] <= height):
        raise BadFile(unit.sources[1], f"the points lie outside the {width} × {height} image")
    # Three more pixels: for the origin of the points, for rounding and for interpolation.
    left, top = np.maximum(0, middle - REACH * extent - 3).astype(int)
    right, bottom = np.minimum((width, height), middle + REACH * extent + 4).astype(int)
    kept = np.ascontiguousarray(image[top:bottom, left:right])
    return kept, points - (left, top), checksum(checksum(kept).encode() + points.tobytes())
